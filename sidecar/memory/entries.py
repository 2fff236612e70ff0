"""Changing a list file's entries. New ones go between the markers; every other byte stays."""

import re
from collections.abc import Sequence

from sidecar.errors import Conflict, Invalid, NotFound, TooLarge
from sidecar.memory.document import (
    END,
    START,
    Block,
    Document,
    entry_block,
    normalise,
    parse,
    plain,
    with_line_ends,
)
from sidecar.memory.layout import MAX_FILE

HEADING = "## Consolidated memory"
_BLANK = re.compile(r"^[^\S\n]+$", re.MULTILINE)
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


class Malformed(Conflict):
    code = "malformed_region"


def visible(text: str) -> str:
    """`text` without characters that hide, reorder or split what a reader sees."""
    return _INVISIBLE.sub("", plain(text))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(visible(text).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def tidy(text: str) -> str:
    """`text` as it will read back once it is saved as one entry."""
    if len(text) > MAX_FILE:
        raise TooLarge("An entry cannot be larger than a memory file's limit of 1 MiB.")
    text = _BLANK.sub("", visible(text)).strip().removeprefix("- ")
    blocks = parse(entry_block(text, "\n").raw).blocks
    if not text or [block.kind for block in blocks] != ["entry"]:
        raise Invalid("An entry needs some text, and cannot have a region marker on a line of its own.")
    return blocks[0].text


def region(document: Document, name: str) -> range | None:
    """The places of the blocks between the markers, or None if the file has no markers."""
    markers = [(at, block.text) for at, block in enumerate(document.blocks) if block.kind == "marker"]
    if not markers:
        return None
    if [text for _, text in markers] != [START, END]:
        found = ", ".join("start" if text == START else "end" for _, text in markers[:6])
        raise Malformed(
            f"{name} needs one {START} line and then one {END} line, but has: {found}. "
            "Nothing is written to it until you repair that."
        )
    return range(markers[0][0] + 1, markers[1][0])


def managed(document: Document, name: str) -> list[Block]:
    """The entries between the markers."""
    places = region(document, name) or ()
    return [document.blocks[at] for at in places if document.blocks[at].kind == "entry"]


def with_region(text: str, name: str) -> str:
    document = parse(text)
    if region(document, name) is not None:
        return text
    gap = ("" if document.terminated else "\n") + ("\n" if document.blocks and not document.tail else "")
    return text + with_line_ends(f"{gap}{HEADING}\n\n{START}\n{END}\n", document.line_end)


def add(text: str, entry: str, name: str) -> str:
    document = parse(with_region(text, name))
    end = max(at for at, block in enumerate(document.blocks) if block.kind == "marker")
    return str(document.splice(end, end, entry_block(entry, document.line_end)))


def append(text: str, entry: str) -> str:
    """A daily log with one more entry at its end. Daily logs have no markers."""
    document = parse(text)
    gap = "" if document.terminated else document.line_end
    return text + gap + entry_block(entry, document.line_end).raw


def remove(text: str, block: Block) -> str:
    document = parse(text)
    at = _place(document, block)
    following = [
        each._replace(gap=max(each.gap, block.gap, key=len)) for each in document.blocks[at + 1 :][:1]
    ]
    return str(document.splice(at, at + 2, *following))


def substitute(text: str, block: Block, entry: str) -> str:
    document = parse(text)
    at = _place(document, block)
    return str(document.splice(at, at + 1, entry_block(entry, document.line_end, block.gap)))


def matching(entries: Sequence[Block], words: str) -> list[Block]:
    """The entries that contain `words`. One that is exactly `words` hides the others."""
    key = normalise(words.strip().removeprefix("- "))
    if not key:
        raise Invalid("Give some words of the entry.")
    return [entry for entry in entries if entry.key == key][-1:] or [e for e in entries if key in e.key]


def require_one(found: Sequence[str], words: str, where: str) -> None:
    if not found:
        raise NotFound(f'No entry in {where} contains "{one_line(words, 80)}".')
    if len(found) > 1:
        listed = "".join(f"\n- {one_line(text, 200)}" for text in found[:20])
        raise Conflict(
            f'{len(found)} entries contain "{one_line(words, 80)}". Give more words of one:{listed}'
        )


def _place(document: Document, block: Block) -> int:
    """The last copy, which is the managed one if a person has the same entry above the region."""
    return max(at for at, each in enumerate(document.blocks) if (each.kind, each.raw) == ("entry", block.raw))
