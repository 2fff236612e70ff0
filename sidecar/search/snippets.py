"""Where a query's terms stand in the original text, and the stretch of it that shows them best."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from sidecar.memory.tokenizer import CJK_RUN, word_pattern
from sidecar.search.analyzer import normalize, surface_hints, word_terms

_WIDTH = 200  # characters in a snippet
_LEAD = 40  # characters shown before the first match
_WORD_SLACK = 15  # a snippet may be this much shorter, to end between two words
_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_UNFOLDED = re.compile(r"[^\0-\x7f\u3000-\ud7af，？！]")

Mark = tuple[int, int, str]  # start, end, term


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]  # in code points


class Marker:
    def __init__(self, values: Mapping[str, float], words: Collection[str] = ()) -> None:
        """`values` are the terms' scores, and `words` the terms that stand for a whole word."""
        self._values = values
        cjk = [term for term in values if CJK_RUN.match(term)]
        self._cjk = [term for term in cjk if len(term) > 1 or term in words]
        self._characters = [term for term in cjk if term not in self._cjk]
        self._words = frozenset(values).difference(cjk)
        self._hints: list[str] = []
        for hint in sorted(hint for term in self._words for hint in surface_hints(term)):
            if not (self._hints and hint.startswith(self._hints[-1])):
                self._hints.append(hint)

    def marks(self, text: str) -> list[Mark]:
        """In order of position."""
        if text.isascii():
            return self._word_marks(text)
        folded = _UNFOLDED.sub(lambda found: _fold(found[0]), text) if self._words else text
        marks = _occurrences(self._cjk, folded) + (self._word_marks(folded) if self._words else [])
        # Single CJK characters are highlighted only if no word or pair matched.
        return sorted(marks or _occurrences(self._characters, folded))

    def _word_marks(self, text: str) -> list[Mark]:
        """Analyzing every word would take longer than the whole ranking, so only those with a hint are."""
        marks, end, next_word = [], 0, word_pattern(text).search
        for position, _, _ in sorted(_occurrences(self._hints, text.lower())):
            if position < end:
                continue
            end = text.rfind(" ", end, position) + 1 or end
            while end <= position and (word := next_word(text, end)):
                start, end = word.span()
                for term in word_terms(word[0]):
                    if term in self._words:
                        marks.append((start, end, term))
        return marks

    def snippet(self, text: str, marks: list[Mark]) -> Snippet:
        start = 0
        if marks and len(text) > _WIDTH:
            first = self._best_start(marks)
            start = max(0, min(first - _LEAD, len(text) - _WIDTH))
            start = start and (text.find(" ", start, first) + 1 or start)
        end = min(len(text), start + _WIDTH)
        if end < len(text) and (space := text.rfind(" ", end - _WORD_SLACK, end)) > 0:
            end = space
        shown, highlights, position = "…" * (start > 0), [], start
        spaced = text[start:end].replace("\n", " ")
        if spaced.isprintable() and "  " not in spaced:  # then positions only shift
            shift = len(shown) - start
            highlights = [(left + shift, right + shift) for left, right in _merged(marks, start, end)]
            return Snippet(shown + spaced.rstrip() + "…" * (end < len(text)), highlights)
        tidy = partial(_BLANK.sub, " ")
        for left, right in _merged(marks, start, end):
            shown += tidy(text[position:left])
            highlights.append((len(shown), len(shown) + right - left))
            shown += text[left:right]
            position = right
        shown += tidy(text[position:end]).rstrip() + "…" * (end < len(text))
        return Snippet(shown, highlights)

    def _best_start(self, marks: list[Mark]) -> int:
        if marks[-1][0] < marks[0][0] + _WIDTH - 2 * _LEAD:
            return marks[0][0]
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


@lru_cache(maxsize=4096)
def _fold(character: str) -> str:
    """Without width or accent, and still one character, so that positions hold."""
    folded = normalize(character)
    if len(folded) != 1:
        return character
    return unicodedata.normalize("NFD", folded)[0]


def _occurrences(terms: Iterable[str], text: str) -> list[Mark]:
    marks = []
    for term in filter(text.__contains__, terms):
        position = -1
        while (position := text.find(term, position + 1)) >= 0:
            marks.append((position, position + len(term), term))
    return marks


def _merged(marks: list[Mark], start: int, end: int) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    reached = -1
    for left, right, _ in marks:
        if right > start and right > reached and left < end:
            first = spans.pop()[0] if left <= reached else left if left > start else start
            reached = right if right < end else end
            spans.append((first, reached))
    return spans
