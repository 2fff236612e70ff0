"""A Whoosh codec whose posting lists are arrays, which numpy reads and writes without a loop.

The stock codec pickles blocks of Python numbers. Here a posting is one 32-bit word, 24 bits of document
number and 8 of frequency. A term's postings are its value in Whoosh's term table. Everything else is stock.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from whoosh.codec.whoosh3 import W3Codec
from whoosh.filedb.filetables import OrderedHashReader, OrderedHashWriter
from whoosh.matching import ListMatcher
from whoosh.reading import TermInfo

FIELD = "terms"
POSTING = np.dtype("<u4")
MAX_DOCUMENTS = 1 << 24

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def pack(documents: Ints, frequencies: Ints) -> bytes:
    return np.asarray(documents << 8 | np.minimum(frequencies, 255), POSTING).tobytes()


def unpack(postings: bytes) -> tuple[Ints, Ints]:
    words = np.frombuffer(postings, POSTING)
    return (words >> 8).astype(np.intp), words.astype(np.uint8)


class ArrayCodec(W3Codec):  # type: ignore[misc]
    def terms_writer(self, storage: Any, segment: Any) -> Any:
        writer = OrderedHashWriter(segment.create_file(storage, self.TERMS_EXT))
        writer.buckets = [_Bucket() for _ in writer.buckets]
        return writer

    def terms_reader(self, storage: Any, segment: Any) -> "Terms":
        return Terms(OrderedHashReader.open(storage, segment.make_filename(self.TERMS_EXT)))


class _Bucket:
    """The hashes and positions of terms being written. Whoosh's list of tuples takes eight times the memory."""

    def __init__(self) -> None:
        self._numbers = array("Q")
        self.append = self._numbers.extend

    def __len__(self) -> int:
        return len(self._numbers) // 2

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._numbers[::2], self._numbers[1::2], strict=True)


class Terms:
    """One segment's terms, for our ranking and for Whoosh's own searcher."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._extent = lru_cache(4096)(partial(_extent, table))
        # Every binary search starts with the same few keys.
        self._key = lru_cache(4096)(partial(_key, table))

    def postings(self, term: bytes) -> bytes:
        position, size = self._extent(term)
        return self._table.dbfile.get(position, size) if size else b""

    def frequency(self, term: bytes) -> int:
        return self._extent(term)[1] // POSTING.itemsize

    def all_postings(self) -> Iterator[tuple[bytes, bytes]]:
        return self._table.items()  # type: ignore[no-any-return]

    def starting(self, prefix: bytes, start: bytes) -> Iterator[bytes]:
        """The terms with `prefix`, in order, from `start` on."""
        places = range(self._table.indexlen)
        keys = map(self._key, places[bisect_left(places, start, key=self._key) :])
        return takewhile(lambda term: term.startswith(prefix), keys)

    def close(self) -> None:
        self._table.close()

    def __contains__(self, term: tuple[str, bytes]) -> bool:
        return term[0] == FIELD and term[1] in self._table

    def term_info(self, field: str, term: bytes) -> Any:
        documents, frequencies = unpack(self.postings(term))
        return TermInfo(int(frequencies.sum()), len(documents), maxweight=int(frequencies.max(initial=0)))

    def doc_frequency(self, field: str, term: bytes) -> int:
        return self.frequency(term)

    def matcher(self, field: str, term: bytes, format: Any, scorer: Any = None) -> Any:
        documents, frequencies = unpack(self.postings(term))
        return ListMatcher(documents.tolist(), frequencies.tolist(), scorer=scorer, term=(field, term))


def _extent(table: Any, term: bytes) -> tuple[int, int]:
    """Where a term's postings start, and their size."""
    return next(table.ranges_for_key(term), (0, 0))


def _key(table: Any, place: int) -> bytes:
    position = table.dbfile.get(table.indexbase + place * table.indexsize, table.indexsize)
    return table.key_at(int.from_bytes(position))  # type: ignore[no-any-return]
