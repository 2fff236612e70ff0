"""The documents that are not in a segment yet.

Each is a run of 64-bit codes, one for each term that `analyzer.terms` gives. A word's term has a negative
number. A CJK character or pair is its own UTF-32 bytes, so most of a Chinese text needs no look-up.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import count

import numpy as np
from whoosh.filedb.structfile import StructFile

from sidecar.memory.tokenizer import CJK_RUN, word_pattern
from sidecar.search.analyzer import normalize, word_terms
from sidecar.search.codec import POSTING, Lists, Terms, pack, write_terms

CODE = np.dtype("<i8")
# A tail is written out when it passes one of these, which bounds its memory.
_MAX_OCCURRENCES, _MAX_TERMS, _MAX_DOCUMENTS = 300_000, 30_000, 20_000


class _Words(dict[str, bytes]):
    """By word as it was written: the codes of its terms."""

    def __init__(self) -> None:
        self.numbers: defaultdict[str, int] = defaultdict(count(-1, -1).__next__)  # by term

    def __missing__(self, word: str) -> bytes:
        self[word] = codes = array("q", map(self.numbers.__getitem__, word_terms(word))).tobytes()
        return codes


class Tail:
    """Nothing is inverted until a term is asked for."""

    def __init__(self) -> None:
        self._words = _Words()
        self._codes = bytearray()
        self._ends = array("i")
        self._stored: list[bytes] = []

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def full(self) -> bool:
        return (
            len(self._codes) > _MAX_OCCURRENCES * CODE.itemsize
            or max(len(self._words), len(self._words.numbers)) > _MAX_TERMS
            or len(self) > _MAX_DOCUMENTS
        )

    def encode(self, text: str) -> bytes:
        """The codes of a text's terms, valid in this tail only. Unlike the other methods, it needs no lock."""
        text = normalize(text)
        codes = b"".join(map(self._words.__getitem__, word_pattern(text).findall(text)))
        if text.isascii() or not (runs := CJK_RUN.findall(text)):
            return codes
        # The pairs that start at even places, those at odd places, and each character with a zero after it.
        pairs = [run[: len(run) & ~1] + run[1 : (len(run) - 1) | 1] for run in runs]
        return codes + "".join([*pairs, "\0".join("".join(runs)), "\0"]).encode("utf-32-le")

    def add(self, codes: bytes, stored: bytes) -> None:
        self._codes += codes
        self._ends.append(len(self._codes) // CODE.itemsize)
        self._stored.append(stored)

    def stored(self, document: int) -> bytes:
        return self._stored[document]

    def postings(self, term: str) -> bytes:
        code = self._words.numbers.get(term)
        if len(term) <= 2 and CJK_RUN.fullmatch(term):
            code = int.from_bytes(term.encode("utf-32-le"), "little")
        if code is None or not len(places := (np.frombuffer(self._codes, CODE) == code).nonzero()[0]):
            return b""
        documents = np.frombuffer(self._ends, np.intc).searchsorted(places, "right")
        return pack(*np.unique(documents, return_counts=True))

    def frequency(self, term: str) -> int:
        return len(self.postings(term)) // POSTING.itemsize

    def starting(self, prefix: str, start: str) -> Iterator[str]:
        """Words only."""
        terms = list(self._words.numbers)  # `encode` may add to it
        return iter(sorted(term for term in terms if term.startswith(prefix) and term >= start))

    def inverted(self) -> Lists:
        """In the order of the terms' UTF-8 bytes, which is also the order of their characters."""
        codes, places = np.unique(np.frombuffer(self._codes, CODE), return_inverse=True)
        words = map(list(self._words.numbers).__getitem__, (~codes[codes < 0]).tolist())
        terms = list(map(str.encode, [*words, *codes[codes > 0].view("<U2").tolist()]))
        order = sorted(range(len(terms)), key=terms.__getitem__)
        keys = np.argsort(order)[places] << 32
        keys |= np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self._ends, prepend=0))
        keys, frequencies = np.unique(keys, return_counts=True)
        postings = pack(keys & 0xFFFFFFFF, frequencies)
        return Lists(list(map(terms.__getitem__, order)), np.bincount(keys >> 32), postings)

    @property
    def terms(self) -> Terms:
        """As a segment would have them, for a merge."""
        file = BytesIO()
        list(write_terms(file, [self.inverted()]))
        return Terms(StructFile(file))
