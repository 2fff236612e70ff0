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
    """What is accepted reaches the prompt. A file that a person overfilled can still shrink."""
    budget = budget_of(path, budgets)
    if layout.kind_of(path) == "daily":
        if (added := size(after) - size(before)) > budgets.daily:
            raise OverBudget(
                f"One write may add {budgets.daily:,} characters to a daily log, and this is {added:,}. "
                "Shorten it, or save it as a note."
            )
    elif size(after) > budget and (size(after) > size(before) or _hides_new(before, after, budget)):
        raise OverBudget(
            f"{layout.file_name(path)} is full ({size(before):,} of {budget:,} characters, and this "
            f"would make {size(after):,}). Replace or remove an entry, or save this as a note."
        )


def readable(text: str) -> list[Block]:
    """The blocks that a model is shown. Markers and HTML comments are for the file's editor."""
    blocks = parse(plain(without_conflict_markers(text))).blocks
    return [block for block in blocks if block.raw.strip() != HEADING and not _COMMENT.fullmatch(block.raw)]


def fit(text: str, budget: int) -> tuple[str, int]:
    """The whole blocks of `text` that fit, and how many do not."""
    kept, left_out = _divide(text, budget)
    return "".join(block.gap[-1:] + block.raw for block in kept).strip("\n"), len(left_out)


def _divide(text: str, budget: int) -> tuple[list[Block], list[Block]]:
    kept, left_out, room = [], [], budget + 1  # the last line end is not shown
    for block in readable(text):
        if (length := len(block.gap[-1:] + block.raw)) <= room:
            kept.append(block)
            room -= length
        else:
            left_out.append(block)
    return kept, left_out


def _hides_new(before: str, after: str, budget: int) -> bool:
    known = {block.key for block in readable(before)}
    return any(block.key not in known for block in _divide(after, budget)[1])
