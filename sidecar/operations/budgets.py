"""How much of each budget is used, as results show it."""

from sidecar.memory.budgets import budget_of, size
from sidecar.memory.excerpt import fit
from sidecar.operations import Result
from sidecar.operations.parts import Parts
from sidecar.sections.render import NotesIndex


def file_use(parts: Parts, path: str) -> Result:
    text, budget = parts.history.journal.good_text(path), budget_of(path, parts.config.current.budgets)
    return {"used": size(text), "budget": budget, "left_out": fit(text, budget)[1]}


def notes_use(parts: Parts, index: NotesIndex) -> Result:
    budget = parts.config.current.budgets.notes_bytes
    return {"used": len(index.text.encode()), "budget": budget, "left_out": index.left_out}
