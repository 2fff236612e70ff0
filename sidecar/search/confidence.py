"""Whether a hit matches well enough to be offered unasked.

A score cannot say: the best of many poor matches looks like a good one. What counts here is how many
rare words the hit shares with the message, and what share of the message they are.
"""

import math
import re

from sidecar.memory.tokenizer import CJK_RUN
from sidecar.search.analyzer import terms
from sidecar.search.bm25 import BM25
from sidecar.search.query import Query
from sidecar.search.ranking import Hit
from sidecar.search.words import CONVERSATION_WORDS, EVERYDAY_WORDS, FRAMING_WORDS, HAN_FRAMING_WORDS

MIN_WORDS = 1.5  # the shared words that a hit needs, where a word that occurs only once counts as 1
MIN_PLAIN_WORDS = 2  # if none of them is an identifier
MIN_SHARE = 0.4  # of the message's words
MANY_WORDS = 4  # with this many shared words, or a shared identifier, half of MIN_SHARE is enough
MIN_SHARE_OF_BEST = 0.7  # of the best hit's shared words
# A new home has too few documents to tell rare words from common ones, and takes them all for rare.
_PRIOR_DOCUMENTS = 2000
_HAN_CHARACTER = 0.45  # its weight, where a word has 1
# A file or a name in code, but not "end-to-end" or "github.com".
_IDENTIFIER = re.compile(r"[a-z]{2}(?!\.(?:com|org|net|io)$)(?:[._/][a-z]|[._/-]\d)")
_UNINFORMATIVE = frozenset(terms(" ".join(EVERYDAY_WORDS | FRAMING_WORDS | HAN_FRAMING_WORDS)))
_CONVERSATION = frozenset(terms(" ".join(CONVERSATION_WORDS)))


def confident_hits(query: Query, hits: list[Hit], bm25: BM25) -> list[Hit]:
    weights = {
        unit: weight for unit, weight in _unit_weights(query, bm25).items() if unit not in _CONVERSATION
    }
    units = [_shared_in_one_place(hit, query) & weights.keys() for hit in hits]
    shared = [sum(weights[unit] for unit in each) for each in units]
    total = sum(weights.values())
    least = MIN_SHARE_OF_BEST * max(shared, default=0)
    return [
        hit
        for hit, words, found in zip(hits, shared, units, strict=True)
        if words >= least and _is_enough(words, total, has_identifier=any(map(_IDENTIFIER.search, found)))
    ]


def telling_words(query: Query, hits: list[Hit], bm25: BM25) -> tuple[float, float]:
    """The weight of the query's words, and the most of it that any one hit has."""
    weights = _unit_weights(query, bm25)
    shared = (sum(weights.get(unit, 0) for unit in _shared(hit, query)) for hit in hits)
    return sum(weights.values()), max(shared, default=0)


def _is_enough(words: float, total: float, *, has_identifier: bool) -> bool:
    """People repeat their turns of phrase whatever the subject, so plain words must show more."""
    if has_identifier or words >= MANY_WORDS:
        return words >= max(MIN_WORDS, total * MIN_SHARE / 2)
    return words >= max(MIN_PLAIN_WORDS, total * MIN_SHARE)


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


def _shared_in_one_place(hit: Hit, query: Query) -> set[str]:
    """What its title and one snippet hold. Any long session has many of a message's words, far apart.

    A tool call does not count: commands name the same few folders and files, whatever the work.
    """
    shown = (
        terms(f"{hit.source.title} {match.snippet.text}") for match in hit.matches if match.role != "tool"
    )
    found = [
        {unit for term in each if term in query.weights for unit in _units(term, query)} for each in shown
    ]
    return max(found, key=lambda units: len(units - _UNINFORMATIVE - _CONVERSATION), default=set())


def _units(term: str, query: Query) -> list[str]:
    """Pairs overlap, so Chinese is counted by the character."""
    return [term] if not CJK_RUN.match(term) else list(term) if term in query.words else []
