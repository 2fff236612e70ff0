"""Cuts messages and memory files into the passages that are ranked and shown."""

from collections.abc import Iterator

from sidecar.memory.excerpt import readable
from sidecar.memory.layout import kind_of
from sidecar.memory.notes import parse_note

MAX_PASSAGE = 1500
_BREAKS = ("\n\n", "\n", "。", ". ", " ")


def split(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_PASSAGE:
        end = start + MAX_PASSAGE
        cuts = (text.rfind(mark, start + MAX_PASSAGE // 2, end) for mark in _BREAKS)
        end = next((cut + 1 for cut in cuts if cut >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:]


def split_memory(path: str, text: str) -> tuple[str, list[str]]:
    """A note's name and description, and each entry and paragraph."""
    title = ""
    if kind_of(path) == "note":
        note = parse_note(path, text)
        title, text = f"{note.name}: {note.description}", note.body
    paragraphs: list[list[str]] = []
    in_prose = False
    for block in readable(text):
        if block.gap or not (in_prose and block.kind == "prose"):
            paragraphs.append([])
        paragraphs[-1].append(block.text)
        in_prose = block.kind == "prose"
    return title, [passage for lines in paragraphs for passage in split("\n".join(lines))]
