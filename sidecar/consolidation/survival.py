"""The nightly pass has no conversation to go by, so what it takes out must be accounted for by the memory itself."""

from collections.abc import Mapping

from sidecar.consolidation.changes import Change
from sidecar.memory import layout
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import matching
from sidecar.memory.likeness import overlap, states
from sidecar.memory.text import is_same

# Below this overlap, the model's word that a newer entry contradicts an older one is put to the person.
_SAME_SUBJECT = 0.5
_LOST = "Nothing that stays says the same, and no newer entry was named as contradicting it."


def unjustified_removal(
    ages: Mapping[tuple[str, Block], tuple[int, int]], change: Change, draft: Draft
) -> str:
    """An entry may go if its very text stays, or if the model names an entry that stays and takes its place.

    `ages` orders the entries from before the pass, each with its path: the greater is the newer.
    """
    if not (old := change.old):
        return ""
    staying = [block for path in {path for path, _ in ages} for block in draft.entries(path)]
    notes = (parse(draft.text(path)) for path in draft.contents if layout.kind_of(path) == "note")
    texts = [block.text for block in (*staying, *(each for note in notes for each in note.blocks))]
    if any(is_same(text, old.text) for text in texts):
        return ""
    words = change.new or change.item.kept
    if not words.strip():
        return _LOST
    age = ages.get((change.path, old), max(ages.values()))
    newer = [block for (_, block), other in ages.items() if other > age]
    if any(overlap(old.text, block.text) >= _SAME_SUBJECT for block in newer if matching([block], words)):
        return ""
    # An older entry, or a new wording, must lack nothing: "uses npm" is much like "uses pnpm".
    return "" if any(states(block.text, old.text) for block in staying if matching([block], words)) else _LOST
