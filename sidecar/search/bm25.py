"""BM25 of every document and of every source as a whole, in numpy."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sidecar.search.codec import Floats, Ints
from sidecar.search.store import Store

K1 = 1.2
B = 0.75
_CACHE_BYTES = 12 << 20


class Term(NamedTuple):
    """What one term adds to the score of each document and source that has it."""

    idf: float
    documents: Ints
    scores: Floats
    sources: Ints
    source_scores: Floats


class BM25:
    """Good for one version of the store. Documents without any term do not count."""

    def __init__(self, store: Store) -> None:
        self.version = store.version
        self._store = store
        table = store.table
        lengths = table.length[: table.size] * table.alive[: table.size]
        self.count, self._damping = _damping(lengths)
        self._source_count, self._source_damping = _damping(np.bincount(table.source[: table.size], lengths))
        self.times = np.zeros(len(self._source_damping), np.int64)  # of each source's newest document
        np.maximum.at(self.times, table.source[: table.size], table.time[: table.size] * (lengths > 0))
        self.times.clip(max=(1 << 44) - 1, out=self.times)
        self._cache: dict[str, Term] = {}  # the least recently used first
        self._cached_bytes = 0

    def term(self, text: str) -> Term:
        term = self._cache.pop(text, None)
        if term is None:
            term = self._read(text)
            self._cached_bytes += _size(term)
            while self._cache and self._cached_bytes > _CACHE_BYTES:
                self._cached_bytes -= _size(self._cache.pop(next(iter(self._cache))))
        self._cache[text] = term
        return term

    def knows(self, text: str) -> bool:
        return len(self.term(text).documents) > 0

    def having_all(self, texts: Iterable[str]) -> Ints:
        found, *others = sorted((self.term(text).documents for text in texts), key=len)
        for documents in others:
            if len(found):
                found = found[documents.take(documents.searchsorted(found), mode="clip") == found]
        return found

    def scores(self, weights: Mapping[str, float]) -> tuple[Floats, Floats]:
        """By document, with a zero at the end for the index NONE, and by source."""
        by_document = np.zeros(len(self._damping) + 1, np.float32)
        by_source = np.zeros(len(self._source_damping), np.float32)
        for text, weight in weights.items():
            term = self.term(text)
            if len(term.documents):
                np.add.at(by_document, term.documents, term.scores * weight)
                np.add.at(by_source, term.sources, term.source_scores * weight)
        return by_document, by_source

    def _read(self, text: str) -> Term:
        documents, frequencies = self._store.postings(text)
        idf = _idf(len(documents), self.count)
        counts = frequencies.astype(np.float32)
        if not len(documents):
            return Term(idf, documents, counts, documents, counts)
        totals = np.zeros(len(self._source_damping), np.float32)
        np.add.at(totals, self._store.table.source.take(documents), counts)
        sources = (totals > 0).nonzero()[0]
        source_idf = _idf(len(sources), self._source_count)
        return Term(
            idf,
            documents,
            _saturated(counts, self._damping.take(documents), idf),
            sources,
            _saturated(totals.take(sources), self._source_damping.take(sources), source_idf),
        )


def _saturated(counts: Floats, damping: Floats, idf: float) -> Floats:
    return counts * (idf * (K1 + 1)) / (counts + damping)


def _damping(lengths: Ints | Floats) -> tuple[int, Floats]:
    count = int(np.count_nonzero(lengths))
    average = float(lengths.sum()) / count if count else 1
    return count, lengths.astype(np.float32) * (K1 * B / average) + K1 * (1 - B)


def _idf(having: int, count: int) -> float:
    return math.log(1 + (count - having + 0.5) / (having + 0.5))


def _size(term: Term) -> int:
    return 700 + 12 * (len(term.documents) + len(term.sources))
