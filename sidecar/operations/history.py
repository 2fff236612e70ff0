"""Looking back, and undoing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from sidecar.errors import Forbidden, Invalid, NotFound
from sidecar.history import undo
from sidecar.history.bindings import Caller
from sidecar.history.journal import EntryEvent, Record, unified_diff
from sidecar.history.provenance import Origin
from sidecar.memory import layout
from sidecar.memory.changes import describe
from sidecar.memory.document import normalise
from sidecar.memory.entries import one_line, require_one
from sidecar.memory.wrapping import wrap
from sidecar.operations import Result, operation, tool
from sidecar.operations.moments import iso, parse_moment
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at, readable_scopes, require_writer, resolve_place
from sidecar.sections.pins import sessions_given
from sidecar.sections.texts import TEXTS


@operation
def log(
    parts: Parts,
    *,
    path: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1_000_000)] = 20,
    origin: Origin | None = None,
    session_id: str | None = None,
    before: str | None = None,
    cwd: str | None = None,
) -> Result:
    """Changes, newest first, to a file, a project or everything. `before` is a commit, for the next page."""
    journal, under = parts.history.journal, [resolve_place(parts, path, cwd)] if path else []
    before = before and parts.history.repository.resolve(before)
    ids = journal.commits(under, origin=origin, session_id=session_id, before=before, limit=limit)
    return {"commits": [describe_commit(journal.record(id)) for id in ids]}


@operation
def show(parts: Parts, *, commit: str) -> Result:
    """One change, with its diff and its evidence."""
    return describe_in_full(parts, parts.history.journal.record(parts.history.repository.resolve(commit)))


@operation
def diff(
    parts: Parts, *, old: str = "HEAD~1", new: str = "HEAD", path: str | None = None, cwd: str | None = None
) -> Result:
    """What differs between two points. Each is a commit or a date."""
    under = resolve_place(parts, path, cwd) if path else None
    first, last = _point(parts, old), _point(parts, new)
    versions = parts.history.journal.versions(first, last)
    wanted = {
        each: pair for each, pair in versions.items() if not under or f"{each}/".startswith(f"{under}/")
    }
    return {"old": first, "new": last, "diff": unified_diff(wanted)}


@operation
def revert(parts: Parts, *, commit: str | None = None, session_id: str | None = None) -> Result:
    """Undo one commit, or all that one session taught, and keep everything else."""
    kept: list[str] = []
    if commit and not session_id:
        new = undo.revert(parts.history, parts.history.repository.resolve(commit))
    elif session_id and not commit:
        with parts.history.lock:
            new, kept = undo.revert_session(parts.history, session_id)
    else:
        raise Invalid("Give either a commit or a session.")
    return _undone(parts, new) | {"kept": kept}


@operation
def restore(parts: Parts, *, to: str, path: str | None = None, cwd: str | None = None) -> Result:
    """Put a file, a project or everything back as it was at a commit or a date, as a new commit."""
    under = [resolve_place(parts, path, cwd)] if path else []
    return _undone(parts, undo.restore(parts.history, _point(parts, to), under))


@operation
def why(parts: Parts, *, text: str, workspace: str | None = None, path: str | None = None) -> Result:
    """Where the entry or note that contains `text` came from, and which sessions have been given it."""
    project = project_at(parts, workspace)
    return trace(
        parts, text, [resolve_place(parts, path)] if path else [layout.GLOBAL, project] if project else []
    )


@tool
def memory_history(
    parts: Parts,
    caller: Caller,
    *,
    action: Literal["log", "why", "undo"] = "log",
    text: str | None = None,
    commit: str | None = None,
) -> str:
    scopes = readable_scopes(parts, caller)
    if action == "undo":
        require_writer(parts, caller)
        if not commit:
            raise Invalid('`undo` needs a `commit`. The actions "log" and "why" give one.')
        return undo_within(parts, caller, commit, scopes)
    answer = tell_why(trace(parts, text or "", scopes)) if action == "why" else tell_log(parts, scopes)
    return wrap("record", answer, TEXTS["record_label"])


def describe_commit(record: Record) -> Result:
    return {
        "id": record.id,
        "time": iso(record.time),
        "origin": record.provenance.origin,
        "session_id": record.provenance.session_id,
        "subject": record.subject,
        "paths": record.paths,
        "added": record.added,
        "removed": record.removed,
    }


def describe_in_full(parts: Parts, record: Record) -> Result:
    provenance, history = record.provenance, parts.history
    return describe_commit(record) | {
        "reason": provenance.reason,
        "reverts": list(provenance.reverts),
        "evidence": dict(provenance.evidence),
        "tokens": provenance.tokens,
        "diff": unified_diff(history.journal.versions(history.repository.parent(record.id), record.id)),
    }


def trace(parts: Parts, text: str, under: Sequence[str]) -> Result:
    event = last = _last_event(parts, text, under)
    if not last.added or last.origin == "revert":
        event = parts.history.journal.source(last.path, normalise(last.text)) or last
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


def tell_log(parts: Parts, scopes: Sequence[str]) -> str:
    """A commit can span projects, so only what it did in these scopes is told."""
    journal, lines = parts.history.journal, []
    for id in journal.commits(scopes, limit=15):
        record = journal.record(id)
        paths = [path for path in record.paths if layout.scope_of(path) in scopes]
        lines.append(
            f"{id[:8]} {iso(record.time)} {record.provenance.origin}: {one_line(', '.join(paths), 120)}"
        )
        events = [event for event in journal.events("id = ?", id, limit=200) if event.path in paths]
        lines += [f"  {'+' if event.added else '-'} {one_line(event.text, 160)}" for event in events[:4]]
    return "\n".join(lines) or "Nothing has changed yet."


def undo_within(parts: Parts, caller: Caller, commit: str, scopes: Sequence[str]) -> str:
    id = parts.history.repository.resolve(commit)
    if any(layout.scope_of(path) not in scopes for path in parts.history.journal.record(id).paths):
        raise Forbidden(
            f"{id[:8]} changed another project's memory. The user can undo it with `dsh-sidecar revert`."
        )
    record = parts.history.journal.record(undo.revert(parts.history, id, caller.id))
    return f"Undid {id[:8]} with commit {record.id[:8]}: {record.subject}"


def _undone(parts: Parts, commit: str | None) -> Result:
    record = parts.history.journal.record(commit) if commit else None
    return {
        "commit": commit,
        "added": record.added if record else [],
        "removed": record.removed if record else [],
    }


def _point(parts: Parts, typed: str) -> str:
    """A commit, or the last one at or before a time. A day counts to its end."""
    if not re.fullmatch(r"\d{1,4}d", typed):  # 365d is also how an id can start
        with suppress(NotFound):
            return parts.history.repository.resolve(typed)
    try:
        until = parse_moment(typed, end=True)
    except Invalid as error:
        raise Invalid(f"There is no such commit, and {error}") from None
    if commits := parts.history.journal.commits(until=until, limit=1):
        return commits[0]
    raise NotFound(f"The history starts after {iso(until)}.")


def _last_event(parts: Parts, text: str, under: Sequence[str]) -> EntryEvent:
    """The change that brought an entry or, if no present one matches, the one that took it away."""
    journal, key = parts.history.journal, normalise(text).removeprefix("- ")
    if not key:
        raise Invalid("Give some words of the entry as `text`.")
    latest: dict[tuple[str, str], EntryEvent] = {}
    for event in journal.events("instr(key, ?)", key):
        if not under or any(f"{event.path}/".startswith(f"{each}/") for each in under):
            latest.setdefault((event.path, normalise(event.text)), event)
    present = (
        [event for event in latest.values() if event.added]
        or list(latest.values())[:1]
        or _in_notes(parts, key, under)
    )
    found = [event for event in present if normalise(event.text) == key] or present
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
