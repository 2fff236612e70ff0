"""A Markdown file as a list of blocks that gives back its exact bytes."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

START = "<!-- dsh-memory-consolidator:start -->"
END = "<!-- dsh-memory-consolidator:end -->"
BOM = "\ufeff"
_PIECE = 512  # characters to normalise at a time: a run of combining marks takes quadratic time

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
# Joining two files leaves a BOM in the middle, and pasting from the web a zero-width space.
_BULLET = re.compile(
    r"[\s\ufeff\u200b]*(?:(?:[-*+–－]|\d{1,9}[.)])[^\S\r\n]+|(?:[•·●▪◦]|\d{1,9}[、）])[^\S\r\n]*)(?=\S)"
)
_RULE = re.compile(r"([-*_])(?:\s*\1){2,}")
_OPENER = re.compile(r"`{3,}(?=[^`]*$)|~{3,}|<!--(?!.*-->)")
_CONFLICT = re.compile(r"(<{7}|\|{7}|={7}|>{7})(?: .*)?\s*")


class Block(NamedTuple):
    """An entry with its continuation lines, a marker, a fence or comment, or one line of prose."""

    kind: Literal["entry", "marker", "prose"]
    gap: str  # the blank lines before it
    raw: str  # its lines, each with its line end
    text: str  # without bullet, indentation or final line end
    key: str


@dataclass(frozen=True)
class Document:
    blocks: tuple[Block, ...]
    bom: str
    line_end: str
    tail: str  # the blank lines after the last block
    terminated: bool  # whether the last line has a line end

    @property
    def entries(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "entry"]

    def splice(self, start: int, stop: int, *blocks: Block) -> "Document":
        return replace(self, blocks=(*self.blocks[:start], *blocks, *self.blocks[stop:]))

    def __str__(self) -> str:
        text = "".join(block.gap + block.raw for block in self.blocks) + self.tail
        return self.bom + (text if self.terminated else text.removesuffix("\n").removesuffix("\r"))


@lru_cache(maxsize=4)  # a new entry, however long, is compared with every old one
def normalise(text: str) -> str:
    """An entry's identity: its text without regard to case, width or spacing."""
    pieces = (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
    return " ".join("".join(unicodedata.normalize("NFKC", piece) for piece in pieces).casefold().split())


def with_line_ends(text: str, line_end: str = "\n") -> str:
    return _LINE_END.sub(line_end, text)


def plain(text: str) -> str:
    """The same text whichever way the editor saved it."""
    return with_line_ends(text.removeprefix(BOM))


def entry_block(text: str, line_end: str, gap: str = "") -> Block:
    raw = "- " + textwrap.indent(text, "  ").lstrip() + "\n"
    return Block("entry", gap, with_line_ends(raw, line_end), text, normalise(text))


@lru_cache(maxsize=8)
def parse(source: str) -> Document:
    text = source.removeprefix(BOM)
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    terminated = not text or text[-1] in "\r\n"
    lines = _LINE.findall(text if terminated else text + line_end)
    blocks: list[Block] = []
    searched: dict[str, int] = {}  # for each kind of opener: up to which line it is known not to close
    at = after_last = 0
    while at < len(lines):
        if lines[at].isspace():
            at += 1
            continue
        blocks.append(block := _block(lines, at, "".join(lines[after_last:at]), searched))
        at = after_last = at + len(_LINE_END.findall(block.raw))
    bom = BOM if source.startswith(BOM) else ""
    return Document(tuple(blocks), bom, line_end, "".join(lines[after_last:]), terminated)


def without_conflict_markers(text: str) -> str:
    """Both sides of each conflict that git left in `text`, without its markers or its common ancestor."""
    if "<<<<<<<" not in text or ">>>>>>>" not in text:
        return text
    kept, last = [BOM if text.startswith(BOM) else ""], ">"
    for line in text.removeprefix(BOM).splitlines(keepends=True):
        if _CONFLICT.fullmatch(line) and (line[0] == "<" or last != ">"):
            last = line[0]
        elif last != "|":
            kept.append(line)
    return "".join(kept)


def _block(lines: list[str], at: int, gap: str, searched: dict[str, int]) -> Block:
    line = lines[at].strip()
    if line in (START, END):
        return Block("marker", gap, lines[at], line, line)
    if (bullet := _BULLET.match(lines[at])) and not _RULE.fullmatch(line):
        rest = "".join(lines[at + 1 : _entry_end(lines, at)])
        text = lines[at][bullet.end() :].strip()
        if rest:
            text += "\n" + textwrap.dedent(with_line_ends(rest).expandtabs(4)).rstrip()
        return Block("entry", gap, lines[at] + rest, text, normalise(text))
    opener = _OPENER.match(line)
    raw = "".join(lines[at : _quoted_end(lines, at, opener[0], searched)]) if opener else lines[at]
    text = with_line_ends(raw).rstrip()
    return Block("prose", gap, raw, text, normalise(text))


def _entry_end(lines: list[str], first: int) -> int:
    inside, end = _indent(lines[first]) + 2, first + 1
    for at in range(first + 1, len(lines)):
        if not lines[at].isspace():
            if _indent(lines[at]) < inside or lines[at].strip() in (START, END):
                break
            end = at + 1
    return end


def _quoted_end(lines: list[str], first: int, opener: str, searched: dict[str, int]) -> int:
    """The end of a fence or comment. One that never closes is a plain line, or it would hide the region."""
    if (at := first) >= searched.get(opener[0], 0):
        for at in range(first + 1, len(lines)):
            line = lines[at].strip()
            if opener == "<!--" and "-->" in line:
                if line in (START, END):
                    break
                return at + 1
            if opener != "<!--" and line.startswith(opener) and not line.strip(opener[0]):
                return at + 1
        searched[opener[0]] = at
    return first + 1


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].replace("\u3000", "  ").expandtabs(4))
