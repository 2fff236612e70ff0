"""`memory_read`: a note, a memory file, a daily log, a past session, or the list of them."""

import time
from contextlib import suppress
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.errors import Invalid, NotFound
from sidecar.history.bindings import Caller
from sidecar.memory import layout
from sidecar.memory.days import parse_day
from sidecar.memory.excerpt import without_comments
from sidecar.memory.notes import Note
from sidecar.memory.text import one_line, visible
from sidecar.operations import tool
from sidecar.operations.notes import AGENT_LISTS, ScopeName, notes_named, session_scopes
from sidecar.operations.parts import Parts
from sidecar.operations.places import require_project
from sidecar.operations.transcripts import read_session
from sidecar.sections.ranking import note_row
from sidecar.sections.render import as_record
from sidecar.sections.texts import TEXTS

_PAGE_CHARS = 12_000
_LINKS = 5
_OLD_DAYS = 30
_GLOBAL_FILES = {
    "user": layout.USER,
    "global": layout.MEMORY,
    "memory": layout.MEMORY,
    "soul": layout.SOUL,
    "identity": layout.IDENTITY,
}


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
    """A name that has several meanings gives them all, so that none hides another."""
    if session:
        return read_session(parts, caller, session, around, page)
    project = parts.bindings.scope_of(caller)
    scopes = session_scopes(parts, project, scope)
    if not name:
        return _paged(_listing(parts, project, scopes), page)
    path, notes = _file_named(name, scope, project), notes_named(parts, name, scopes)
    if not path and not notes:
        if _project_file(name, scope):
            require_project(project)
        raise NotFound(f"There is no note or file {one_line(name, 80)!r}. {AGENT_LISTS}")
    texts = [_file_text(parts, path)] if path else []
    return _paged("\n\n".join(texts + [_note_text(parts, project, note) for note in notes]), page)


def _file_named(name: str, scope: ScopeName | None, project: str | None) -> str | None:
    if kind := layout.kind_of(name):  # a path from a search hit
        return name if kind != "note" and layout.scope_of(name) in (layout.GLOBAL, project) else None
    if file := _project_file(name, scope):
        return project and f"{project}/{file}"
    return _GLOBAL_FILES.get(_word(name))


def _project_file(name: str, scope: ScopeName | None) -> str | None:
    word = _word(name)
    if word == "project" or (word, scope) == ("memory", "project"):
        return "MEMORY.md"
    with suppress(Invalid):
        return f"{date.today() if word in ('daily', 'today') else parse_day(word[:80])}.md"
    return None


def _word(name: str) -> str:
    return name.strip().lower().removesuffix(".md")


def _file_text(parts: Parts, path: str) -> str:
    journal = parts.history.journal
    distilled = not parts.history.repository.blob_of(path) and path in journal.distilled()
    return without_comments(journal.last_text(path) if distilled else journal.good_text(path)) or "(empty)"


def _listing(parts: Parts, project: str | None, scopes: list[str]) -> str:
    now, files = time.time(), parts.history.repository.files(project or "")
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
    hidden = shelf.hidden(note, now)
    facts = [
        f"Last changed {days} days ago.",
        TEXTS["old_note"] if days >= _OLD_DAYS else "",
        hidden and f"It is {hidden}.",
        note.problem,
    ]
    lines = [
        note_row(note).removeprefix("- "),
        " ".join(filter(None, facts)),
        "",
        without_comments(note.body).strip(),
    ]
    if note.links:
        lines += ["", "Links:", *(_link_row(parts, project, name) for name in note.links[:_LINKS])]
    return "\n".join(lines)


def _link_row(parts: Parts, project: str | None, name: str) -> str:
    for scope in parts.shelf.scopes(project):
        if note := parts.shelf.find(scope, name):
            return note_row(note)
    return f"- {name}: no such note"


def _paged(text: str, page: int) -> str:
    text = visible(text)
    pages = max(1, -(-len(text) // _PAGE_CHARS))
    if page > pages:
        raise Invalid(f"There are only {pages} page(s).")
    shown = as_record(text[(page - 1) * _PAGE_CHARS : page * _PAGE_CHARS])
    return shown + (f"\nPage {page} of {pages}." if pages > 1 else "")
