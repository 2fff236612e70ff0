"""Merging a person's edit into a file that has changed since, with their choice for each clash."""

import hashlib
from collections.abc import Mapping
from typing import Literal

from sidecar.errors import Conflict
from sidecar.memory.document import Document, parse
from sidecar.memory.layout import as_text, file_name
from sidecar.memory.merge import Clash, merge_file
from sidecar.memory.text import one_line

Choices = Mapping[str, Literal["saved", "mine"]]  # by `clash_id`


class Clashed(Conflict):
    """In each clash, `ours` is the saved version and `theirs` the person's."""

    def __init__(self, path: str, clashes: tuple[Clash, ...]) -> None:
        super().__init__(
            f'Nothing was saved: "{one_line(clashes[0].base or path, 80)}" has been changed since you opened '
            f'{file_name(path)}, and now reads "{one_line(clashes[0].ours or "(removed)", 200)}".'
        )
        self.clashes = clashes


def clash_id(clash: Clash) -> str:
    """It comes from all three versions, so a choice does not apply to a version that the person has not seen."""
    return hashlib.sha256(ascii(tuple(clash)).encode()).hexdigest()[:16]


def merge_edit(
    path: str, opened: bytes | None, saved: bytes | None, mine: bytes, choices: Choices
) -> bytes | None:
    """Raises `Clashed` unless every clash has a choice."""
    merged = merge_file(path, opened, saved, mine)
    if not merged.clashes:
        return merged.data
    if any(clash_id(clash) not in choices for clash in merged.clashes):
        raise Clashed(path, merged.clashes)
    base, ours, theirs = (as_text(data or b"") for data in (opened, saved, mine))
    if merged.clashes == (Clash(base, ours, theirs),):  # the files clash as a whole
        return mine if choices[clash_id(merged.clashes[0])] == "mine" else saved
    # Once both sides have the chosen version, the rest merges as usual.
    old, ours, theirs = parse(base or ""), ours or "", theirs or ""
    for clash in merged.clashes:
        if choices[clash_id(clash)] == "mine":
            ours = _adopt(old, parse(ours), clash.ours, parse(theirs), clash.theirs)
        else:
            theirs = _adopt(old, parse(theirs), clash.theirs, parse(ours), clash.ours)
    return merge_file(path, opened, ours.encode(), theirs.encode()).data


def _adopt(base: Document, loser: Document, lost: str | None, winner: Document, won: str | None) -> str:
    """`loser` with the winner's version of one node. A removal needs no undoing, since an edit beats it."""
    at, source = _place(base, loser, lost), _place(base, winner, won)
    if at is None:
        return str(loser)
    node = loser.nodes[at]
    if source is None:
        return loser.spliced(loser.block(at).span, "")
    return loser.spliced(range(at, at + 1), node.gap + winner.nodes[source].raw)


def _place(base: Document, side: Document, text: str | None) -> int | None:
    """Of several nodes with this text, the one that the base does not have under the same headings."""
    old = {base.block(at).under for at, node in enumerate(base.nodes) if node.text == text}
    places = [at for at, node in enumerate(side.nodes) if node.text == text]
    return min(places, key=lambda at: side.block(at).under in old, default=None)
