"""A working copy of some memory files, so that several changes become one commit, or none."""

from collections.abc import Callable

from sidecar.errors import Forbidden
from sidecar.memory import entries
from sidecar.memory.document import Block, parse
from sidecar.memory.layout import file_name, kind_of
from sidecar.memory.likeness import is_duplicate


class Draft:
    def __init__(self, read: Callable[[str], str]) -> None:
        """`read` gives a file's text before any change. An absent file is empty."""
        self.original = read
        self._texts: dict[str, str | None] = {}

    @property
    def contents(self) -> dict[str, bytes | None]:
        """The files that changed. None is a deletion."""
        return {
            path: None if text is None else text.encode()
            for path, text in self._texts.items()
            if (text or "") != self.original(path)
        }

    def text(self, path: str) -> str:
        return self._texts[path] or "" if path in self._texts else self.original(path)

    def put(self, path: str, text: str | None) -> None:
        self._texts[path] = text

    def entries(self, path: str) -> list[Block]:
        return parse(self.text(path)).entries

    def duplicate(self, path: str, entry: str, besides: Block | None = None) -> Block | None:
        others = (block for block in self.entries(path) if not besides or block.key != besides.key)
        return next((block for block in others if is_duplicate(block.text, entry)), None)

    def find(self, path: str, words: str) -> Block:
        """The one entry that contains `words`."""
        found = entries.matching(self.entries(path), words)
        entries.require_one([block.text for block in found], words, file_name(path))
        return found[0]

    def is_managed(self, path: str, block: Block) -> bool:
        return any(each.raw == block.raw for each in entries.managed(parse(self.text(path)), file_name(path)))

    def find_managed(self, path: str, words: str) -> Block:
        block = self.find(path, words)
        if not self.is_managed(path, block):
            raise Forbidden(
                f'"{entries.one_line(block.text, 80)}" is the user\'s own text, outside the markers of '
                f"{file_name(path)}. Ask them to edit the file, or to run `dsh-sidecar forget`."
            )
        return block

    def add(self, path: str, entry: str) -> None:
        text = self.text(path)
        daily = kind_of(path) == "daily"
        self.put(path, entries.append(text, entry) if daily else entries.add(text, entry, file_name(path)))

    def remove(self, path: str, block: Block) -> None:
        self.put(path, entries.remove(self.text(path), block))

    def replace(self, path: str, block: Block, entry: str) -> None:
        """If another entry says the same already, the old one merely goes."""
        if self.duplicate(path, entry, besides=block):
            self.remove(path, block)
        else:
            self.put(path, entries.substitute(self.text(path), block, entry))
