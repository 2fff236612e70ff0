"""The index on disk: Whoosh segments, and the table of contents whose replacement commits them.

Nothing is synced to disk. Every file has a checksum instead, and an index that fails one is built again.
"""

import heapq
import shutil
import zlib
from array import array
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import count, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from whoosh.columns import FixedBytesColumn, VarBytesColumn
from whoosh.fields import COLUMN, KEYWORD, Schema
from whoosh.filedb.filestore import FileStorage
from whoosh.index import TOC, clean_files

from sidecar.search import analyzer
from sidecar.search.codec import FIELD, POSTING, ArrayCodec, Ints, Mask, pack, unpack
from sidecar.search.table import FACTS, Facts

FORMAT = 3
# Files of another format, or from another stemmer, have another name and are never opened.
NAME = f"v{FORMAT}x{zlib.crc32(analyzer.VERSION.encode()):x}"
_STORED = VarBytesColumn()
_SCHEMA = Schema(
    **{FIELD: KEYWORD(), "stored": COLUMN(_STORED), "facts": COLUMN(FixedBytesColumn(FACTS.itemsize))}
)
_CODEC = ArrayCodec()
_STEP = 2000  # terms or documents that are written between two pauses
_STEP_BYTES = 1 << 18
# A tail is written out when it passes one of these, which bounds its memory.
_MAX_OCCURRENCES, _MAX_TERMS, _MAX_DOCUMENTS = 300_000, 50_000, 20_000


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
        return (
            len(self._terms) > _MAX_OCCURRENCES
            or len(self._numbers) > _MAX_TERMS
            or len(self) > _MAX_DOCUMENTS
        )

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


class Damaged(Exception):
    """The files are not what was written."""


class reading(AbstractContextManager[None]):
    """Turns any error into `Damaged`, as Whoosh may raise any. A class, since `@contextmanager` is slower."""

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, Exception):
            raise Damaged(str(error) or type(error).__name__) from error


class Segment:
    """An open segment. Its files have one position each, so one thread reads it at a time."""

    def __init__(self, storage: Any, entry: Any) -> None:
        self.entry = entry  # as the table of contents has it
        self._terms = _CODEC.terms_reader(storage, entry)
        self._columns = _CODEC.per_document_reader(storage, entry)
        self._stored = self._columns.column_reader("stored", _STORED)

    def __len__(self) -> int:
        return int(self.entry.doc_count_all())

    def stored(self, document: int) -> bytes:
        return self._stored[document]  # type: ignore[no-any-return]

    def postings(self, term: str) -> bytes:
        return self._terms.postings(term.encode())

    def frequency(self, term: str) -> int:
        return self._terms.frequency(term.encode())

    def starting(self, prefix: str, start: str) -> Iterator[str]:
        return map(bytes.decode, self._terms.starting(prefix.encode(), start.encode()))

    def all_postings(self) -> Iterator[tuple[bytes, bytes]]:
        return self._terms.all_postings()

    def close(self) -> None:
        self._terms.close()
        self._columns.close()


Part = Segment | Tail


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._storage = FileStorage(str(path), supports_mmap=False)
        self._generation = 0
        self._sizes: dict[str, int] = {}

    def load(self) -> list[Any]:
        """The entries of the committed segments. A folder with none of our files is emptied."""
        if not any(self._path.glob(f"*{NAME}_*")):
            self.clear()
            return []
        with reading():
            contents = TOC.read(self._storage, NAME, schema=_SCHEMA)
            for entry in contents.segments:
                self.verify(entry)
        self._generation = contents.generation
        self._remove_old_files(contents.segments)
        return list(contents.segments)

    def clear(self) -> None:
        self._sizes = {}
        if self._path.exists():
            shutil.rmtree(self._path)
        self._path.mkdir(mode=0o700)
        self.commit([])

    def commit(self, entries: list[Any]) -> None:
        TOC(_SCHEMA, entries, self._generation + 1).write(self._storage, NAME)
        self._generation += 1
        self._remove_old_files(entries)

    def open(self, entry: Any) -> Segment:
        return Segment(self._storage, entry)

    def facts(self, entry: Any) -> tuple[Facts, Mask]:
        alive = np.ones(entry.doc_count_all(), np.bool_)
        alive[list(entry.deleted_docs())] = False
        return np.fromfile(self._path / _CODEC.column_filename(entry, "facts"), FACTS), alive

    def check_files(self) -> None:
        """Raises if a file is gone or has another size."""
        with reading():
            for name, size in self._sizes.items():
                if (self._path / name).stat().st_size != size:
                    raise ValueError(f"{name} changed its size")

    def verify(self, entry: Any) -> None:
        with reading():
            for name, checksum in entry.checksums.items():
                if self._checksum(name) != checksum:
                    raise ValueError(f"{name} fails its checksum")

    def write(self, parts: Sequence[Part], keep: Mask, facts: Facts) -> Generator[None, None, Any]:
        """Writes the kept documents of `parts` as one segment, pausing often, and returns its entry."""
        entry = _CODEC.new_segment(self._storage, NAME)
        entry.set_doc_count(len(facts))
        (self._path / _CODEC.column_filename(entry, "facts")).write_bytes(facts.tobytes())
        bases = np.cumsum([0, *map(len, parts)])[:-1].tolist()
        with self._storage.create_file(_CODEC.column_filename(entry, "stored")) as file:
            column = _STORED.writer(file)
            texts = (
                part.stored(int(document))
                for part, base in zip(parts, bases, strict=True)
                for document in np.flatnonzero(keep[base : base + len(part)])
            )
            for number, stored in enumerate(texts):
                column.add(number, stored)
                if number % _STEP == 0:
                    yield
            column.finish(len(facts))
        with closing(_CODEC.terms_writer(self._storage, entry)) as table:
            postings = (
                _joined(parts, bases, keep) if len(parts) > 1 or not keep.all() else parts[0].all_postings()
            )
            while step := list(islice(postings, _STEP)):
                table.add_all(step)
                yield
        entry.checksums = {name: self._checksum(name) for name in entry.list_files(self._storage)}
        return entry

    def _remove_old_files(self, entries: list[Any]) -> None:
        clean_files(self._storage, NAME, self._generation, entries)
        names = [f"_{NAME}_{self._generation}.toc", *(name for entry in entries for name in entry.checksums)]
        self._sizes = {name: (self._path / name).stat().st_size for name in names}

    def _checksum(self, name: str) -> int:
        checksum = 0
        with (self._path / name).open("rb") as file:
            for block in iter(partial(file.read, 1 << 18), b""):
                checksum = zlib.crc32(block, checksum)
        return checksum


def _joined(parts: Sequence[Part], bases: list[int], keep: Mask) -> Iterator[tuple[bytes, bytes]]:
    """Each term's postings over all `parts`, with the kept documents numbered anew."""

    def with_base(part: Part, base: int) -> Iterator[tuple[bytes, int, bytes]]:
        return ((term, base, postings) for term, postings in part.all_postings())

    numbers = np.cumsum(keep, dtype=np.int32) - 1
    step: list[tuple[bytes, int, bytes]] = []
    size = 0
    for _, lists in groupby(heapq.merge(*map(with_base, parts, bases)), itemgetter(0)):
        for each in lists:
            step.append(each)
            size += len(each[2])
        if len(step) >= _STEP or size >= _STEP_BYTES:
            yield from _renumbered(step, keep, numbers)
            step, size = [], 0
    if step:
        yield from _renumbered(step, keep, numbers)


def _renumbered(
    step: list[tuple[bytes, int, bytes]], keep: Mask, numbers: Ints
) -> Iterator[tuple[bytes, bytes]]:
    terms, bases, lists = zip(*step, strict=True)
    counts = np.fromiter(map(len, lists), np.intp) // POSTING.itemsize
    documents, frequencies = unpack(b"".join(lists))
    documents = documents + np.repeat(bases, counts)
    kept = keep[documents]
    postings = pack(numbers[documents[kept]].astype(np.intp), frequencies[kept])
    ends = np.cumsum(kept)[np.cumsum(counts) - 1] * POSTING.itemsize
    start = 0
    # Of a term's several lists, the dict keeps the end of the last.
    for term, end in dict(zip(terms, ends.tolist(), strict=True)).items():
        if end > start:
            yield term, postings[start:end]
        start = end
