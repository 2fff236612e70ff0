"""Reading memory: whole files for people, and `memory_read` for a model."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.errors import Conflict, Invalid, NotFound
from sidecar.history.bindings import Caller
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.days import parse_day
from sidecar.memory.document import parse, plain, with_line_ends
from sidecar.memory.entries import one_line, visible
from sidecar.memory.merge import merge_file
from sidecar.memory.notes import Note
from sidecar.memory.wrapping import wrap
from sidecar.operations import Result, operation, tool
from sidecar.operations.notes import ScopeName, scope_name, session_means
from sidecar.operations.parts import Parts
from sidecar.operations.places import require_project, resolve_place
from sidecar.operations.transcripts import read_session
from sidecar.sections.render import note_row
from sidecar.sections.texts import TEXTS

_PAGE_CHARS = 12_000
_LINKS = 5
_OLD_DAYS = 30
_FILES = {
    "user": layout.USER,
    "global": layout.MEMORY,
    "memory": layout.MEMORY,
    "soul": layout.SOUL,
    "identity": layout.IDENTITY,
}


@operation
def read_file(parts: Parts, *, path: str) -> Result:
    """A memory file's text, and the `base` that `save_file` wants back."""
    path = _file(parts, path)
    with parts.history.writing(path) as repository:
        return {"path": path, "text": plain(repository.text(path)), "base": repository.blob_of(path)}


@operation
def save_file(parts: Parts, *, path: str, text: str, base: str | None = None) -> Result:
    """Save an edited file. Changes since `base` are merged in; one to the same entry is a conflict."""
    path = _file(parts, path)
    with parts.history.writing(path) as repository:
        if base and base not in parts.history.journal.blobs(path):
            raise Conflict(f"{path} never had the version that this edit started from. Open it again.")
        opened = repository.data(base or None)
        style = parse(layout.as_text(opened or b"") or "")
        edited = style.bom + with_line_ends(plain(text), style.line_end)
        merged = merge_file(path, opened, repository.read(path), edited.encode())
        for clash in merged.clashes:
            raise Conflict(
                f'Nothing was saved: "{one_line(clash.base or path, 80)}" has been changed since you opened '
                f'{layout.file_name(path)}, and now reads "{one_line(clash.ours or "(removed)", 200)}".'
            )
        commit = parts.history.commit({path: merged.data}, Provenance("user"))
    return {"commit": commit, "path": path, "merged": merged.data != edited.encode()}


@tool
def memory_read(
    parts: Parts,
    caller: Caller,
    *,
    name: str | None = None,
    scope: ScopeName | None = None,
    session: str | None = None,
    around: str | None = None,
    page: Annotated[int, Field(ge=1)] = 1,
) -> str:
    if session:
        return read_session(parts, caller, session, around, page)
    project = parts.bindings.scope_of(caller)
    if not name:
        return _paged(_listing(parts, project, scope), page)
    if name.startswith("projects/") and layout.scope_of(name) != project:
        raise NotFound(
            "Other projects' memory is out of reach. memory_read with no name lists this session's."
        )
    if layout.kind_of(name):  # a path from a search hit
        name, scope = layout.file_name(name), scope_name(name)
    with suppress(NotFound):
        if not name.endswith(".md") or name[:-3].lower() not in _FILES:
            return _paged(_note_text(parts, project, session_means(parts, caller, name, scope)), page)
    if path := _named_file(name, scope, project):
        return _paged(
            parts.history.journal.last_text(path)
            if path in parts.history.journal.distilled()
            else parts.history.journal.good_text(path),
            page,
        )
    return _paged(_note_text(parts, project, session_means(parts, caller, name, scope)), page)


def _file(parts: Parts, typed: str) -> str:
    path = typed if layout.kind_of(typed) else resolve_place(parts, typed)
    if not layout.kind_of(path) or (
        layout.file_name(path).lower() == "memory.md" and layout.kind_of(path) == "note"
    ):
        raise Invalid(f"{typed!r} is not a memory file.")
    return path


def _named_file(name: str, scope: ScopeName | None, project: str | None) -> str | None:
    word = name.strip().lower().removesuffix(".md")
    if word == "project" or (word == "memory" and scope == "project"):
        return layout.list_path(require_project(project))
    if word in _FILES:
        return _FILES[word]
    try:
        day = date.today() if word in ("daily", "today") else parse_day(word)
    except Invalid:
        return None
    return layout.daily_path(require_project(project), day.isoformat())


def _listing(parts: Parts, project: str | None, scope: ScopeName | None) -> str:
    now, files = time.time(), parts.history.repository.files(project or "")
    scopes = [each for each in parts.shelf.scopes(project) if scope in (None, scope_name(each))]
    notes = sorted(
        (note for each in scopes for note in parts.shelf.notes(each).values()), key=lambda note: note.path
    )
    rows = [
        note_row(note) + (f" [{why}]" if (why := parts.shelf.hidden(note, now)) else "") for note in notes
    ]
    days = sorted(
        (layout.file_name(path)[:-3] for path in files if layout.kind_of(path) == "daily"), reverse=True
    )
    lines = [f"Files: user, global, {'project, ' if project else ''}soul, identity"]
    lines += [f"Daily logs: {', '.join(days[:40])}"] if days else []
    return "\n".join([*lines, f"Notes: {len(rows)}", *rows])


def _note_text(parts: Parts, project: str | None, note: Note) -> str:
    """Reading counts as use, and never changes the file."""
    now, shelf = time.time(), parts.shelf
    days = max(0, int((now - shelf.use(note).changed) / 86400))
    shelf.mark_read(note.path, now)
    with parts.history.lock:
        parts.sections.changed([note.path])
    facts: Sequence[str] = [
        f"Last changed {days} days ago." + (" Check it before you rely on it." if days >= _OLD_DAYS else ""),
        *([f"It is {why}."] if (why := shelf.hidden(note, now)) else []),
        *filter(None, [note.problem]),
    ]
    links = [
        next(
            (note_row(found) for each in shelf.scopes(project) if (found := shelf.find(each, name))),
            f"- {name}: no such note",
        )
        for name in note.links[:_LINKS]
    ]
    return "\n".join(
        [note_row(note)[2:], " ".join(facts), "", note.body, *(["", "Links:", *links] if links else [])]
    )


def _paged(text: str, page: int) -> str:
    text = visible(text) or "(empty)"
    pages = -(-len(text) // _PAGE_CHARS)
    if page > pages:
        raise Invalid(f"There are only {pages} page(s).")
    shown = wrap("record", text[(page - 1) * _PAGE_CHARS : page * _PAGE_CHARS], TEXTS["record_label"])
    return shown + (f"\nPage {page} of {pages}." if pages > 1 else "")
