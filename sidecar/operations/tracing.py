"""Where an entry came from, and who has been given it."""

from collections.abc import Sequence

from sidecar.errors import Invalid
from sidecar.history.journal import EntryEvent
from sidecar.memory import layout
from sidecar.memory.changes import describe
from sidecar.memory.entries import require_one
from sidecar.memory.text import normalise, one_line
from sidecar.operations import Result, operation
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at, resolve_place
from sidecar.sections.pins import sessions_given


@operation
def why(
    parts: Parts, *, text: str, workspace: str | None = None, path: str | None = None, cwd: str | None = None
) -> Result:
    """Where the entry or note that contains `text` came from, and which sessions have been given it."""
    project = project_at(parts, workspace)
    if path:
        return trace(parts, text, [resolve_place(parts, path, cwd)])
    return trace(parts, text, [layout.GLOBAL, project] if project else [])


def trace(parts: Parts, text: str, under: Sequence[str]) -> Result:
    event = last = _last_event(parts, text, under)
    if not last.added or last.origin == "revert":
        event = parts.history.journal.source(last.path, last.text) or last
    provenance = parts.history.journal.record(event.commit).provenance
    # The index shows a note's name and description with its labels in between.
    shown = event.text.split(": ", 1) if layout.kind_of(event.path) == "note" else [event.text]
    return {
        "text": event.text,
        "path": event.path,
        "commit": event.commit,
        "time": iso(event.time),
        "origin": event.origin,
        "session_id": provenance.session_id,
        "quote": provenance.evidence.get(one_line(event.text)),
        "replaced": event.replaces,
        "removed_by": None if last.added else last.commit,
        "restored_by": last.commit if last.added and last != event else None,
        "seen_by": sessions_given(parts.home.pins, event.path, *shown),
    }


def tell_why(found: Result) -> str:
    lines = {
        "Entry": found["text"],
        "File": found["path"],
        "Commit": f"{found['commit'][:8]}, {found['time']}, origin {found['origin']}",
        "Session": found["session_id"],
        "Quote": found["quote"],
        "Replaced": found["replaced"],
        "Removed by": (found["removed_by"] or "")[:8],
        "Restored by": (found["restored_by"] or "")[:8],
        "Given to": f"{len(found['seen_by'])} session(s)",
    }
    return "\n".join(f"{label}: {one_line(value, 400)}" for label, value in lines.items() if value)


def _last_event(parts: Parts, text: str, under: Sequence[str]) -> EntryEvent:
    """The change that brought an entry or, if no present one matches, the one that took it away."""
    journal, key = parts.history.journal, normalise(text).removeprefix("- ")
    if not key:
        raise Invalid("Give some words of the entry as `text`.")
    latest: dict[tuple[str, str], EntryEvent] = {}
    for event in journal.events("instr(key, ?)", key):
        if not under or any(f"{event.path}/".startswith(f"{each}/") for each in under):
            latest.setdefault((event.path, event.text), event)
    present = (
        [event for event in latest.values() if event.added]
        or list(latest.values())[:1]
        or _in_notes(parts, key, under)
    )
    exact = [event for event in present if normalise(event.text) == key]
    found = [event for event in exact if event.text == text] or exact or present
    require_one([f"{event.text} ({event.path})" for event in found], text, "memory or its history")
    return found[0]


def _in_notes(parts: Parts, key: str, under: Sequence[str]) -> list[EntryEvent]:
    """The history knows a note by its name and description, but a person may quote its body."""
    history, events = parts.history, []
    for scope in {layout.scope_of(f"{each}/") for each in under} or history.repository.scopes:
        for note in parts.shelf.notes(scope).values():
            if key in normalise(note.body):
                record = history.journal.record(history.journal.commits([note.path], limit=1)[0])
                text = describe(note.path, None, history.repository.read(note.path)).entries[0].text
                events.append(
                    EntryEvent(record.id, record.time, record.provenance.origin, note.path, True, text, None)
                )
    return events
