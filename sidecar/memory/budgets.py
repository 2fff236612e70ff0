"""How much of a file reaches the prompt. A budget counts code points, whichever way the file was saved."""

import re

from sidecar.errors import OverBudget
from sidecar.memory import layout
from sidecar.memory.document import Block, parse, plain, without_conflict_markers
from sidecar.memory.entries import HEADING
from sidecar.settings.schema import Budgets

_COMMENT = re.compile(r"\s*<!--(?>.*?-->)\s*", re.DOTALL)


def budget_of(path: str, budgets: Budgets) -> int:
    return {
        layout.IDENTITY: budgets.identity,
        layout.SOUL: budgets.soul,
        layout.USER: budgets.user,
        layout.MEMORY: budgets.memory,
    }.get(path, budgets.project)


def size(text: str) -> int:
    return len(plain(text))


def require_room(path: str, before: str, after: str, budgets: Budgets) -> None:
    """A file that a person overfilled can still shrink."""
    budget = budget_of(path, budgets)
    if layout.kind_of(path) == "daily":
        if (added := size(after) - size(before)) > budgets.daily:
            raise OverBudget(
                f"One write may add {budgets.daily:,} characters to a daily log, and this is {added:,}. "
                "Shorten it, or save it as a note."
            )
    elif size(after) > max(budget, size(before)):
        raise OverBudget(
            f"{layout.file_name(path)} is full ({size(before):,} of {budget:,} characters, and this "
            f"would make {size(after):,}). Replace or remove an entry, or save this as a note."
        )


def readable(text: str) -> list[Block]:
    """The blocks that a model is shown. Markers and HTML comments are for the file's editor."""
    blocks = parse(plain(without_conflict_markers(text))).blocks
    return [block for block in blocks if block.text != HEADING and not _COMMENT.fullmatch(block.raw)]


def fit(text: str, budget: int) -> tuple[str, int]:
    """The whole blocks of `text` that fit, and how many do not."""
    blocks = readable(text)
    kept, room = [], budget + 1  # the last line end is not shown
    for block in blocks:
        shown = block.gap[-1:] + block.raw
        if len(shown) <= room:
            kept.append(shown)
            room -= len(shown)
    return "".join(kept).strip("\n"), len(blocks) - len(kept)
