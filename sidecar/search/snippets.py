"""Where a query's terms stand in the original text, and the stretch of it that shows them best."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from itertools import accumulate, compress, count
from operator import not_
from typing import NamedTuple

from sidecar.search.analyzer import CJK_RUN, WORD, normalize, word_terms

_WIDTH = 200
_LEAD = 40
_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_SPLIT = re.compile(f"({WORD.pattern})").split

Mark = tuple[int, int, str]  # start, end, term


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]  # in code points


class Marker:
    def __init__(self, values: Mapping[str, float], words: Collection[str] = ()) -> None:
        """`values` says how much each term tells, and `words` which of them stand for a whole word."""
        self._values = values
        cjk = [term for term in values if CJK_RUN.match(term)]
        self._cjk = [term for term in cjk if len(term) > 1 or term in words]
        self._characters = [term for term in cjk if term not in self._cjk]
        self._words = frozenset(values).difference(cjk)

    def marks(self, text: str) -> list[Mark]:
        """In order of position."""
        folded = normalize(text)
        if len(folded) != len(text):
            folded = "".join(
                each if len(each := normalize(character)) == 1 else character for character in text
            )
        marks = []
        if self._words:
            pieces = _SPLIT(folded)  # every second one is a word
            found = list(map(word_terms, pieces[1::2]))
            ends = list(accumulate(map(len, pieces)))
            marks = [
                (ends[2 * place], ends[2 * place + 1], term)
                for place in compress(count(), map(not_, map(self._words.isdisjoint, found)))
                for term in found[place]
                if term in self._words
            ]
        if (self._cjk or self._characters) and not folded.isascii():
            # A character is shown only where nothing else explains the match.
            marks += _occurrences(self._cjk, folded)
            marks = sorted(marks or _occurrences(self._characters, folded))
        return marks

    def snippet(self, text: str, marks: list[Mark]) -> Snippet:
        start = 0
        if marks and len(text) > _WIDTH:
            first = self._best_start(marks)
            start = max(0, min(first - _LEAD, len(text) - _WIDTH))
            start = start and (text.find(" ", start, first) + 1 or start)
        end = min(len(text), start + _WIDTH)
        if end < len(text) and (space := text.rfind(" ", end - 15, end)) > 0:
            end = space
        shown, highlights, position = "…" * (start > 0), [], start
        plain = text[start:end].isprintable() and "  " not in text[start:end]
        tidy = str if plain else partial(_BLANK.sub, " ")
        for left, right in _merged(marks, start, end):
            shown += tidy(text[position:left])
            highlights.append((len(shown), len(shown) + right - left))
            shown += text[left:right]
            position = right
        shown += tidy(text[position:end]).rstrip() + "…" * (end < len(text))
        return Snippet(shown, highlights)

    def _best_start(self, marks: list[Mark]) -> int:
        best, best_value, last = 0, 0.0, 0
        for first, (start, _, _) in enumerate(marks):
            reached = last
            while last < len(marks) and marks[last][0] < start + _WIDTH - 2 * _LEAD:
                last += 1
            if last > reached:
                value = sum(self._values[term] for term in sorted({mark[2] for mark in marks[first:last]}))
                if value > best_value:
                    best, best_value = start, value
        return best


def _occurrences(terms: list[str], text: str) -> list[Mark]:
    marks = []
    for term in filter(text.__contains__, terms):
        position = -1
        while (position := text.find(term, position + 1)) >= 0:
            marks.append((position, position + len(term), term))
    return marks


def _merged(marks: list[Mark], start: int, end: int) -> list[tuple[int, int]]:
    inside = [mark for mark in marks if mark[1] > start and mark[0] < end]
    spans: list[tuple[int, int]] = []
    for left, right, _ in inside:
        if spans and left <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], min(right, end))
        else:
            spans.append((max(left, start), min(right, end)))
    return spans
