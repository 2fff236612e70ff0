"""Whether a hit matches well enough to be offered unasked.

A score cannot say: the best of many poor matches looks like a good one. What counts here is how many
telling words the hit shares with the message, and what share of the message they are.
"""

import math

from sidecar.search.analyzer import CJK_RUN, terms
from sidecar.search.bm25 import BM25
from sidecar.search.hits import Hit
from sidecar.search.query import Query
from sidecar.search.words import EVERYDAY_WORDS, FRAMING_WORDS, HAN_FRAMING_WORDS

WORDS = 1.5  # each as telling as a word that occurs once
SHARE = 0.4
PLENTY = 4  # from so many words on, half that share will do
BESIDE_BEST = 0.7
# A new home has too few documents to tell rare words from common ones, and takes them all for rare.
_PRIOR_DOCUMENTS = 2000
_HAN_CHARACTER = 0.45  # of a word
_UNTELLING = frozenset(terms(" ".join(EVERYDAY_WORDS | FRAMING_WORDS | HAN_FRAMING_WORDS)))


def confident_hits(query: Query, hits: list[Hit], bm25: BM25) -> list[Hit]:
    worth = _worth(query, bm25)
    shared = [sum(worth.get(unit, 0) for unit in _shared(hit, query)) for hit in hits]
    total = sum(worth.values())
    least = max(WORDS, BESIDE_BEST * max(shared, default=0))
    return [
        hit
        for hit, words in zip(hits, shared, strict=True)
        if words >= least and words >= total * (SHARE if words < PLENTY else SHARE / 2)
    ]


def _worth(query: Query, bm25: BM25) -> dict[str, float]:
    """By unit. A Han character is as common as the commonest pair it is in, which is likely its word."""
    count, worth = bm25.count + _PRIOR_DOCUMENTS, dict[str, float]()
    for term, weight in query.weights.items():
        rarity = 1 - math.log(max(1, bm25.frequency(term)), count)
        value = (_HAN_CHARACTER if CJK_RUN.match(term) else weight) * rarity
        for unit in _units(term, query):
            worth[unit] = 0 if term in _UNTELLING else min(value, worth.get(unit, value))
    return worth


def _shared(hit: Hit, query: Query) -> set[str]:
    return {unit for term in hit.terms.union(terms(hit.source.title)) for unit in _units(term, query)}


def _units(term: str, query: Query) -> list[str]:
    """Pairs overlap, so Chinese is counted by the character."""
    return [term] if not CJK_RUN.match(term) else list(term) if term in query.words else []
