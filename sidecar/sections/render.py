"""The text of each section. The same memory always gives the same bytes."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, fit
from sidecar.memory.entries import visible
from sidecar.memory.notes import Note, Use
from sidecar.memory.wrapping import inert, wrap
from sidecar.sections.texts import TEXTS
from sidecar.settings.schema import Budgets

Read = Callable[[str], str]

TAGS = {layout.SOUL: "soul", layout.IDENTITY: "identity", layout.USER: "user", layout.MEMORY: "global"}
_TYPE_WEIGHTS = {"feedback": 8, "user": 7, "project": 6, "reference": 4}
_HALF_LIFE_SECONDS = 90 * 86400
_SHORTEST_ROW = 16


class NotesIndex(NamedTuple):
    text: str
    listed: frozenset[str]  # paths
    left_out: int


def persona(read: Read, budgets: Budgets) -> str:
    return _section(TEXTS["persona"], [layout.SOUL, layout.IDENTITY], read, budgets)


def memory(read: Read, project: str | None, budgets: Budgets) -> str:
    paths = [layout.USER, layout.MEMORY, *([layout.list_path(project)] if project else [])]
    return _section(TEXTS["memory"], paths, read, budgets)


def scope(workspace: str | None, *, reminder: bool) -> str:
    where = TEXTS["scope_project"].format(workspace=quoted(workspace)) if workspace else TEXTS["scope_none"]
    return wrap("scope", f"{where}\n{TEXTS['reminder']}" if reminder else where)


def quoted(text: str) -> str:
    return json.dumps(visible(text), ensure_ascii=False)


@lru_cache(maxsize=256)
def file_block(path: str, text: str, budget: int) -> str:
    """One memory file in its wrapper, or nothing if the file says nothing."""
    shown, left_out = fit(text, budget)
    if left_out:
        tool = "memory_read" if layout.kind_of(path) == "persona" else "memory_read or memory_search"
        shown = f"{shown}\n{TEXTS['left_out'].format(count=left_out, tool=tool)}".lstrip("\n")
    return shown and wrap(TAGS.get(path, "project"), visible(shown), f'file="{layout.file_name(path)}"')


def note_row(note: Note) -> str:
    where = "user" if note.path.startswith(layout.GLOBAL) else "project"
    labels = f"{where} scope, {note.type}" + (", pinned" if note.pinned else "")
    return inert(f"- {note.name} ({labels}): {note.description}")


def notes_index(notes: Sequence[Note], uses: Mapping[str, Use], budget: int) -> NotesIndex:
    """As many rows as fit in `budget` bytes. Rank decides which; they are shown by name, which is steady."""
    chosen = _choose(sorted(notes, key=lambda note: _rank(note, uses[note.path])), budget)
    rows = [
        note_row(note) for note in sorted(chosen, key=lambda note: (not note.pinned, note.name, note.path))
    ]
    left_out = len(notes) - len(chosen)
    text = _index_text(rows, left_out) if notes else ""
    return NotesIndex(
        text if len(text.encode()) <= budget else "", frozenset(note.path for note in chosen), left_out
    )


def _rank(note: Note, use: Use) -> tuple[bool, float, str]:
    """Worth halves every 90 days. That shrinks all notes alike, so the order needs no clock."""
    worth = _TYPE_WEIGHTS[note.type] * (1 + 0.15 * min(use.reads, 20))
    return not note.pinned, -math.log2(worth) - use.latest / _HALF_LIFE_SECONDS, note.path


def _choose(ranked: Sequence[Note], budget: int) -> list[Note]:
    for left_out in (0, len(ranked)):  # the line that counts them takes room only if there are any
        chosen, room = [], budget - len(_index_text([], left_out).encode())
        for note in ranked:
            if room < _SHORTEST_ROW:
                break
            if len(note.description) < room and (size := len(note_row(note).encode()) + 1) <= room:
                chosen.append(note)
                room -= size
        if len(chosen) == len(ranked):
            break
    return chosen


def _index_text(rows: Sequence[str], left_out: int) -> str:
    more = [TEXTS["left_out"].format(count=left_out, tool="memory_search")] if left_out else []
    return wrap("notes", "\n".join([TEXTS["notes"], *rows, *more]))


def _section(intro: str, paths: Sequence[str], read: Read, budgets: Budgets) -> str:
    blocks = [block for path in paths if (block := file_block(path, read(path), budget_of(path, budgets)))]
    return "\n\n".join([intro, *blocks]) if blocks else ""
