"""Where a query's terms stand in the original text, and the stretch of it that shows them best."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sidecar.search.analyzer import CJK_RUN, WORD, normalize, word_terms

_WIDTH = 200
_LEAD = 40
_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

Mark = tuple[int, int, str]  # start, end, term


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]  # in code points


class Marker:
    def __init__(self, values: Mapping[str, float]) -> None:
        """`values` says how much each term tells."""
        self._values = values
        self._cjk = [term for term in values if CJK_RUN.match(term)]
        self._words = frozenset(values).difference(self._cjk)

    def marks(self, text: str) -> list[Mark]:
        """In order of position."""
        folded = normalize(text)
        if len(folded) != len(text):
            folded = "".join(
                each if len(each := normalize(character)) == 1 else character for character in text
            )
        marks = []
        if self._words:
            unrelated, position = self._words.isdisjoint, 0
            for word in WORD.findall(folded):
                position = folded.find(word, position) + len(word)
                if not unrelated(terms := word_terms(word)):
                    marks += [(position - len(word), position, term) for term in terms if term in self._words]
        if self._cjk and not folded.isascii():
            for term in self._cjk:
                position = -1
                while (position := folded.find(term, position + 1)) >= 0:
                    marks.append((position, position + len(term), term))
            marks.sort()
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
        for left, right in _merged(marks, start, end):
            shown += _BLANK.sub(" ", text[position:left])
            highlights.append((len(shown), len(shown) + right - left))
            shown += text[left:right]
            position = right
        shown += _BLANK.sub(" ", text[position:end]).rstrip() + "…" * (end < len(text))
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


def _merged(marks: list[Mark], start: int, end: int) -> list[tuple[int, int]]:
    inside = [mark for mark in marks if mark[1] > start and mark[0] < end]
    spans: list[tuple[int, int]] = []
    for left, right, _ in inside:
        if spans and left <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], min(right, end))
        else:
            spans.append((max(left, start), min(right, end)))
    return spans
