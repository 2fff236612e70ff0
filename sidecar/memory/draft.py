"""A working copy of some memory files, so that several changes become one commit, or none."""

from collections.abc import Callable

from sidecar.errors import Forbidden
from sidecar.memory import entries
from sidecar.memory.document import Block, parse
from sidecar.memory.layout import file_name, kind_of
from sidecar.memory.likeness import most_similar
from sidecar.memory.notes import with_current_description
from sidecar.memory.text import is_same, one_line


class Draft:
    def __init__(self, read: Callable[[str], str]) -> None:
        """`read` gives a file's text before any change. An absent file is empty."""
        self.original = read
        self._texts: dict[str, str | None] = {}

    @property
    def written(self) -> dict[str, bytes | None]:
        """The files that were put, changed or not. None is a deletion."""
        return {path: None if text is None else text.encode() for path, text in self._texts.items()}

    @property
    def contents(self) -> dict[str, bytes | None]:
        """Those of them that changed."""
        return {path: data for path, data in self.written.items() if self.text(path) != self.original(path)}

    def copy(self) -> "Draft":
        other = Draft(self.original)
        other._texts = dict(self._texts)
        return other

    def text(self, path: str) -> str:
        return self._texts[path] or "" if path in self._texts else self.original(path)

    def put(self, path: str, text: str | None) -> None:
        if text is not None and kind_of(path) == "note":
            text = with_current_description(path, self.text(path), text)
        self._texts[path] = text

    def entries(self, path: str) -> list[Block]:
        return parse(self.text(path)).entries

    def duplicate(self, path: str, entry: str) -> Block | None:
        return next((block for block in self.entries(path) if is_same(block.text, entry)), None)

    def similar(self, path: str, entry: str) -> list[str]:
        """Other entries to show the writer of `entry`, who may want to replace one."""
        return most_similar(entry, (block.text for block in self.entries(path) if block.text != entry))

    def find(self, path: str, words: str) -> Block:
        """The one item that matches `words`. Raises if none does, or several."""
        found = entries.matching(parse(self.text(path)).items, words)
        entries.require_one(list(map(entries.label, found)), words, file_name(path))
        return found[0]

    def is_managed(self, path: str, item: Block) -> bool:
        return item.span.start in (entries.region(parse(self.text(path)), file_name(path)) or ())

    def find_managed(self, path: str, words: str) -> Block:
        """Like `find`, between the markers. The person may have a copy of the item outside them."""
        found = entries.matching(parse(self.text(path)).items, words)
        inside = [item for item in found if self.is_managed(path, item)]
        if len(inside) == 1 and all(item.text == inside[0].text for item in found):
            return inside[0]
        raise Forbidden(
            f'"{one_line(self.find(path, words).text, 80)}" is the user\'s own text, outside the markers of '
            f"{file_name(path)}. Ask them to edit the file, or to run `dsh-sidecar forget`."
        )

    def add(self, path: str, entry: str) -> None:
        text = self.text(path)
        daily = kind_of(path) == "daily"
        self.put(path, entries.append(text, entry) if daily else entries.add(text, entry, file_name(path)))

    def remove(self, path: str, item: Block) -> None:
        self.put(path, entries.remove(self.text(path), item))

    def replace(self, path: str, item: Block, entry: str) -> None:
        """If a sibling item has the new text already, the old one is only removed."""
        beside = (each for each in parse(self.text(path)).items if each.under == item.under)
        if any(each.raw != item.raw and is_same(each.text, entry) for each in beside):
            self.remove(path, item)
        else:
            self.put(path, entries.substitute(self.text(path), item, entry))
