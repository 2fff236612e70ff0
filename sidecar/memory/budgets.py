"""Each file's budget. A budget counts code points, whichever way the file was saved."""

from sidecar.errors import OverBudget
from sidecar.memory import layout
from sidecar.memory.text import plain
from sidecar.settings.schema import Budgets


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
    """A write that does not grow a file is always accepted, even if a person has overfilled that file."""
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
