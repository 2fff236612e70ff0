"""The nightly pass has no conversation to go by, so what it takes out must be accounted for by the memory itself."""

from collections.abc import Mapping

from sidecar.consolidation.changes import Change
from sidecar.memory import layout
from sidecar.memory.document import Block
from sidecar.memory.draft import Draft
from sidecar.memory.likeness import is_restated, overlap, support

_LOST = "Nothing that stays says the same, and no newer entry contradicts it."


def doubt_loss(ages: Mapping[tuple[str, Block], tuple[int, int]], change: Change, draft: Draft) -> str:
    """An entry may go if a newer one speaks of the same thing, or if its words survive.

    `ages` orders the entries from before the pass, each with its path: the greater is the newer.
    """
    if not (old := change.old):
        return ""
    age = ages[change.path, old]
    if any(other > age and overlap(old.text, block.text) >= 0.5 for (_, block), other in ages.items()):
        return ""
    before = {block.key for _, block in ages}
    for block in (each for path in {path for path, _ in ages} for each in draft.entries(path)):
        # An older entry must have every word: "uses npm" is much like "uses pnpm".
        needed = 1 if block.key in before else 0.6
        if support(old.text, block.text) >= needed and is_restated(old.text, block.text):
            return ""
    notes = (draft.text(path) for path in draft.contents if layout.kind_of(path) == "note")
    moved = any(support(old.text, text) >= 0.9 and is_restated(old.text, text) for text in notes)
    return "" if moved else _LOST
