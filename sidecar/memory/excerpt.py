"""What a model is shown of a file: no comments, and no more than its budget.

No line is shown without the headings and the lead-in above it, since those can reverse its meaning.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from sidecar.memory.document import Block, Document, Node, parse, without_conflict_markers
from sidecar.memory.entries import HEADING
from sidecar.memory.markdown import BULLET
from sidecar.memory.text import plain

_CODE_OR_COMMENT = re.compile(r"`+|~{3,}|<!--")
_NUMBER = re.compile(r"\s*(\d+)")
_SENTENCE_END = re.compile(r"[.!?][\"')*_]*(?=\s)|[。！？；][”）]?")
_WORD_END = re.compile(r"\S(?=\s)|[，、]")
_DEEPEST_HEADING = 6


def readable(text: str) -> list[Block]:
    """The blocks that a model is shown if the file is within its budget."""
    return [block for block in parse(without_comments(text)).blocks if block.text != HEADING]


@lru_cache(maxsize=8)
def without_comments(text: str) -> str:
    """`text` without its HTML comments and markers, which are for the file's editor. Code stays as it is."""
    kept, gap = [], ""
    nodes = parse(plain(without_conflict_markers(text))).nodes
    for paragraph in _paragraphs(nodes):
        raw = "".join(node.raw for node in nodes[paragraph.start : paragraph.stop])
        first = nodes[paragraph.start]
        shown = raw if first.kind == "code" or "<!--" not in raw else _strip_comments(raw)
        gap = gap or first.gap
        if shown == raw or BULLET.sub("", f"{shown.rstrip()} x", count=1).strip() != "x":
            kept.append(gap[-1:] + shown)
            gap = ""
    return "".join(kept)


@lru_cache(maxsize=64)
def fit(text: str, budget: int) -> tuple[str, int]:
    """As much of `text` as fits, and how many entries, rows and paragraphs are left out or cut short."""
    document = parse(without_comments(text))
    nodes = document.nodes
    if len(whole := _render(nodes)) <= budget:
        return whole, 0
    shown: dict[int, Node] = {}
    room = budget + 1  # the last line end is not shown
    left_out = []
    for unit, context in units(document):
        needed = [at for at in (*context, *unit) if at not in shown]
        if (length := _length(nodes, needed)) <= room:
            shown |= {at: nodes[at] for at in needed}
            room -= length
        else:
            left_out.append((unit, context))
    # What room is left goes to the start of the first paragraph that did not fit.
    for unit, context in left_out:
        if all(nodes[at].kind == "text" and at not in shown for at in unit):
            needed = [at for at in context if at not in shown]
            paragraph = "".join(nodes[at].raw for at in unit)
            if start := _opening(paragraph, room - _length(nodes, needed) - 2, by_word=not shown):
                shown |= {at: nodes[at] for at in needed}
                shown[unit.start] = nodes[unit.start]._replace(raw=f"{start}\n")
                break
    count = sum(max(1, sum(_is_entry(nodes, at) for at in unit)) for unit, _ in left_out)
    return _render([shown[at] for at in sorted(shown)]), count


def with_comments_quoted(text: str) -> str:
    """A model that writes an HTML comment means it as text, so it is put in backticks, where it stays visible."""
    return "".join(f"`{piece}`" if at % 2 else piece for at, piece in enumerate(_split_comments(text)))


def _strip_comments(raw: str) -> str:
    pieces = _split_comments(raw)[::2]
    trimmed = (
        piece.rstrip(" \t") if after[:1].isspace() else piece for piece, after in pairwise([*pieces, ""])
    )
    return "".join(trimmed)


def _split_comments(raw: str) -> list[str]:
    """Alternating text and comments. A comment inside backticks counts as text."""
    pieces, done, at, unclosed = [], 0, 0, set()
    while opener := _CODE_OR_COMMENT.search(raw, at):
        closer, at = "-->" if opener[0] == "<!--" else opener[0], opener.end()
        if (end := -1 if closer in unclosed else raw.find(closer, at)) < 0:
            unclosed.add(closer)  # never search for it again, which keeps the time linear
            continue
        at = end + len(closer)
        if closer == "-->":
            pieces += [raw[done : opener.start()], raw[opener.start() : at]]
            done = at
    return [*pieces, raw[done:]]


def _paragraphs(nodes: Sequence[Node]) -> Iterator[range]:
    """Each node, joined with the lines of text that follow it without a gap."""
    start = 0
    for at in range(1, len(nodes) + 1):
        if at == len(nodes) or not _continues(nodes, at):
            yield range(start, at)
            start = at


def _continues(nodes: Sequence[Node], at: int) -> bool:
    node = nodes[at]
    return node.kind == "text" and not node.gap and nodes[at - 1].kind in ("text", "item")


def _is_entry(nodes: Sequence[Node], at: int) -> bool:
    parent = nodes[at].parent
    return nodes[at].kind == "item" and (parent is None or nodes[parent].kind != "item")


def units(document: Document) -> Iterator[tuple[range, list[int]]]:
    """The runs of nodes that are shown whole or not at all, each with the nodes that must be shown above it."""
    nodes, spans = document.nodes, _spans(document)
    span_of = {at: span for span in spans for at in span}
    intro = range(0)  # the paragraph above the present list, whether or not it looks like a lead-in
    for span in spans:
        first = nodes[span.start]
        if first.kind not in ("item", "table", "row", "code"):
            intro = span if first.kind == "text" else range(0)
        is_label = first.kind == "heading" or len(document.subtree(span[-1])) > 1
        if not is_label and first.kind != "rule":
            above = {each for at in document.ancestors(span.start) for each in span_of[at]}
            yield span, sorted(above.union(intro).difference(span))


def _spans(document: Document) -> list[range]:
    """Groups an entry with the fence or line after it, and a numbered list with everything between its steps."""
    nodes = document.nodes
    spans: list[range] = []
    steps = None  # the index in `spans` of this section's latest numbered list
    for block in document.blocks:
        at = block.span.start
        node, number = nodes[at], _NUMBER.match(block.raw) if block.kind == "entry" else None
        follows_entry = bool(spans) and nodes[spans[-1].start].kind == "item"
        joins = len(spans)
        if number and steps is not None and (int(number[1]) > 1 or steps == len(spans) - 1):
            joins = steps
        elif spans and not (follows_entry and len(document.subtree(at)) > 1 and node.kind == "text"):
            joins -= _continues(nodes, at) or (follows_entry and node.kind == "code")
        spans[joins:] = [range(spans[joins].start if joins < len(spans) else at, block.span.stop)]
        steps = len(spans) - 1 if number else None if node.kind == "heading" else steps
    return spans


def _opening(paragraph: str, room: int, *, by_word: bool) -> str:
    """The sentences that fit. Failing that, and only if `by_word`, the words that fit."""
    start = paragraph[: max(0, room)]
    if ends := [found.end() for found in _SENTENCE_END.finditer(start)]:
        return start[: ends[-1]]
    if not by_word or len(start) < 2:
        return ""
    return start[: max((found.end() for found in _WORD_END.finditer(start)), default=len(start) - 1)] + "…"


def _length(nodes: Sequence[Node], indexes: Sequence[int]) -> int:
    return sum(len(nodes[at].gap) + len(nodes[at].raw) for at in indexes)


def _render(nodes: Sequence[Node]) -> str:
    """Our own heading is shown only where it has to end one of the person's headings or lead-ins."""
    kept: list[str] = []
    for at, node in enumerate(nodes):
        is_empty = at + 1 == len(nodes) or nodes[at + 1].kind == "heading"
        if node.text != HEADING or (kept and not is_empty):
            kept.append(node.gap + node.raw)
    return "".join(kept).strip("\n")


def title(heading: str) -> str:
    return heading.partition("\n")[0].lstrip("#").strip()


def render(document: Document, places: Iterable[int], top_level: int) -> str:
    """These nodes, with the outermost headings at `top_level` and the others below them as before."""
    lines = []
    for at in places:
        node: Node = document.nodes[at]
        if node.level:
            titles = [title(document.nodes[each].text) for each in (at, *document.ancestors(at))][::-1]
            level = min(top_level + len(titles) - 1, _DEEPEST_HEADING)
            # A heading that cannot go any deeper names its parents.
            node = node._replace(raw=f"{'#' * level} {' > '.join(titles[level - top_level :])}\n")
        lines.append(node.gap + node.raw)
    return "".join(lines)
