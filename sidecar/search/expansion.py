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
# A term of little weight that very many documents have costs the most time, and tells the least.
_MINOR = 0.5
_COMMON = 1000
_COMMON_SHARE = 0.02


def expand(query: Query, store: Store, bm25: BM25) -> dict[str, float]:
    """The rarest words bring their relatives, and a word that occurs nowhere gives way to them."""
    weights = dict(query.weights)
    # Port 8443 is not port 84430.
    words = [word for word in dict.fromkeys(query.words) if len(word) >= _SHORTEST and not word.isdecimal()]
    for word in sorted(words, key=lambda word: -weights[word] * bm25.idf(word))[:_EXPANDED]:
        idf, known = bm25.idf(word), bm25.frequency(word) > 0
        weight = weights[word] * (_BESIDE if known else _INSTEAD)
        for relative in _relatives(word, known, store, bm25):
            weights.setdefault(relative, weight * min(1, idf / bm25.idf(relative)))
    common = max(_COMMON, bm25.count * _COMMON_SHARE)
    if bm25.count > common and any(bm25.frequency(term) for term in weights if weights[term] >= _MINOR):
        weights = {
            term: weight
            for term, weight in weights.items()
            if weight >= _MINOR or 0 < bm25.frequency(term) < common
        }
    if len(weights) <= _MAX_TERMS:
        return weights
    rarest = sorted(filter(bm25.frequency, weights), key=lambda term: -weights[term] * bm25.idf(term))
    return {term: weights[term] for term in rarest[:_MAX_TERMS]}


def _relatives(word: str, known: bool, store: Store, bm25: BM25) -> list[str]:
    """`postgres` for `postgresql` and the other way round, a whole hash for its start, or a typo's word."""
    found = store.completions(word, _RELATIVES)
    if word.isalpha():
        if not (known or found) and len(word) > _SHORTEST:
            found = get_close_matches(word, store.completions(word[:3], 100), 2, 0.85)
        shorter = (word[:end] for end in range(len(word) - 1, max(_SHORTEST, len(word) - 6) - 1, -1))
        found += islice(filter(bm25.frequency, shorter), 1)
    return found
