"""Looking back, and undoing."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from sidecar.errors import Forbidden, Invalid, NotFound
from sidecar.history import undo
from sidecar.history.bindings import Caller
from sidecar.history.journal import Record, unified_diff
from sidecar.history.provenance import Origin
from sidecar.memory import layout
from sidecar.memory.text import one_line
from sidecar.operations import Result, operation, tool
from sidecar.operations.moments import iso, parse_moment
from sidecar.operations.parts import Parts
from sidecar.operations.places import readable_scopes, require_writer, resolve_place
from sidecar.operations.tracing import tell_why, trace
from sidecar.sections.render import as_record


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
def revert(
    parts: Parts, *, commit: str | None = None, session_id: str | None = None, hold: bool | None = None
) -> Result:
    """Undo one commit, or all that one session taught or proposed, and keep everything else.

    `hold` says whether what goes is held back. By default it is, unless an import or an undo is undone.
    """
    if session_id and not commit:
        return _revert_session(parts, session_id, hold)
    if commit and not session_id:
        new = undo.revert(parts.history, parts.history.repository.resolve(commit), hold=hold)
        return _undone(parts, new) | {"kept": [], "confirmed": [], "dropped": []}
    raise Invalid("Give either a commit or a session.")


@operation
def restore(
    parts: Parts, *, to: str, path: str | None = None, cwd: str | None = None, hold: bool = False
) -> Result:
    """Put a file, a project or everything back as it was at a commit or a date, as a new commit.

    With `hold`, what goes is not learned again.
    """
    under = [resolve_place(parts, path, cwd)] if path else []
    return _undone(parts, undo.restore(parts.history, _point(parts, to), under, hold=hold))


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
    return as_record(answer)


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


def _revert_session(parts: Parts, session_id: str, hold: bool | None) -> Result:
    with parts.history.lock:
        waiting = parts.proposals.all()
        dropped = [id for id, record in waiting.items() if record.provenance.session_id == session_id]
        session = parts.index.session(session_id)
        has_new_turns = (
            session
            and session.turn > parts.progress.cursor(session_id)
            and session.updated / 1000 > parts.progress.undone_at(session_id)
        )
        parts.progress.undo(session_id, time.time())
        try:
            new: str | None
            new, kept, confirmed = undo.revert_session(parts.history, session_id, hold=hold)
        except NotFound:
            if not dropped and not has_new_turns:
                raise
            new, kept, confirmed = None, [], []
        for id in dropped:
            parts.proposals.drop(id)
    result = _undone(parts, new) | {"kept": kept, "confirmed": confirmed, "dropped": dropped}
    return result | {"removed": [text for text in result["removed"] if text not in confirmed]}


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
