"""Our section of a repository's AGENTS.md. Every byte outside it stays as it is."""

from sidecar.memory.document import Document, parse
from sidecar.memory.entries import append
from sidecar.memory.excerpt import render
from sidecar.memory.text import identity, is_same, normalise, plain

HEADING = "## Project memory"


def has_line(text: str, fact: str) -> bool:
    document = parse(text)
    return identity(fact) in {identity(block.text) for block in (*document.blocks, *document.items)}


def with_entry(text: str, entry: str) -> str:
    """The entries come first in the section, and the notes after them."""
    document, section = _section(text)
    end = next((at for at in section[1:] if document.nodes[at].kind == "heading"), section.stop)
    follows_item = any(block.kind == "entry" and block.span.stop == end for block in document.blocks)
    return document.spliced(range(end, end), "\n" * (not follows_item) + append("", entry))


def with_note(text: str, name: str, body: str) -> str:
    """A note is a subsection under its name, and takes the place of an earlier one of that name."""
    document, section = _section(text)
    title, own = f"### {name}", parse(plain(body) + "\n")
    same = (
        at
        for at in section
        if document.nodes[at].kind == "heading" and is_same(document.nodes[at].text, title)
    )
    place = next(map(document.subtree, same), range(section.stop, section.stop))
    return document.spliced(
        place, f"\n{title}\n\n{render(own, range(len(own.nodes)), top_level=4).strip()}\n"
    )


def _section(text: str) -> tuple[Document, range]:
    document = parse(text)
    for at, node in enumerate(document.nodes):
        if node.kind == "heading" and normalise(node.text) == normalise(HEADING):
            return document, document.subtree(at)
    end = len(document.nodes)
    document = parse(document.spliced(range(end, end), "\n" * bool(end) + f"{HEADING}\n"))
    return document, range(end, end + 1)
