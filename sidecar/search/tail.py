"""The newest documents, searchable in memory until they are written as a segment."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from sidecar.search.codec import POSTING, Ints, pack


class Tail:
    """Keeps each document's terms as a run of numbers. Nothing is inverted until a term is asked for."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._terms = array("i")
        self._ends = array("i")
        self._stored: list[bytes] = []

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def full(self) -> bool:
        return len(self._terms) > 300_000 or len(self._numbers) > 50_000 or len(self) > 20_000

    def add(self, terms: list[str], stored: bytes) -> None:
        self._terms.extend(map(self._numbers.__getitem__, terms))
        self._ends.append(len(self._terms))
        self._stored.append(stored)

    def stored(self, document: int) -> bytes:
        return self._stored[document]

    def postings(self, term: str) -> bytes:
        if term not in self._numbers:
            return b""
        places = np.flatnonzero(np.frombuffer(self._terms, np.intc) == self._numbers[term])
        documents = np.frombuffer(self._ends, np.intc).searchsorted(places, "right")
        return pack(*np.unique(documents, return_counts=True))

    def frequency(self, term: str) -> int:
        return len(self.postings(term)) // POSTING.itemsize

    def starting(self, prefix: str, start: str) -> Iterator[str]:
        return iter(sorted(term for term in self._numbers if term.startswith(prefix) and term >= start))

    def all_postings(self) -> Iterator[tuple[bytes, bytes]]:
        """In the order of the terms' UTF-8 bytes, which is also the order of their characters."""
        ordered = sorted(self._numbers)
        ranks = np.empty(len(ordered), np.int64)
        ranks[[self._numbers[term] for term in ordered]] = np.arange(len(ordered))
        postings, ends = self._invert(ranks)
        start = 0
        for term, end in zip(ordered, ends * POSTING.itemsize, strict=True):
            yield term.encode(), postings[start:end]
            start = end

    def _invert(self, ranks: Ints) -> tuple[bytes, Ints]:
        keys = ranks[np.frombuffer(self._terms, np.intc)] << 32
        keys |= np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self._ends, prepend=0))
        keys, frequencies = np.unique(keys, return_counts=True)
        return pack(keys & 0xFFFFFFFF, frequencies), np.cumsum(np.bincount(keys >> 32))
