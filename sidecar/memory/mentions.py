"""Finding the one item that a person means, among all their memory files."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sidecar.errors import Conflict, NotFound
from sidecar.memory.document import Block, parse
from sidecar.memory.entries import label, matching, require_one
from sidecar.memory.layout import kind_of
from sidecar.memory.text import is_same, normalise, one_line

_MOST_LISTED = 20


class Mention(NamedTuple):
    path: str
    block: Block


def find_item(files: Mapping[str, str], words: str, where: str) -> tuple[Mention, list[str]]:
    """The item, and the other places that have the words. An entry of MEMORY.md or USER.md comes first."""
    key = normalise(words.strip().removeprefix("- ").rpartition(" > ")[2]).rstrip(".。")
    texts = {path: text for path, text in files.items() if _has_words(text, key)}
    items = [
        Mention(path, item) for path, text in texts.items() for item in matching(parse(text).items, words)
    ]
    others = [place for path, text in texts.items() for place in _outside_items(path, text, key)]
    listed = [item for item in items if kind_of(item.path) == "list"]
    if not listed and others:
        places = "".join(f"\n- {place}" for place in [*map(_place, items), *others][:_MOST_LISTED])
        advice = (
            "Choose a list item with --path, or edit the file"
            if items
            else "It is not a list item, so edit the file"
        )
        raise (Conflict if items else NotFound)(
            f'Nothing was changed. "{one_line(words, 80)}" is in:{places}\n{advice}.'
        )
    exact = [item for item in listed if is_same(item.block.text, words)]
    found = exact or [item for item in listed if item.block.key == key] or listed or items
    require_one([f"{label(item.block)} ({item.path})" for item in found], words, where)
    rest = [_place(item) for item in items if kind_of(item.path) != "list" and item != found[0]]
    return found[0], [*rest, *others][:_MOST_LISTED]


def _has_words(text: str, key: str) -> bool:
    """A quick test that spares most files the parser."""
    unspaced = normalise(text).replace(" ", "")
    return all(word in unspaced for word in key.split())


def _place(item: Mention) -> str:
    return f"{item.path}: {one_line(item.block.text, 120)}"


def _outside_items(path: str, text: str, key: str) -> Iterator[str]:
    """The first paragraph line, table row, heading or fence that has the words."""
    document = parse(text)
    for block in document.blocks:
        if block.kind == "prose" and key in block.key:
            yield f"{path}, line {document.line_number(block.span.start)}: {one_line(block.text, 120)}"
            return
