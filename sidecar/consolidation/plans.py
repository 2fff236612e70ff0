"""Carrying out changes on a draft, within the budgets and without saying anything twice."""

import hashlib
from typing import get_args

from sidecar.consolidation.changes import Change, Target
from sidecar.consolidation.replies import Item
from sidecar.errors import Invalid, OverBudget, SidecarError
from sidecar.memory import layout
from sidecar.memory.budgets import require_room
from sidecar.memory.changes import note_entry
from sidecar.memory.draft import Draft
from sidecar.memory.notes import MAX_DESCRIPTION, NoteType, overflow_type, parse_note, rewrite, slug
from sidecar.memory.text import is_same, normalise, one_line

_MAX_NOTE = 20_000


class Plan:
    """The changes that go into one commit. With a `reason`, that commit is a proposal."""

    def __init__(self, target: Target, reason: str = "") -> None:
        self.draft = Draft(target.read)
        self.reason = reason
        self.evidence: dict[str, str] = {}  # entry: quote
        self.refused: list[str] = []
        self.confirmed: list[tuple[str, str, str]] = []  # entries that were said again: path, text and quote
        self.removes_unasked = False  # whether an entry goes on other words than the person's
        self._target = target

    def take(self, change: Change) -> None:
        """A change that cannot be made leaves the draft as it was."""
        before = self.draft.text(change.path)
        try:
            if change.item.op == "note":
                self._put_note(change.path, change.item)
            elif change.old or not self._is_known(change):
                self._put_entry(change, before)
        except SidecarError as error:
            self.draft.put(change.path, before)
            self.refused.append(change.item.dropped(error))

    def _is_known(self, change: Change) -> bool:
        if layout.kind_of(change.path) == "daily":
            return bool(self.draft.duplicate(change.path, change.new))
        scope, target = layout.scope_of(change.path), self._target
        seen_there = [
            path
            for path in target.files.values()
            if layout.kind_of(path) == "list" and layout.scope_of(path) in (scope, layout.GLOBAL)
        ]
        for path in filter(target.is_usable, seen_there):
            if saved := self.draft.duplicate(path, change.new):
                self.confirmed.append((path, saved.text, change.item.quote))
                return True
        return any(is_same(text, change.new) for text in target.told(scope))

    def _put_entry(self, change: Change, before: str) -> None:
        draft, path, old, new = self.draft, change.path, change.old, change.new
        if not old:
            draft.add(path, new)
        elif not new:
            draft.remove(path, old)
            self.removes_unasked |= not change.ground.by_person
        elif not is_same(new, old.text):
            draft.replace(path, old, new)
        try:
            require_room(path, draft.original(path), draft.text(path), self._target.settings.budgets)
            self.evidence[new or (old.text if old else "")] = change.item.quote
        except OverBudget:
            draft.put(path, before)
            self._overflow(change)
            if old:
                draft.remove(path, old)

    def _overflow(self, change: Change) -> None:
        """A fact that does not fit its file becomes a note."""
        scope = layout.scope_of(change.path)
        name = f"{slug(change.new)[:40]}-{hashlib.sha256(normalise(change.new).encode()).hexdigest()[:4]}"
        kind = overflow_type(change.path)
        path = self._target.note_path(scope, name)
        if not self.draft.text(path):
            self._put_note(path, Item(op="note", quote=change.item.quote, type=kind, body=change.new))

    def _put_note(self, path: str, item: Item) -> None:
        """The model has not seen a note's body, so what it does not repeat stays."""
        existing, body = self.draft.text(path), (item.body or item.description).strip()
        old = parse_note(path, existing)
        if old.body not in body:
            body = old.body if body in old.body else f"{old.body}\n\n{body}"
        if not 0 < len(body) <= _MAX_NOTE:
            raise Invalid(f"a note needs a body of up to {_MAX_NOTE:,} characters")
        description = one_line(item.description or old.description or body, MAX_DESCRIPTION)
        others = (note for note in self._target.notes(layout.scope_of(path)).values() if note.path != path)
        if any(len(note.body) <= _MAX_NOTE and is_same(note.body, body) for note in others):
            return
        kind = item.type if item.type in get_args(NoteType) else old.type
        text = rewrite(existing, {"name": old.name, "description": description, "type": kind}, body)
        self.draft.put(path, text)
        self.evidence[note_entry(path, text)] = item.quote
