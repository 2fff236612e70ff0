"""Carrying out changes on a draft, within the budgets and without saying anything twice."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import get_args

from sidecar.consolidation.changes import Change, Target
from sidecar.consolidation.evidence import bare
from sidecar.errors import Invalid, SidecarError
from sidecar.history.provenance import Fact
from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, require_room, size
from sidecar.memory.changes import note_entry
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import remove, substitute
from sidecar.memory.notes import (
    MAX_DESCRIPTION,
    NoteType,
    opening,
    parse_note,
    rewrite,
    slug,
    with_lines,
)
from sidecar.memory.text import is_same, one_line

_MAX_NOTE = 20_000


class Plan:
    """The changes that go into one commit. With a `reason`, that commit is a proposal."""

    def __init__(self, target: Target, reason: str = "") -> None:
        self.draft = Draft(target.read)
        self.reason = reason
        self.evidence: dict[str, str] = {}  # entry: quote
        self.facts: dict[str, Fact] = {}  # by text
        self.refused: list[str] = []
        self.moved: list[tuple[str, str]] = []  # entries that had to make room, each with its note
        self.confirmed: list[tuple[str, str, Change]] = []  # what was said again: path, text, and where
        self._target = target

    def take(self, change: Change) -> None:
        """A change that cannot be made leaves the draft as it was."""
        item, before = change.item, (self.draft.copy(), dict(self.facts))
        try:
            if item.op == "note":
                self._put_note(change)
            elif item.op == "rename":
                self._rename(change)
            elif item.op == "retire":
                self._retire(change)
            elif item.op == "move" and change.old:
                self._target.note_path(layout.scope_of(change.path), item.name)  # raises if there can be none
                self._target.overflow.move(self.draft, change.path, change.old, item.name, item.description)
            elif change.old and layout.kind_of(change.path) == "note":
                self._edit_line(change, change.old)
            elif change.old or not self._is_known(change, change.new):
                self._put_entry(change)
        except SidecarError as error:
            self.draft, self.facts = before
            self.refused.append(item.dropped(error))

    def _is_known(self, change: Change, text: str) -> bool:
        if layout.kind_of(change.path) == "daily":
            return bool(self.draft.duplicate(change.path, text))
        scope, target = layout.scope_of(change.path), self._target
        lists = [
            path
            for path in target.files.values()
            if layout.kind_of(path) == "list" and layout.scope_of(path) in (scope, layout.GLOBAL)
        ]
        entries = (
            (path, entry) for path in filter(target.is_usable, lists) for entry in self.draft.entries(path)
        )
        for path, saved in chain(entries, self._note_lines(scope, text)):
            if is_same(saved.text, text):
                self.confirmed.append((path, saved.text, change))
                return True
        return any(is_same(line, text) for line in target.told(scope))

    def _note_lines(self, scope: str, text: str) -> Iterator[tuple[str, Block]]:
        """Of the notes that may have `text`, as they are in the draft."""
        key = bare(text)
        drafted = {
            path: parse_note(path, self.draft.text(path))
            for path in self.draft.contents
            if layout.kind_of(path) == "note"
        }
        for path, note in {**self._target.notes(scope), **drafted}.items():
            if layout.scope_of(path) == scope and key in bare(note.body):
                yield from ((path, block) for block in parse(note.body).blocks)

    def _put_entry(self, change: Change) -> None:
        draft, path, old, new = self.draft, change.path, change.old, change.new
        if old and is_same(new, old.text):
            return
        if not old:
            draft.add(path, new)
        elif not new:
            draft.remove(path, old)
        else:
            draft.replace(path, old, new)
        self._record(change, new, old.text if old else "")
        settings = self._target.settings
        if layout.kind_of(path) == "list" and size(draft.text(path)) > size(draft.original(path)):
            # A proposal's entry, once approved, is as good as the person's own.
            share = 1 if self.reason else 1 - settings.consolidation.room_for_person
            fresh = {text: fact for text, fact in self.facts.items() if not fact.removed}
            self.moved += self._target.overflow.make_room(
                draft, path, int(budget_of(path, settings.budgets) * share), fresh
            )
        require_room(path, draft.original(path), draft.text(path), settings.budgets)

    def _put_note(self, change: Change) -> None:
        """What the note has stays, and only what is new is added."""
        path, item = change.path, change.item
        existing = self.draft.text(path)
        old, body = parse_note(path, existing), item.body.strip() or ("" if existing else item.description)
        if old.body and old.body in body:
            body = body.replace(old.body, "", 1).strip()
        for block in reversed(parse(body).entries):
            if self._is_known(change, block.text):
                body = remove(body, block)
        if body.strip() and (body in old.body or self._is_known(change, body)):
            body = ""
        if not existing and not body.strip():
            return
        kind = item.type if item.type in get_args(NoteType) else old.type
        self._write_note(
            path, with_lines(old.body, body) if body.strip() else old.body, item.description, kind
        )
        self.evidence[note_entry(path, self.draft.text(path))] = item.quote
        for block in parse(body).entries:
            self._record(change, block.text)

    def _edit_line(self, change: Change, line: Block) -> None:
        note = parse_note(change.path, self.draft.text(change.path))
        document = parse(note.body + "\n")
        found = next((each for each in (*document.items, *document.blocks) if each.text == line.text), None)
        if not found:
            raise Invalid("that line has been changed already")
        if found.kind == "entry":
            body = (
                substitute(str(document), found, change.new) if change.new else remove(str(document), found)
            )
        else:
            body = document.spliced(found.span, change.new and f"{found.gap}{change.new}\n")
        if body.strip():
            self._write_note(change.path, body.strip(), change.item.description, note.type)
        else:
            self.draft.put(change.path, None)
        self._record(change, change.new, line.text)

    def _rename(self, change: Change) -> None:
        """Onto a note that exists, this merges the two."""
        path, item, target = change.path, change.item, self._target
        to = target.note_path(layout.scope_of(path), item.to)
        if to != path and target.read(to) and target.protection(to, None):
            raise Invalid(f"a person wrote in the note {item.to}")
        moving, kept = (parse_note(each, self.draft.text(each)) for each in (path, to))
        body = moving.body if to == path else with_lines(kept.body, moving.body)
        self.draft.put(path, None)
        self._write_note(
            to,
            body,
            item.description or kept.description or moving.description,
            (kept if kept.body else moving).type,
        )

    def _retire(self, change: Change) -> None:
        note = parse_note(change.path, self.draft.text(change.path))
        for text in (note.description, *(block.text for block in parse(note.body).entries)):
            self._record(change, "", text)
        self.draft.put(change.path, None)

    def _write_note(self, path: str, body: str, description: str, kind: str) -> None:
        if not 0 < len(body) <= _MAX_NOTE:
            raise Invalid(f"a note needs a body of up to {_MAX_NOTE:,} characters")
        old = parse_note(path, existing := self.draft.text(path))
        description = one_line(description or old.description or opening(body), MAX_DESCRIPTION)
        self.draft.put(
            path, rewrite(existing, {"name": old.name, "description": description, "type": kind}, body)
        )

    def _record(self, change: Change, new: str, old: str = "") -> None:
        """The nightly pass hears nothing new, so a rewording of its own keeps the entry's date."""
        item, ground = change.item, change.ground
        said = int(ground.turn.time or (old and self._target.said(change.path, old)) or time.time())
        self.evidence[new or old] = item.quote or next(iter(item.quotes), "")
        if layout.kind_of(change.path) == "daily":
            return
        if old:
            self.facts[old] = Fact(text=old, said=said, by_person=change.was_asked, removed=True)
        if new:
            topic = slug(item.topic or item.name)
            self.facts[new] = Fact(
                text=new, said=said, topic=topic, by_person=ground.by_person, sources=change.sources
            )
