"""The notes at the head, each parsed once, with when it was last changed and read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sidecar.history.writer import History
from sidecar.memory.layout import GLOBAL, as_text, note_path
from sidecar.memory.notes import Note, Use, parse_note, slug
from sidecar.settings import ConfigFile
from sidecar.state import State

_UNREAD = (0, 0.0)


class _Parsed(NamedTuple):
    files: Mapping[str, str]  # the blobs that it was made from
    notes: Mapping[str, Note]
    renamed: Mapping[str, Note]  # those with a name that does not spell their path


class Shelf:
    def __init__(self, history: History, config: ConfigFile, state: State) -> None:
        self._history = history
        self._config = config
        self._state = state
        self._parsed: dict[str, _Parsed] = {}  # by scope
        self._reads = {path: (count, last) for path, count, last in state.rows("SELECT * FROM note_reads")}

    def scopes(self, project: str | None) -> list[str]:
        """Whose notes a session in `project` sees, the nearer first."""
        return [*filter(None, [project]), *([GLOBAL] if self._config.current.notes.user_scope else [])]

    def notes(self, scope: str) -> Mapping[str, Note]:
        """By path."""
        return self._current(scope).notes

    def find(self, scope: str, name: str) -> Note | None:
        """A note by its file's name or, failing that, by the name in its front matter."""
        parsed = self._current(scope)
        return parsed.notes.get(note_path(scope, name)) or min(
            (note for note in parsed.renamed.values() if name and name in (note.name, slug(note.alias))),
            key=lambda note: (note.name != name, note.path),
            default=None,
        )

    def use(self, note: Note) -> Use:
        changed = self._history.journal.changed.get(note.path, 0)
        return Use(min(note.updated or changed, changed), *self._reads.get(note.path, _UNREAD))

    def hidden(self, note: Note, now: float) -> str:
        """Why the index leaves a note out whatever its budget, if it does."""
        days = self._config.current.notes.stale_after_days
        stale = days and not note.pinned and self.use(note).latest < now - days * 86400
        return note.hidden(now) or ("stale" if stale else "")

    def mark_read(self, path: str, now: float, times: int = 1) -> None:
        self._reads[path] = (self._reads.get(path, _UNREAD)[0] + times, now)
        self._state.rows("REPLACE INTO note_reads VALUES (?, ?, ?)", path, *self._reads[path])

    def _current(self, scope: str) -> _Parsed:
        files, known = self._history.repository.files(scope), self._parsed.get(scope, _Parsed({}, {}, {}))
        if known.files is files:
            return known
        notes, renamed = dict(known.notes), dict(known.renamed)  # another thread may be reading those
        for path in sorted({path for path, _ in files.items() ^ known.files.items()}):
            notes.pop(path, None)
            renamed.pop(path, None)
            if path in files and path.startswith(f"{scope}/notes/"):
                notes[path] = note = self._parse(path, files[path])
                if path != note_path(scope, note.name) or note.alias not in ("", note.name):
                    renamed[path] = note
        self._parsed[scope] = parsed = _Parsed(files, notes, renamed)
        return parsed

    def _parse(self, path: str, blob: str) -> Note:
        """A note's own `updated` tells its age on arrival. It knows nothing of a later edit by hand."""
        journal, text = self._history.journal, as_text(self._history.repository.data(blob) or b"")
        note = parse_note(path, journal.last_text(path) if text is None else text)
        return replace(note, updated=None) if note.updated and len(journal.blobs(path)) > 1 else note
