"""The terms that are searched for a query: its own, and the index's nearest to them."""

from difflib import get_close_matches
from itertools import islice

from sidecar.search.bm25 import BM25
from sidecar.search.query import Query
from sidecar.search.store import Store

_MAX_TERMS = 48
_EXPANDED = 3  # words
_SHORTEST = 4  # letters
_RELATIVES = 4
_INSTEAD = 0.7  # what a relative is worth that stands in for a word
_BESIDE = 0.35


def expand(query: Query, store: Store, bm25: BM25) -> dict[str, float]:
    """The rarest words bring their relatives, and a word that occurs nowhere gives way to them."""
    weights = dict(query.weights)
    # Port 8443 is not port 84430.
    words = [word for word in dict.fromkeys(query.words) if len(word) >= _SHORTEST and not word.isdecimal()]
    for word in sorted(words, key=lambda word: -weights[word] * bm25.term(word).idf)[:_EXPANDED]:
        idf, known = bm25.term(word).idf, bm25.knows(word)
        weight = weights[word] * (_BESIDE if known else _INSTEAD)
        for relative in _relatives(word, known, store, bm25):
            weights.setdefault(relative, weight * min(1, idf / bm25.term(relative).idf))
    if len(weights) <= _MAX_TERMS:
        return weights
    rarest = sorted(filter(bm25.knows, weights), key=lambda text: -weights[text] * bm25.term(text).idf)
    return {text: weights[text] for text in rarest[:_MAX_TERMS]}


def _relatives(word: str, known: bool, store: Store, bm25: BM25) -> list[str]:
    """`postgres` for `postgresql` and the other way round, a whole hash for its start, or a typo's word."""
    found = store.completions(word, _RELATIVES)
    if word.isalpha():
        if not (known or found) and len(word) > _SHORTEST:
            found = get_close_matches(word, store.completions(word[:3], 100), 2, 0.85)
        shorter = (word[:end] for end in range(len(word) - 1, max(_SHORTEST, len(word) - 6) - 1, -1))
        found += islice(filter(bm25.knows, shorter), 1)
    return found
