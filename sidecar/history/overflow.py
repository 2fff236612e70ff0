"""Making room in a full file: the least useful of the entries that no person wrote move to topic notes."""

import time
from collections import Counter
from collections.abc import Mapping
from itertools import count

from sidecar.history.note_store import NoteStore
from sidecar.history.provenance import Fact
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.budgets import size
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import append
from sidecar.memory.notes import (
    MAX_DESCRIPTION,
    MAX_NAME,
    note_name,
    opening,
    overflow_type,
    parse_note,
    rewrite,
    slug,
    with_lines,
)
from sidecar.memory.text import is_same, one_line

# An entry counts as this much newer for being the person's own words, and for each time it was said again.
_BONUS_SECONDS = 30 * 86400
_DEFAULT_TOPICS = {layout.USER: "more-about-the-user", layout.MEMORY: "more-facts"}
_PROJECT_TOPIC = "more-project-facts"


class Overflow:
    def __init__(self, history: History, notes: NoteStore) -> None:
        self._history = history
        self._notes = notes

    def make_room(
        self, draft: Draft, path: str, limit: int, fresh: Mapping[str, Fact]
    ) -> list[tuple[str, str]]:
        """Move entries until the file is within `limit`. Returns each, with its note.

        `fresh` are the draft's own new entries. If moving all would not be enough, only those move.
        """
        has_notes = layout.scope_of(path) != layout.GLOBAL or self._notes.scopes(None)
        if size(draft.text(path)) <= limit or not has_notes:
            return []
        journal, entries = self._history.journal, draft.entries(path)
        counts = Counter(entry.text for entry in entries)
        movable = [
            entry
            for entry in entries
            if counts[entry.text] == 1
            and draft.is_managed(path, entry)
            and (entry.text in fresh or journal.machine_wrote(path, entry.text))
        ]
        if size(draft.text(path)) - sum(size(entry.raw) for entry in movable) > limit:
            movable = [entry for entry in movable if entry.text in fresh]
        moved = []
        for entry in sorted(movable, key=lambda entry: self._usefulness(path, entry.text, fresh)):
            if size(draft.text(path)) > limit:
                known = fresh.get(entry.text) or journal.facts.get(path, entry.text)
                moved.append((entry.text, self.move(draft, path, entry, known.topic if known else "")))
        return moved

    def move(self, draft: Draft, path: str, entry: Block, topic: str, description: str = "") -> str:
        """Returns the note's path."""
        name = slug(topic) or _DEFAULT_TOPICS.get(path, _PROJECT_TOPIC)
        target = self._writable_note(layout.scope_of(path), name)
        text = draft.text(target)
        note = parse_note(target, text)
        description = one_line(description or note.description or opening(entry.text), MAX_DESCRIPTION)
        fields = {
            "name": note.name,
            "description": description,
            "type": note.type if text else overflow_type(path),
        }
        has_it = any(is_same(item.text, entry.text) for item in parse(note.body).items)
        draft.put(
            target,
            rewrite(text, fields, note.body if has_it else with_lines(note.body, append("", entry.text))),
        )
        draft.remove(path, entry)
        return target

    def _writable_note(self, scope: str, name: str) -> str:
        """A note that a person wrote, hid or deleted is left alone, and one beside it is used."""
        deleted = {hold.path for hold in self._history.holds.within(scope, by_person=True)}
        for number in count(1):
            candidate = note_name(name[: MAX_NAME - 4] + f"-{number}" * (number > 1))
            note = self._notes.find(scope, candidate)
            path = note.path if note else layout.note_path(scope, candidate)
            if path not in deleted and (
                not note or (self._history.journal.machine_wrote(path) and not note.hidden(time.time()))
            ):
                break
        return path

    def _usefulness(self, path: str, text: str, fresh: Mapping[str, Fact]) -> float:
        if fact := fresh.get(text):
            return fact.said + _BONUS_SECONDS * (fact.by_person + len(fact.sources[1:]))
        record = self._history.journal.facts.get(path, text)
        return self._history.journal.said(path, text) + (
            _BONUS_SECONDS * (record.by_person + record.repeats) if record else 0
        )
