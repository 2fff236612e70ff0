"""The terms that are searched for a query: its own, and the index's nearest to them."""

from difflib import get_close_matches

from sidecar.search.bm25 import BM25
from sidecar.search.query import Query
from sidecar.search.segments import reading
from sidecar.search.store import Store

_MAX_TERMS = 48
_FEW_WORDS = 3
_SHORTEST = 4
_RELATIVES = 6
_INSTEAD = 0.7  # the weight of a relative that stands in for a word
_BESIDE = 0.3


def expand(query: Query, store: Store, bm25: BM25) -> dict[str, float]:
    """A word that occurs nowhere gives way to its relatives. In a short query, every word brings them."""
    weights = dict(query.weights)
    words = [word for word in dict.fromkeys(query.words) if len(word) >= _SHORTEST]
    unknown = [word for word in words if not bm25.knows(word)]
    for word in words if len(query.words) <= _FEW_WORDS else unknown[:_FEW_WORDS]:
        with reading():
            relatives = _relatives(word, store, bm25)
        if relatives:
            weight = weights.pop(word) * _INSTEAD if word in unknown else weights[word] * _BESIDE
            weights = dict.fromkeys(relatives, weight) | weights
    if len(weights) <= _MAX_TERMS:
        return weights
    rarest = sorted(filter(bm25.knows, weights), key=lambda text: -weights[text] * bm25.term(text).idf)
    return {text: weights[text] for text in rarest[:_MAX_TERMS]}


def _relatives(word: str, store: Store, bm25: BM25) -> list[str]:
    """`postgres` for `postgresql` and the other way round, a whole hash for its start, or a typo's word."""
    if word.isdecimal():  # port 8443 is not port 84430
        return []
    found = store.completions(word, _RELATIVES)
    if word.isalpha():
        found += filter(
            bm25.knows, (word[:end] for end in range(max(_SHORTEST + 1, len(word) - 4), len(word)))
        )
        if not found and len(word) > _SHORTEST:
            return get_close_matches(word, store.completions(word[:3], 100), 2, 0.85)
    return [each for each in found if each != word]
