"""What a query asks for: weighted terms, their order, and the times that it names. It has no syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from sidecar.errors import TooLarge
from sidecar.search.analyzer import CJK_RUN, WORD, normalize, pairs, terms, word_terms
from sidecar.search.dates import Period, find_dates
from sidecar.search.words import (
    ACTIVITY_WORDS,
    FRAMING_WORDS,
    HAN_ACTIVITY_WORDS,
    HAN_PARTICLES,
    HAN_STOP_WORDS,
)

MAX_QUERY = 8000
_PART = 0.5  # the weight of an identifier's part, beside the whole
_CHARACTER = 0.3  # of a Han character inside a longer run
_PARTICLE_PAIR = 0.3
_FRAMING = 0.4
_DATE_AS_TEXT = 0.2


def _any_of(words: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(sorted(words, key=lambda word: (-len(word), word))))


_TOKEN = re.compile(f"({WORD.pattern})|({CJK_RUN.pattern})")
_ASKING = _any_of(HAN_STOP_WORDS)
_HAN_FILLER = _any_of(HAN_STOP_WORDS | HAN_ACTIVITY_WORDS | HAN_PARTICLES | {"上午", "下午", "早上", "晚上"})
_FRAMING_TERMS = frozenset(terms(" ".join(FRAMING_WORDS)))
_FILLER = frozenset(terms(" ".join(ACTIVITY_WORDS) + " morning afternoon evening"))


@dataclass(frozen=True)
class Query:
    weights: dict[str, float]  # by term
    words: list[str]  # the terms that stand for a whole word or pair, in order
    literal: str  # the text, to be looked for as it is
    periods: list[Period]
    listing: list[Period]  # set if the query is only a time

    @property
    def phrases(self) -> set[tuple[str, str]]:
        return set(pairwise(self.words))


def parse(text: str, today: date) -> Query:
    if len(text) > MAX_QUERY:
        raise TooLarge(f"The query has {len(text):,} characters, and the limit is {MAX_QUERY:,}. Shorten it.")
    text = normalize(text.encode(errors="replace").decode())
    dates = find_dates(text, today)
    timeless = dates.periods and _FILLER.issuperset(terms(_HAN_FILLER.sub(" ", dates.rest)))
    subject = text if timeless else dates.rest
    weighted = list(_weighted(_ASKING.sub(" ", subject))) or list(_weighted(subject))
    weights = dict.fromkeys(terms(dates.spelled), _DATE_AS_TEXT)
    for term, weight in weighted:
        weights[term] = max(weight, weights.get(term, 0))
    words = [term for term, weight in weighted if weight == 1 or term in _FRAMING_TERMS]
    literal = " ".join(subject.lower().split()).strip("\"'`“”?!.。 ")
    return Query(weights, words, literal, dates.periods, dates.likeliest if timeless else [])


def _weighted(text: str) -> Iterator[tuple[str, float]]:
    for word, run in _TOKEN.findall(text):
        for place, term in enumerate(word_terms(word) if word else ()):
            yield term, _PART if place else _FRAMING if term in _FRAMING_TERMS else 1
        if len(run) == 1:
            yield run, _CHARACTER if run in HAN_PARTICLES else 1
            continue
        for pair in pairs(run):
            yield pair, 1 if HAN_PARTICLES.isdisjoint(pair) or len(run) == 2 else _PARTICLE_PAIR
        for place, character in enumerate(run):
            if character not in HAN_PARTICLES:
                alone = HAN_PARTICLES.issuperset(run[max(0, place - 1) : place] + run[place + 1 : place + 2])
                yield character, 1 if alone and len(run) > 2 else _CHARACTER
