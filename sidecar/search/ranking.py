"""Orders sessions and memory files for a query.

The first pass scores every matching passage in numpy. The second reads the best few, for what only the
text shows: phrases, and how much of the query they cover.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from sidecar.search.analyzer import normalize
from sidecar.search.bm25 import BM25
from sidecar.search.codec import Floats, Ints, Mask
from sidecar.search.dates import Period
from sidecar.search.expansion import expand
from sidecar.search.hits import Hit, Match
from sidecar.search.query import Query
from sidecar.search.segments import reading
from sidecar.search.snippets import Mark, Marker
from sidecar.search.store import Source, Store
from sidecar.search.table import HEAD, ROLES, Table

_DAY = 86_400_000
_MEMORY = ROLES.index("memory")
_MATCHES = 3

# Each is a share of the best passage's score.
BEFORE = 0.5
AFTER = 0.35
WHOLE = 0.7
DATE = 1.0
NEAR = 0.6
DATE_FADE_DAYS = 5
SPREAD = 0.3
PHRASE = 0.6
LITERAL = 0.5
COVERAGE = 0.3
ALONE = 1.3  # for an entry or a title, which has no neighbours to lift it
OWN = 1.5


@dataclass(frozen=True)
class Scope:
    kind: Literal["session", "memory"] | None = None
    after: int | None = None
    before: int | None = None
    allows: Callable[[Source], bool] = lambda _: True
    prefers: Callable[[Source], bool] = lambda _: False


class _Passage(NamedTuple):
    row: int
    label: str
    text: str
    marks: list[Mark]


class _Candidate(NamedTuple):
    score: float
    time: int
    preferred: bool
    source: Source
    passages: list[_Passage]
    found: float


class Ranking:
    """The caller holds the store's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._bm25 = BM25(store)

    @property
    def bm25(self) -> BM25:
        if self._bm25.version != self._store.version:
            self._bm25 = BM25(self._store)
        return self._bm25

    def search(self, query: Query, scope: Scope, limit: int) -> list[Hit]:
        if query.listing and (hits := self.recent(scope, limit, query.listing)):
            return hits
        weights = expand(query, self._store, self.bm25)
        rows, own, scores = self._first_pass(query, weights, scope)
        if not len(rows):
            return []
        values = {term: weight * self.bm25.term(term).idf for term, weight in weights.items()}
        marker, total = Marker(values), sum(values.values())
        sources = self._store.table.source[rows]
        chosen = list(islice(self._best_sources(rows, sources, scores, scope), limit + 5))
        candidates = []
        for (source, _), places in zip(chosen, _places(sources, [each for _, each in chosen]), strict=True):
            top = places[np.argsort(-(scores[places] + own[places]), kind="stable")[:_MATCHES]]
            passages = [self._passage(row, source, marker) for row in rows[top].tolist()]
            found = sum(
                values[term] for term in sorted({mark[2] for each in passages for mark in each.marks})
            )
            score = float(scores[places].max()) + COVERAGE * found / total
            score += max(_phrasing(query, passage) for passage in passages)
            preferred = scope.prefers(source)
            score *= OWN if preferred else 1
            candidates.append(_Candidate(round(score, 4), source.time, preferred, source, passages, found))
        candidates = sorted(candidates, key=lambda each: each[:2], reverse=True)[:limit]
        candidates.sort(key=lambda each: not each.preferred)
        rarest = self.bm25.term("").idf
        return [
            Hit(each.source, self._matches(each.passages, marker), each.found / total, each.found / rarest)
            for each in candidates
        ]

    def recent(self, scope: Scope, limit: int, periods: list[Period] | None = None) -> list[Hit]:
        table = self._store.table
        rows = np.flatnonzero(table.alive & (table.role == ROLES.index("user")))
        rows = rows[self._in_scope(rows, scope)]
        if periods:
            rows = rows[_nearness(table.time[rows], periods) == 1]
        sources = table.source[rows]
        chosen = list(islice(self._best_sources(rows, sources, np.ones(len(rows), np.float32), scope), limit))
        marker = Marker({})
        return [
            Hit(source, self._matches([self._passage(int(rows[places[0]]), source, marker)], marker))
            for (source, _), places in zip(
                chosen, _places(sources, [each for _, each in chosen]), strict=True
            )
        ]

    def _first_pass(
        self, query: Query, weights: dict[str, float], scope: Scope
    ) -> tuple[Ints, Floats, Floats]:
        """The matching documents, each one's own score, and its score in context."""
        table = self._store.table
        by_document, by_source = self.bm25.scores(weights)
        rows = np.flatnonzero(by_document > 0)
        if scope.kind or scope.after is not None or scope.before is not None:
            rows = rows[self._in_scope(rows, scope)]
        own = by_document[rows]
        if not len(rows):
            return rows, own, own
        scores = np.where(
            table.role[rows] <= _MEMORY, own * ALONE, own + _neighbours(table, by_document, rows)
        )
        whole = by_source.take(table.source[rows])
        best = scores.max()
        scores = scores / best + whole * (WHOLE / whole.max())
        if query.periods:
            scores += DATE * _nearness(table.time[rows], query.periods)
        return rows, own / best, scores

    def _in_scope(self, rows: Ints, scope: Scope) -> Mask:
        table = self._store.table
        wanted = np.ones(len(rows), np.bool_)
        if scope.after is not None:
            wanted &= table.time[rows] >= scope.after
        if scope.before is not None:
            wanted &= table.time[rows] < scope.before
        if scope.kind:
            is_memory = np.zeros(int(table.source.max()) + 1, np.bool_)
            is_memory[table.source[table.role == _MEMORY]] = True
            wanted &= is_memory[table.source[rows]] == (scope.kind == "memory")
        return wanted

    def _best_sources(
        self, rows: Ints, sources: Ints, scores: Floats, scope: Scope
    ) -> Iterator[tuple[Source, int]]:
        """The allowed ones with their numbers, best first, and among equals the newest."""
        best = np.zeros(int(sources.max(initial=0)) + 1, np.float32)
        np.maximum.at(best, sources, scores)
        newest = np.zeros(len(best), np.int64)
        np.maximum.at(newest, sources, self._store.table.time[rows])
        numbers = best.nonzero()[0]
        seen = set()
        for number in numbers[np.lexsort((newest[numbers], best[numbers].round(4)))[::-1]].tolist():
            source = self._store.sources[number]
            name = source.session.id if source.session else source.key
            if name not in seen and scope.allows(source):
                seen.add(name)
                yield source, number

    def _passage(self, row: int, source: Source, marker: Marker) -> _Passage:
        if self._store.table.role[row] == HEAD:
            label, text = "", ": ".join(filter(None, (source.title, source.summary)))
        else:
            with reading():
                label, text = self._store.stored(row)
        return _Passage(row, label, text, marker.marks(text))

    def _matches(self, passages: list[_Passage], marker: Marker) -> list[Match]:
        table = self._store.table
        return [
            Match(label, ROLES[table.role[row]], int(table.time[row]), marker.snippet(text, marks))
            for row, label, text, marks in passages
        ]


def _neighbours(table: Table, scores: Floats, rows: Ints) -> Floats:
    """An answer often lacks the words of its question. Two steps away counts half."""
    before, after = table.before.take(rows), table.after.take(rows)
    earlier = scores.take(before) + 0.5 * scores.take(table.before.take(before))
    later = scores.take(after) + 0.5 * scores.take(table.after.take(after))
    return BEFORE * earlier + AFTER * later


def _nearness(times: Ints, periods: list[Period]) -> Floats:
    """1 inside a period, and fading outside it: slower after it, as things are told once they happened."""
    nearness = np.zeros(len(times), np.float32)
    for start, end in periods:
        distance = np.maximum((start - times) * 3, times - end + 1).clip(0).astype(np.float32)
        fade = DATE_FADE_DAYS * _DAY + (end - start) * SPREAD
        np.maximum(nearness, np.where(distance == 0, 1, NEAR * np.exp(distance / -fade)), out=nearness)
    return nearness


def _places(sources: Ints, numbers: list[int]) -> list[Ints]:
    """Where each of `numbers` stands in `sources`."""
    wanted = np.zeros(int(sources.max(initial=0)) + 1, np.bool_)
    wanted[numbers] = True
    places = np.flatnonzero(wanted.take(sources))
    found = sources[places]
    return [places[found == number] for number in numbers]


def _phrasing(query: Query, passage: _Passage) -> float:
    phrases = query.phrases
    if not phrases:
        return 0
    marks = passage.marks
    found = {
        (first, second)
        for place, (_, end, first) in enumerate(marks)
        for start, _, second in marks[place + 1 : place + 5]
        if (first, second) in phrases and start - end <= (8 if first.isascii() else 1)
    }
    literal = bool(found) and query.literal in " ".join(normalize(passage.text).lower().split())
    return PHRASE * len(found) / len(phrases) + LITERAL * literal
