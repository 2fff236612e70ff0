"""The three-way merge by entry that serves reverts, races, proposals, sync and stock git."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sidecar.memory.document import Block, Document, parse, with_line_ends
from sidecar.memory.layout import as_text, kind_of
from sidecar.memory.likeness import overlap
from sidecar.memory.notes import parse_note

T = TypeVar("T")
Token = tuple[str, str, int]  # kind, key, and which copy of it
_MAX_PAIRS = 2500  # in a larger rewrite, old and new blocks are paired by position alone


class Clash(NamedTuple):
    """Both sides changed one block in different ways. None is a removal."""

    base: str | None
    ours: str | None
    theirs: str | None


class Edit(NamedTuple):
    new: Token
    alike: bool  # False if it merely took the old block's place


@dataclass(frozen=True)
class Merged:
    data: bytes | None
    clashes: tuple[Clash, ...] = ()


def merge_file(
    path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None, *, theirs_wins: bool = False
) -> Merged:
    """Apply the change from `base` to `theirs` to `ours`. None is an absent file.

    After a clash a list keeps both versions, unless `theirs_wins`; a note keeps theirs. An edit always
    beats a removal.
    """
    if theirs in (base, ours):
        return Merged(ours)
    if ours == base:
        return Merged(theirs)
    base_text, our_text, their_text = (as_text(data or b"") for data in (base, ours, theirs))
    whole = Merged(ours if theirs is None else theirs, (Clash(base_text, our_text, their_text),))
    is_note = kind_of(path) == "note"
    if base_text is None or our_text is None or their_text is None or ours is None:
        return whole
    if is_note and None in (base, theirs):
        return whole
    text, clashes = merge(base_text, our_text, their_text, theirs_wins=theirs_wins or is_note)
    if is_note and parse_note(path, text).problem != parse_note(path, their_text).problem:
        return whole
    return Merged(text.encode() if text or theirs is not None else None, clashes)


def merge(base: str, ours: str, theirs: str, *, theirs_wins: bool = False) -> tuple[str, tuple[Clash, ...]]:
    documents = parse(base), parse(ours), parse(theirs)
    old, our, their = map(_tokens, documents)
    line_end = _pick(*(document.line_end for document in documents)) if theirs else documents[1].line_end
    clashes, losers = _clashes(old, our, their)
    dropped = (old.keys() - their.keys()) | (losers if theirs_wins else set())
    if any(token[0] == "entry" for token in our.keys() - old.keys()):
        dropped = {token for token in dropped if token[0] != "marker"}  # they still enclose something
    blocks = []
    for token in _order(old, our, their, dropped):
        block = our.get(token) or their[token]
        if token in old and token in their:
            block = block._replace(
                gap=_pick(old[token].gap, block.gap, their[token].gap),
                raw=_pick(old[token].raw, block.raw, their[token].raw),
            )
        if token not in our or line_end != documents[1].line_end:
            gap, raw = (with_line_ends(part, line_end) for part in (block.gap, block.raw))
            block = block._replace(gap=gap, raw=raw)
        blocks.append(block)
    merged = Document(
        tuple(blocks),
        _pick(*(document.bom for document in documents)),
        line_end,
        _pick(*(document.tail for document in documents)),
        _pick(*(document.terminated for document in documents)),
    )
    return str(merged), clashes


def rewordings(before: str, after: str) -> dict[str, str]:
    """For each block of `after` that took the place of another, by its key: the other's text."""
    old, new = _tokens(parse(before)), _tokens(parse(after))
    return {new[edit.new].key: old[token].text for token, edit in _edits(old, new).items()}


def _tokens(document: Document) -> dict[Token, Block]:
    copies: Counter[tuple[str, str]] = Counter()
    tokens: dict[Token, Block] = {}
    for block in document.blocks:
        copies[block.kind, block.key] += 1
        tokens[block.kind, block.key, copies[block.kind, block.key]] = block
    return tokens


def _pick(base: T, ours: T, theirs: T) -> T:
    return ours if theirs == base else theirs


def _unmoved(old: dict[Token, Block], new: dict[Token, Block]) -> set[Token]:
    """The most blocks that both have in the same order: a longest increasing subsequence."""
    places = {token: at for at, token in enumerate(old)}
    ends: list[Token] = []
    before: dict[Token, Token | None] = {}
    for token in filter(places.__contains__, new):
        length = bisect_left(ends, places[token], key=places.__getitem__)
        before[token] = ends[length - 1] if length else None
        ends[length : length + 1] = [token]
    unmoved, last = set(), ends[-1] if ends else None
    while last:
        unmoved.add(last)
        last = before[last]
    return unmoved


def _order(
    old: dict[Token, Block], our: dict[Token, Block], their: dict[Token, Block], dropped: set[Token]
) -> list[Token]:
    """Our order, with what they added or moved placed after the block that precedes it on their side."""
    moved = (old.keys() & their.keys() & our.keys()) - _unmoved(old, their)
    following: dict[Token | None, list[Token]] = defaultdict(list)
    anchor = None
    for token in their:
        if token in moved or (token not in old and token not in our):
            following[anchor].append(token)
        elif token in our:
            anchor = token
    order, waiting = [], following[None]
    for token in our:
        if token in old or token in their or token[0] != "entry":  # our own new entries come first
            order += waiting
            waiting = [] if token in moved else following[token]
        if token not in dropped and token not in moved:
            order.append(token)
    return order + waiting


def _edits(old: dict[Token, Block], new: dict[Token, Block]) -> dict[Token, Edit]:
    """Which new block stands for which removed one, among those between the same two neighbours."""
    unmoved = _unmoved(old, new)
    hunks: dict[tuple[Token | None, str], tuple[list[Token], list[Token]]] = defaultdict(lambda: ([], []))
    for side, (these, others) in enumerate(((old, new), (new, old))):
        anchor = None
        for token in these:
            if token in unmoved:
                anchor = token
            elif token not in others:
                hunks[anchor, token[0]][side].append(token)
    edits = {}
    for removed, added in hunks.values():
        if len(removed) * len(added) <= _MAX_PAIRS:
            scored = [(overlap(gone[1], come[1]), gone, come) for gone in removed for come in added]
            for score, gone, come in sorted(scored, reverse=True):
                if score >= 0.5 and gone in removed and come in added:
                    edits[gone] = Edit(come, alike=True)
                    removed.remove(gone)
                    added.remove(come)
        edits |= {gone: Edit(come, alike=False) for gone, come in zip(removed, added, strict=False)}
    return edits


def _clashes(
    old: dict[Token, Block], our: dict[Token, Block], their: dict[Token, Block]
) -> tuple[tuple[Clash, ...], set[Token]]:
    """The clashes, and our blocks that would give way in them."""
    contested = [token for token in old if token not in our and token not in their]
    our_edits, their_edits = (_edits(old, our), _edits(old, their)) if contested else ({}, {})
    clashes, losers = [], set()
    for token in contested:
        mine, other = our_edits.get(token), their_edits.get(token)
        mine = None if mine and mine.new in their else mine
        other = None if other and other.new in our else other
        if (mine and other) or any(edit and edit.alike for edit in (mine, other)):
            texts = our[mine.new].text if mine else None, their[other.new].text if other else None
            clashes.append(Clash(old[token].text, *texts))
        if mine and other:
            losers.add(mine.new)
    return tuple(clashes), losers
