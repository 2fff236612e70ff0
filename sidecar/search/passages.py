"""Cuts messages and memory files into the passages that are ranked and shown."""

import re
from collections.abc import Iterator

MAX_PASSAGE = 1500
_BREAKS = ("\n\n", "\n", "。", ". ", " ")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_DESCRIBING = re.compile(r"^(?:title|description|keywords):(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*<!--.*-->[ \t]*$", re.MULTILINE)
_BOUNDARY = re.compile(r"\n[ \t]*\n|^(?:[-*+•]|\d{1,9}[.)]|#{1,6})[ \t]+", re.MULTILINE)


def split(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_PASSAGE:
        end = start + MAX_PASSAGE
        cuts = (text.rfind(mark, start + MAX_PASSAGE // 2, end) for mark in _BREAKS)
        end = next((cut + 1 for cut in cuts if cut >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:]


def split_memory(text: str) -> Iterator[str]:
    """A note's description, then each entry, heading and paragraph."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    blocks = []
    if front := _FRONT_MATTER.match(text):
        blocks = [value.strip(" \"'>|[]") for value in _DESCRIBING.findall(front[1])]
        text = text[front.end() :]
    blocks += _BOUNDARY.split(_COMMENT_LINE.sub("", text))
    return (passage for block in map(str.strip, blocks) if block for passage in split(block))
