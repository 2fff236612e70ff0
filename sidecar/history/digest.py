"""What the agent, reviews and the nightly pass changed lately, and the person has yet to keep or undo."""

import hashlib
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sidecar.errors import Conflict
from sidecar.history.journal import FileEvent
from sidecar.history.provenance import MACHINE_ORIGINS, Provenance
from sidecar.history.undo import revert
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.changes import note_entry
from sidecar.memory.document import parse
from sidecar.memory.draft import Draft
from sidecar.state import State

_WINDOW_SECONDS = 30 * 86400  # an older change is left to the history
_KEPT = "digest:kept"  # line id: when it was kept


class Line(NamedTuple):
    commit: str
    time: int
    origin: str
    path: str
    before: str | None  # None for an addition
    after: str | None  # None for a removal

    @property
    def id(self) -> str:
        """Without the commit's id, which a purge changes."""
        return hashlib.sha256(ascii(self[1:]).encode()).hexdigest()[:16]


class Digest:
    def __init__(self, history: History, state: State) -> None:
        self._history = history
        self._state = state
        self._by_file: dict[str, tuple[list[FileEvent], dict[str, Line]]] = {}

    def lines(self, under: Sequence[str] = ()) -> dict[str, Line]:
        """By id, newest first, and only those that are still in effect. Daily logs are left out."""
        kept = self._state.mark(_KEPT, {})
        found = [(id, line) for id, line in self._in_effect(under).items() if id not in kept]
        return dict(sorted(found, key=lambda each: -each[1].time))

    def keep(self, ids: Collection[str], *, kept: bool) -> None:
        """Take lines off the digest, or put them back. Memory does not change."""
        now = time.time()
        with self._history.writing():
            marks = {
                id: when
                for id, when in self._state.mark(_KEPT, {}).items()
                if when > now - _WINDOW_SECONDS and id not in ids
            }
            self._state.set_mark(_KEPT, marks | dict.fromkeys(ids if kept else (), now))

    def undo(self, id: str) -> str | None:
        """Take back one line, and leave the rest of its commit. What goes is held back."""
        history = self._history
        with history.writing(self._line(id).path) as repository:
            line = self._line(id)  # an edit of its file may have been taken in just now
            record = history.journal.record(line.commit)
            if record.paths == [line.path] and {*record.added, *record.removed} <= {line.before, line.after}:
                return revert(history, line.commit)
            provenance = Provenance("revert", reason=f"undo part of {line.commit[:8]}", holds=True)
            if layout.kind_of(line.path) == "note":
                return history.commit(
                    {line.path: history.journal.changed_by(line.commit)[line.path][0]}, provenance
                )
            draft = Draft(repository.text)
            entry = next(
                (each for each in reversed(draft.entries(line.path)) if each.text == line.after), None
            )
            if entry and line.before:
                draft.replace(line.path, entry, line.before)
            elif entry:
                draft.remove(line.path, entry)
            elif line.before:
                draft.add(line.path, line.before)
            return history.commit(draft.contents, provenance)

    def _line(self, id: str) -> Line:
        if line := self._in_effect().get(id):
            return line
        raise Conflict("Nothing was undone: that has been changed or undone meanwhile.")

    def _in_effect(self, under: Sequence[str] = ()) -> dict[str, Line]:
        since, found = time.time() - _WINDOW_SECONDS, dict[str, Line]()
        for path, changed in self._history.journal.changed.copy().items():
            if changed >= since and layout.is_under(path, under) and layout.kind_of(path) == "list":
                found |= self._cached_entries(path, since)
        found |= {line.id: line for line in self._notes(since) if layout.is_under(line.path, under)}
        return {
            id: line for id, line in found.items() if line.time >= since and line.origin in MACHINE_ORIGINS
        }

    def _cached_entries(self, path: str, since: float) -> dict[str, Line]:
        """A file's lines are worked out again only once it has another last commit."""
        last = self._history.journal.file_events("path = ?", path, limit=1)
        cached = self._by_file.get(path)
        if not cached or cached[0] != last:
            cached = self._by_file[path] = last, {line.id: line for line in self._entries(path, since)}
        return cached[1]

    def _entries(self, path: str, since: float) -> Iterator[Line]:
        journal = self._history.journal
        present = {entry.text for entry in parse(journal.good_text(path)).entries}
        events = journal.events("path = ? AND time >= ? AND origin != 'revert'", path, since)
        replaced = {(event.commit, event.replaces) for event in events}
        for event in {event.text: event for event in reversed(events)}.values():  # the last of each entry
            if event.added and event.text in present:
                yield Line(*event[:4], event.replaces, event.text)
            elif not event.added and event.text not in present and (event.commit, event.text) not in replaced:
                yield Line(*event[:4], event.text, None)

    def _notes(self, since: float) -> Iterator[Line]:
        journal, repository = self._history.journal, self._history.repository
        events = journal.file_events("instr(path, '/notes/') AND time >= ? AND origin != 'revert'", since)
        for event in {event.path: event for event in reversed(events)}.values():
            if event.origin in MACHINE_ORIGINS and event.blob == repository.blob_of(event.path):
                text = note_entry(event.path, journal.last_text(event.path))
                yield Line(*event[:4], *((None, text) if event.blob else (text, None)))
