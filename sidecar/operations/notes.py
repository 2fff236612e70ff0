"""Listing, writing and deleting notes."""

import time
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from sidecar.errors import Conflict, Forbidden, Invalid, NotFound
from sidecar.history.bindings import Caller
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.days import parse_day
from sidecar.memory.layout import NOTE_SUFFIX
from sidecar.memory.notes import (
    MAX_DESCRIPTION,
    MAX_NAME,
    RETIRED,
    Note,
    NoteType,
    full_slug,
    is_safe,
    note_name,
    opening,
    parse_note,
    rewrite,
    slug,
    stem_of,
)
from sidecar.memory.text import normalise, one_line, visible
from sidecar.operations import Result, operation, tool
from sidecar.operations.entries import check_holds
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at, require_project, require_writer

ScopeName = Literal["user", "project"]

_PERSON_LISTS = "`dsh-sidecar notes list` lists them."
AGENT_LISTS = "Other projects' notes are out of reach. memory_read with no name lists this session's."


@operation
def notes(parts: Parts, *, workspace: str | None = None, scope: ScopeName | None = None) -> Result:
    """The notes, hidden ones too: the user's, and those of `workspace` or else of every project."""
    found = [note for each in _scopes(parts, workspace, scope) for note in parts.shelf.notes(each).values()]
    return {"notes": [describe_note(parts, note) for note in sorted(found, key=lambda note: note.path)]}


@operation
def note(parts: Parts, *, name: str, workspace: str | None = None, scope: ScopeName | None = None) -> Result:
    """One note, with its body."""
    found = _one_note(parts, name, _scopes(parts, workspace, scope), _PERSON_LISTS)
    return describe_note(parts, found) | {"body": found.body, "links": found.links}


@operation
def write_note(
    parts: Parts,
    *,
    name: str,
    workspace: str | None = None,
    scope: ScopeName | None = None,
    description: str | None = None,
    body: str | None = None,
    type: NoteType | None = None,
    pinned: bool | None = None,
    muted: bool | None = None,
    expires: str | None = None,
) -> Result:
    """Create a note, or change the given fields of one. An empty `expires` clears it."""
    scopes = _scopes(parts, workspace, scope)
    if body is None or notes_named(parts, name, scopes):
        path = _one_note(parts, name, scopes, _PERSON_LISTS).path
    else:
        path = _new_path(
            parts, name, project_at(parts, workspace), scope or ("project" if workspace else "user")
        )
    fields = _fields(description, type, pinned, muted, expires)
    return {"commit": _write(parts, path, name, fields, body, Provenance("user")), "path": path}


@operation
def delete_note(
    parts: Parts, *, name: str, workspace: str | None = None, scope: ScopeName | None = None
) -> Result:
    """Delete a note. Its history stays."""
    path = _one_note(parts, name, _scopes(parts, workspace, scope), _PERSON_LISTS).path
    with parts.history.writing(path):
        return {"commit": parts.history.commit({path: None}, Provenance("user")), "path": path}


@operation
def prune_notes(
    parts: Parts,
    *,
    days: Annotated[int, Field(ge=1, le=36500)] | None = None,
    workspace: str | None = None,
    scope: ScopeName | None = None,
    apply: bool = False,
) -> Result:
    """The unpinned notes that are expired, stale, or unused for `days`. `apply` deletes them in one commit."""
    now, shelf = time.time(), parts.shelf
    with parts.history.writing():
        found = [
            note
            for each in _scopes(parts, workspace, scope)
            for note in shelf.notes(each).values()
            if not note.pinned
            and (
                shelf.hidden(note, now) in ("expired", "stale")
                or (days and shelf.use(note).latest < now - days * 86400)
            )
        ]
        listed = [describe_note(parts, note) for note in found]
        contents = dict.fromkeys(note.path for note in found if apply)
        return {"notes": listed, "commit": parts.history.commit(contents, Provenance("user", reason="prune"))}


@tool
def memory_write(
    parts: Parts,
    caller: Caller,
    *,
    name: Annotated[str, Field(max_length=MAX_NAME)],
    description: str | None = None,
    body: str | None = None,
    type: NoteType | None = None,
    scope: ScopeName | None = None,
    pinned: bool | None = None,
    muted: bool | None = None,
    expires: str | None = None,
) -> str:
    require_writer(parts, caller)
    project = parts.bindings.scope_of(caller)
    if parts.scrub(visible(name)) != visible(name):
        raise Invalid("That name looks like a credential. Name the note after its subject.")
    if type == "project":
        require_project(project)
        scope = scope or "project"  # even if the user has a note of that name
    # Some models send an empty text for each field that they mean to leave out.
    description = parts.scrub(one_line(description or "")) or None
    body = parts.scrub(visible(body or "")).strip() or None
    fields = _fields(description, type, pinned, muted, expires)
    with parts.history.lock:
        if known := notes_named(parts, name, session_scopes(parts, project, scope)):
            path, warning = known[0].path, ""
        else:
            path = _new_path(parts, name, project, scope or _default_scope(parts, type, project))
            warning = check_holds(parts, caller, description or opening(body or ""))
        commit = _write(parts, path, name, fields, body, Provenance("agent", caller.id))
    if not commit:
        return "The note says that already. Nothing changed."
    done = "Updated" if known else "Created"
    return f"{done} the {scope_name(path)}-scope note {slug(stem_of(path))}. Commit {commit[:8]}.{warning}"


@tool
def memory_delete(parts: Parts, caller: Caller, *, name: str, scope: ScopeName | None = None) -> str:
    require_writer(parts, caller)
    found = _one_note(parts, name, session_scopes(parts, parts.bindings.scope_of(caller), scope), AGENT_LISTS)
    with parts.history.writing(found.path):
        commit = parts.history.commit({found.path: None}, Provenance("agent", caller.id))
    return f"Deleted the note {found.name}." + (f" Commit {commit[:8]} can be undone." if commit else "")


def session_scopes(parts: Parts, project: str | None, scope: ScopeName | None) -> list[str]:
    """Whose notes a session means, the nearer first."""
    return [each for each in parts.shelf.scopes(project) if scope in (None, scope_name(each))]


def notes_named(parts: Parts, name: str, scopes: Sequence[str]) -> list[Note]:
    """At most one from each scope. `name` may also be a path in the repository, as search hits give it."""
    if layout.kind_of(name) == "note":
        return [note for each in scopes if (note := parts.shelf.notes(each).get(name))]
    found = [note for each in scopes if (note := parts.shelf.find(each, slug(name)))]
    if not is_safe(name):  # a note in a folder, such as ops/deploy
        return [
            note for note in found if normalise(stem_of(note.path)) == normalise(NOTE_SUFFIX.sub("", name))
        ]
    for note in found:
        if full_slug(name) not in (slug(name), note.alias, full_slug(stem_of(note.path))):
            raise Conflict(
                f"A note's name ends after {MAX_NAME} characters, and there is a note {note.name} already. "
                "Give that name to change it, or a shorter name for a new note."
            )
    return found


def scope_name(path: str) -> ScopeName:
    return "project" if path.startswith("projects/") else "user"


def describe_note(parts: Parts, note: Note) -> Result:
    use = parts.shelf.use(note)
    return {
        "name": note.name,
        "path": note.path,
        "scope": scope_name(note.path),
        "type": note.type,
        "description": note.description,
        "pinned": note.pinned,
        "muted": note.muted,
        "hidden": parts.shelf.hidden(note, time.time()),
        "expires": note.expires and iso(note.expires),
        "updated": iso(use.changed),
        "reads": use.reads,
        "problem": note.problem,
    }


def _scopes(parts: Parts, workspace: str | None, scope: ScopeName | None) -> list[str]:
    project = project_at(parts, workspace)
    scopes = [layout.GLOBAL, project] if project else list(parts.history.repository.scopes)
    return [each for each in scopes if scope in (None, scope_name(each))]


def _one_note(parts: Parts, name: str, scopes: Sequence[str], advice: str) -> Note:
    found = notes_named(parts, name, scopes)
    if len(found) > 1:
        raise Conflict(
            f"Several notes have that name. Give one of: {', '.join(note.path for note in found)}."
        )
    if not found:
        if not layout.kind_of(name):
            note_name(name)  # says why, if there can be none
        raise NotFound(f"There is no note {one_line(name, 80)!r}. {advice}")
    return found[0]


def _default_scope(parts: Parts, type: NoteType | None, project: str | None) -> ScopeName:
    """What is about the user holds everywhere. Nothing else leaves its project unasked."""
    if type == "user" and parts.config.current.notes.user_scope:
        return "user"
    if project or type in ("user", "feedback"):
        return "project" if project else "user"
    raise Invalid('This session has no project. Give scope "user" only if the note holds in every project.')


def _new_path(parts: Parts, name: str, project: str | None, scope: ScopeName) -> str:
    if scope == "user" and not parts.config.current.notes.user_scope:
        raise Forbidden("User-scope notes are switched off (notes.user_scope). Use the project scope.")
    return layout.note_path(layout.GLOBAL if scope == "user" else require_project(project), note_name(name))


def _fields(
    description: str | None, type: str | None, pinned: bool | None, muted: bool | None, expires: str | None
) -> dict[str, object]:
    """The front matter to set. None removes a key."""
    if description and len(one_line(description)) > MAX_DESCRIPTION:
        raise Invalid(
            f"A description is one line of up to {MAX_DESCRIPTION} characters. Put the rest in the body."
        )
    given = {
        "description": description and one_line(description),
        "type": type,
        "pinned": pinned,
        "disabled": muted,
    }
    fields: dict[str, object] = {key: value or None for key, value in given.items() if value is not None}
    if expires is not None:
        fields["validUntil"] = parse_day(expires) if expires else None
    return fields


def _write(
    parts: Parts, path: str, name: str, fields: dict[str, object], body: str | None, provenance: Provenance
) -> str | None:
    with parts.history.writing(path) as repository:
        text = repository.text(path)
        if not text and not (body and body.strip()):
            raise Invalid("A new note needs a `body`.")
        if not text:
            fields = {
                "name": full_slug(name),
                "description": opening(body or ""),
                "type": "reference",
            } | fields
        elif fields.get("disabled", True) is None and parse_note(path, text).status in RETIRED:
            fields |= {"status": None}  # unmuting must bring it back
        try:
            new = rewrite(text, fields, body, time.time())
        except Invalid as error:
            raise Invalid(f"{layout.file_name(path)} was left as it is. {error}") from None
        return parts.history.commit({path: new.encode()}, provenance)
