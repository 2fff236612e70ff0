"""What the page needs besides the operations that the command line has."""

import hashlib
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.errors import Conflict, Invalid
from sidecar.memory import layout
from sidecar.memory.document import Block, parse
from sidecar.memory.entries import HEADING
from sidecar.memory.excerpt import without_comments
from sidecar.memory.notes import NoteType, note_name
from sidecar.memory.text import one_line, plain
from sidecar.operations import Result, operation
from sidecar.operations.budgets import file_use, notes_use
from sidecar.operations.entries import forget, reword
from sidecar.operations.moments import iso
from sidecar.operations.notes import describe_note, write_note
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at

_RECENT_SESSIONS = 200


@operation
def revision(parts: Parts) -> Result:
    """A value that changes whenever the page has something new to show. Cheap enough to poll."""
    today = date.today()
    shown = (
        parts.history.repository.head,
        parts.history.projects.scopes,
        parts.proposals.ids(),
        parts.problems.all(),
        parts.index.progress(),
        parts.config.current,
        [harness.version for harness in parts.model.relay.harnesses],
        (today, parts.model.spend.by_purpose(today, today)),
        parts.progress.summaries(),
        parts.progress.cursors(),
        parts.progress.last_failure(),
        [parts.state.mark(name) for name in ("notices", "clashes", "remote", "sync")],
    )
    return {"revision": hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]}


@operation
def overview(parts: Parts, *, workspace: str | None = None) -> Result:
    """The files, notes and daily logs of a project, or of global memory, with each budget's use."""
    project = project_at(parts, workspace)
    scope = project or layout.GLOBAL
    paths = (
        [layout.list_path(project)] if project else [layout.USER, layout.MEMORY, layout.SOUL, layout.IDENTITY]
    )
    with parts.history.lock:
        index = parts.sections.notes_index(parts.shelf.scopes(project))
        notes = sorted(parts.shelf.notes(scope).values(), key=lambda note: (not note.pinned, note.name))
        logs = [path for path in parts.history.repository.files(scope) if layout.kind_of(path) == "daily"]
        return {
            "files": [outline(parts, path=path) | _condition(parts, path) for path in paths],
            "notes": [describe_note(parts, note) | {"listed": note.path in index.listed} for note in notes],
            "notes_index": notes_use(parts, index),
            "daily_logs": sorted(logs, reverse=True),
        }


@operation
def outline(parts: Parts, *, path: str) -> Result:
    """A file's entries and other lines in their order, each entry with its origin and time."""
    _require_memory_file(path)
    journal = parts.history.journal

    # An entry keeps its comments here, as an edit of it would otherwise drop them.
    blocks = parse(plain(journal.good_text(path))).blocks
    shown = [
        block
        for block in blocks
        if block.kind == "entry" or (block.text != HEADING and without_comments(block.raw))
    ]

    def describe(block: Block) -> Result:
        arrival = journal.source(path, block.text) if block.kind == "entry" else None
        known = {"origin": arrival.origin, "time": iso(arrival.time)} if arrival else {}
        return {"kind": block.kind, "text": block.text} | known

    return {"path": path, "blocks": list(map(describe, shown))}


@operation
def change_entry(parts: Parts, *, path: str, old: str, text: str | None = None) -> Result:
    """`reword` or, without `text`, `forget`, but only while the entry still reads exactly `old`."""
    _require_memory_file(path)
    with parts.history.writing(path) as repository:
        if all(entry.text != old for entry in parse(repository.text(path)).entries):
            raise Conflict(f'Nothing was saved: "{one_line(old, 80)}" has been changed or removed meanwhile.')
        if text is None:
            return forget(parts, text=old, path=path)
        return reword(parts, path=path, old=old, text=text)


@operation
def create_note(
    parts: Parts,
    *,
    name: str,
    body: str,
    workspace: str | None = None,
    description: str | None = None,
    type: NoteType | None = None,
) -> Result:
    """`write_note`, but never over a note that exists."""
    scope = project_at(parts, workspace) or layout.GLOBAL
    with parts.history.lock:
        parts.history.reconcile([scope])
        if known := parts.shelf.find(scope, note_name(name)):
            raise Conflict(f"There is a note {known.name} already. Edit that one, or choose another name.")
        return write_note(
            parts, name=name, workspace=workspace, description=description, body=body, type=type
        )


@operation
def session_titles(parts: Parts, *, ids: list[str] | None = None) -> Result:
    """The titles of these sessions or, without `ids`, of the last ones that changed memory."""
    latest = (
        "SELECT session_id FROM commits WHERE session_id IS NOT NULL "
        "GROUP BY session_id ORDER BY max(seq) DESC LIMIT ?"
    )
    wanted = [id for (id,) in parts.state.rows(latest, _RECENT_SESSIONS)] if ids is None else ids
    found = {id: parts.index.session(id) for id in wanted}
    return {"sessions": [{"session_id": id, "title": each and each.title} for id, each in found.items()]}


@operation
def spend(parts: Parts, *, days: Annotated[int, Field(ge=1, le=366)] = 30) -> Result:
    """The tokens spent on each of the last days, by purpose, oldest first."""
    return {"days": parts.model.spend.days(date.today(), days)}


def _condition(parts: Parts, path: str) -> Result:
    return file_use(parts, path) | {"problem": parts.problems.message("file", path)}


def _require_memory_file(path: str) -> None:
    if not layout.kind_of(path):
        raise Invalid(f"{path[:200]!r} is not a memory file.")
