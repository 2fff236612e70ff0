"""BM25 of every document and of every source as a whole, for all of a query's terms at once."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from sidecar.search.codec import Floats, Ints
from sidecar.search.store import Store
from sidecar.search.table import HEAD

K1 = 1.2  # how quickly repeats of a term stop adding to the score
B = 0.75  # how much a long document is penalised
TIME_BITS = 44  # enough for milliseconds until the year 2500, so a score and a time fit one sort key


class Scores(NamedTuple):
    by_document: Floats  # with a zero at the end, for the index NONE
    by_source: Floats
    values: dict[str, float]  # each term's weight times its rarity
    documents: dict[str, Ints]  # by term

    def documents_with_all(self, terms: Iterable[str]) -> Ints:
        lists = sorted((self.documents[term] for term in self.documents.keys() & terms), key=len)
        found = lists[0] if lists else np.zeros(0, np.intp)
        for documents in lists[1:]:
            if len(found):
                found = found[documents.take(documents.searchsorted(found), mode="clip") == found]
        return found


class BM25:
    """Valid for one version of the store. Documents without any term do not count."""

    def __init__(self, store: Store) -> None:
        self.version = store.version
        self._store = store
        self._frequency = lru_cache(1024)(store.frequency)
        table, rows = store.table, slice(store.table.size)
        lengths = (table.length[rows] * table.alive[rows]).astype(np.float32)
        totals = np.zeros(int(table.source.max()) + 1, np.float32)
        np.add.at(totals, table.source[rows], lengths)
        self.count, self._damping = _damping(lengths)
        self._source_count, self._source_damping = _damping(totals)
        heads = np.flatnonzero(table.alive & (table.role == HEAD))
        self.times = np.zeros(len(totals), np.int64)  # by source
        self.times[table.source[heads]] = table.time[heads].clip(0, (1 << TIME_BITS) - 1)

    def frequency(self, term: str) -> int:
        """About how many documents have `term`: deleted ones count until their segment is merged."""
        return min(self._frequency(term), self.count)

    def idf(self, term: str) -> float:
        return _idf(self.frequency(term), self.count)

    def scores(self, weights: Mapping[str, float]) -> Scores:
        documents, frequencies, sizes = self._store.postings(list(weights))
        counts = frequencies.astype(np.float32)
        values = [
            weight * _idf(size, self.count) for weight, size in zip(weights.values(), sizes, strict=True)
        ]
        scores = _saturated(counts, self._damping.take(documents))
        scores *= np.array(values, np.float32).repeat(sizes)
        by_document = np.zeros(len(self._damping) + 1, np.float32)
        np.add.at(by_document, documents, scores)

        width = len(self._source_damping)
        totals = np.zeros((len(weights), width), np.float32)  # by term and source
        cells = np.arange(0, totals.size, width).repeat(sizes) + self._store.table.source.take(documents)
        np.add.at(totals.ravel(), cells, counts)
        source_values = [
            weight * _idf(int(np.count_nonzero(row)), self._source_count)
            for weight, row in zip(weights.values(), totals > 0, strict=True)
        ]
        totals /= totals + self._source_damping
        by_term = (documents[start:end] for start, end in pairwise([0, *accumulate(sizes)]))
        return Scores(
            by_document,
            np.einsum("t,ts->s", np.array(source_values, np.float32), totals),
            dict(zip(weights, values, strict=True)),
            dict(zip(weights, by_term, strict=True)),
        )


def _saturated(counts: Floats, damping: Floats) -> Floats:
    """Without the usual factor of K1 + 1, which changes no order."""
    return counts / (counts + damping)


def _damping(lengths: Floats) -> tuple[int, Floats]:
    count = int(np.count_nonzero(lengths > 0))
    average = float(lengths.sum()) / count if count else 1
    return count, lengths * (K1 * B / average) + K1 * (1 - B)


def _idf(matching: int, count: int) -> float:
    return math.log(1 + (count - matching + 0.5) / (matching + 0.5))
