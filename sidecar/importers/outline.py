"""A Markdown file as the pieces that an import or an export may move, each with what it stands under."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from sidecar.memory import entries
from sidecar.memory.document import Block, Document, parse
from sidecar.memory.excerpt import title, units, without_comments
from sidecar.memory.text import identity


class Piece(NamedTuple):
    """An entry, a whole numbered list, a paragraph, a table row or a fence."""

    blocks: list[Block]
    nodes: list[int]  # its own, and the headings, lead-in and table header that must stay above it
    section: int | None  # the heading that starts its section
    is_flat: bool  # an entry that means the same in any list

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        return tuple(map(block_key, self.blocks))


class Outline:
    """Comments are left out, since they are for the file's editor."""

    def __init__(self, text: str) -> None:
        self.document = document = parse(without_comments(text))
        nodes, starts, managed = document.nodes, _section_starts(document), set()
        with suppress(entries.Malformed):
            managed = {block.text for block in entries.managed(parse(text), "")}
        blocks = {block.span.start: block for block in document.blocks}
        self.pieces: list[Piece] = []
        for span, above in units(document):
            own = [blocks[at] for at in span if at in blocks]
            is_flat = (
                [block.kind for block in own] == ["entry"]
                and own[0].under[-1:] in ((), (entries.HEADING,))
                and (own[0].text in managed or all(nodes[at].level for at in above))
            )
            section = next((at for at in document.ancestors(span.start) if at in starts), None)
            self.pieces.append(Piece(own, [*above, *span], section, is_flat))
        used = {at for piece in self.pieces for at in piece.nodes}
        self.empty_headings = [
            title(node.text)
            for at, node in enumerate(nodes)
            if node.level and at not in used and node.text != entries.HEADING
        ]


def block_key(block: Block) -> tuple[str, ...]:
    """Equal for the same text under the same headings and lead-in, whatever the headings' levels."""
    return (*(identity(title(each)) for each in block.under if each != entries.HEADING), identity(block.text))


def _section_starts(document: Document) -> set[int]:
    """The outermost headings. One that stands alone is the file's title, so those under it count too."""
    children = defaultdict(list)
    for at, node in enumerate(document.nodes):
        if node.level and node.text != entries.HEADING:
            children[node.parent].append(at)
    starts = set(level := children[None])
    while len(level) == 1:
        starts.update(level := children[level[0]])
    return starts
