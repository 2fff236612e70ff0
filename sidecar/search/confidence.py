"""Whether a hit matches well enough to be offered unasked.

A score cannot say: the best of many poor matches looks like a good one. What counts here is how many
rare words the hit shares with the message, and what share of the message they are.
"""

import math

from sidecar.memory.tokenizer import CJK_RUN
from sidecar.search.analyzer import terms
from sidecar.search.bm25 import BM25
from sidecar.search.query import Query
from sidecar.search.ranking import Hit
from sidecar.search.words import EVERYDAY_WORDS, FRAMING_WORDS, HAN_FRAMING_WORDS

MIN_WORDS = 1.5  # the shared words that a hit needs, where a word that occurs only once counts as 1
MIN_SHARE = 0.4  # of the message's words
MANY_WORDS = 4  # with this many shared words, half of MIN_SHARE is enough
MIN_SHARE_OF_BEST = 0.7  # of the best hit's shared words
# A new home has too few documents to tell rare words from common ones, and takes them all for rare.
_PRIOR_DOCUMENTS = 2000
_HAN_CHARACTER = 0.45  # its weight, where a word has 1
_UNINFORMATIVE = frozenset(terms(" ".join(EVERYDAY_WORDS | FRAMING_WORDS | HAN_FRAMING_WORDS)))


def confident_hits(query: Query, hits: list[Hit], bm25: BM25) -> list[Hit]:
    weights = _unit_weights(query, bm25)
    shared = [sum(weights.get(unit, 0) for unit in _shared(hit, query)) for hit in hits]
    total = sum(weights.values())
    least = max(MIN_WORDS, MIN_SHARE_OF_BEST * max(shared, default=0))
    return [
        hit
        for hit, words in zip(hits, shared, strict=True)
        if words >= least and words >= total * (MIN_SHARE if words < MANY_WORDS else MIN_SHARE / 2)
    ]


def telling_words(query: Query, hits: list[Hit], bm25: BM25) -> tuple[float, float]:
    """The weight of the query's words, and the most of it that any one hit has."""
    weights = _unit_weights(query, bm25)
    shared = (sum(weights.get(unit, 0) for unit in _shared(hit, query)) for hit in hits)
    return sum(weights.values()), max(shared, default=0)


def _unit_weights(query: Query, bm25: BM25) -> dict[str, float]:
    """Each word's or Han character's weight. A character takes the rarity of its commonest pair."""
    count, weights = bm25.count + _PRIOR_DOCUMENTS, dict[str, float]()
    for term, weight in query.weights.items():
        rarity = 1 - math.log(max(1, bm25.frequency(term)), count)
        value = (_HAN_CHARACTER if CJK_RUN.match(term) else weight) * rarity
        for unit in _units(term, query):
            weights[unit] = 0 if term in _UNINFORMATIVE else min(value, weights.get(unit, value))
    return weights


def _shared(hit: Hit, query: Query) -> set[str]:
    return {unit for term in hit.terms.union(terms(hit.source.title)) for unit in _units(term, query)}


def _units(term: str, query: Query) -> list[str]:
    """Pairs overlap, so Chinese is counted by the character."""
    return [term] if not CJK_RUN.match(term) else list(term) if term in query.words else []
