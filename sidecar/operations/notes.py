"""Listing, writing and deleting notes."""

import time
from typing import Annotated, Literal

from pydantic import Field

from sidecar.errors import Conflict, Forbidden, Invalid, NotFound
from sidecar.history.bindings import Caller
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.days import parse_day
from sidecar.memory.entries import one_line, visible
from sidecar.memory.notes import MAX_DESCRIPTION, Note, NoteType, note_name, parse_note, rewrite, slug
from sidecar.operations import Result, operation, tool
from sidecar.operations.entries import require_not_held
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at, require_project, require_writer

ScopeName = Literal["user", "project"]


@operation
def notes(parts: Parts, *, workspace: str | None = None, scope: ScopeName | None = None) -> Result:
    """The notes, hidden ones too: the user's, and those of `workspace` or else of every project."""
    found = [note for each in _scopes(parts, workspace, scope) for note in parts.shelf.notes(each).values()]
    return {"notes": [describe_note(parts, note) for note in sorted(found, key=lambda note: note.path)]}


@operation
def note(parts: Parts, *, name: str, workspace: str | None = None, scope: ScopeName | None = None) -> Result:
    """One note, with its body."""
    found = _person_means(parts, name, workspace, scope)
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
    fields = _fields(description, type, pinned, muted, expires)
    if body is None:
        path = _person_means(parts, name, workspace, scope).path
    else:
        path = _path_for(
            parts, name, project_at(parts, workspace), scope or ("project" if workspace else "user")
        )
    return {"commit": _write(parts, path, fields, body, Provenance("user")), "path": path}


@operation
def delete_note(
    parts: Parts, *, name: str, workspace: str | None = None, scope: ScopeName | None = None
) -> Result:
    """Delete a note. Its history stays."""
    path = _person_means(parts, name, workspace, scope).path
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
    name: str,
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
    if parts.scrub(name) != name:
        raise Invalid("That name looks like a credential. Name the note after its subject.")
    known = [each for each in parts.shelf.scopes(project) if parts.shelf.find(each, slug(name))]
    about_person = type in ("user", "feedback") if not project else type == "user"
    in_user_scope = (
        known[0] == layout.GLOBAL if known else about_person and parts.config.current.notes.user_scope
    )
    if not (scope or in_user_scope or project):
        raise Invalid(
            'This session has no project. Give scope "user" only if the note holds in every project.'
        )
    if type == "project" and not project:
        require_project(project)
    path = _path_for(parts, name, project, scope or ("user" if in_user_scope else "project"))
    description, body = (text and parts.scrub(visible(text)) for text in (description, body))
    is_new = not parts.history.repository.blob_of(path)
    if is_new and body:
        require_not_held(parts, caller, f"{slug(name)}: {description or body[:200]}", [layout.scope_of(path)])
    commit = _write(
        parts, path, _fields(description, type, pinned, muted, expires), body, Provenance("agent", caller.id)
    )
    done = f"{'Created' if is_new else 'Updated'} the {scope_name(path)}-scope note {layout.file_name(path)[:-3]}"
    return f"{done}. Commit {commit[:8]}." if commit else "The note says that already. Nothing changed."


@tool
def memory_delete(parts: Parts, caller: Caller, *, name: str, scope: ScopeName | None = None) -> str:
    require_writer(parts, caller)
    found = session_means(parts, caller, name, scope, only_one=True)
    with parts.history.writing(found.path):
        commit = parts.history.commit({found.path: None}, Provenance("agent", caller.id))
    return f"Deleted the note {found.name}. Commit {(commit or '')[:8]} can be undone."


def session_means(
    parts: Parts, caller: Caller, name: str, scope: ScopeName | None, *, only_one: bool = False
) -> Note:
    """A note that this session may see, its project's before the user's."""
    scopes = [
        each
        for each in parts.shelf.scopes(parts.bindings.scope_of(caller))
        if scope in (None, scope_name(each))
    ]
    found = [note for each in scopes if (note := parts.shelf.find(each, slug(name)))]
    if not found:
        raise NotFound(
            f"This session's scopes have no note {one_line(name, 80)!r}, and other projects' notes are out of "
            "reach. memory_read with no name lists the notes."
        )
    if only_one and len(found) > 1:
        raise Conflict(f"Both scopes have a note {found[0].name}. Give `scope`.")
    return found[0]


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
        "expires": note.expires and iso(min(note.expires, 2.5e11)),
        "updated": iso(min(use.changed, 2.5e11)),
        "reads": use.reads,
        "problem": note.problem,
    }


def _scopes(parts: Parts, workspace: str | None, scope: ScopeName | None) -> list[str]:
    project = project_at(parts, workspace)
    scopes = [layout.GLOBAL, project] if project else list(parts.history.repository.scopes)
    return [each for each in scopes if scope in (None, scope_name(each))]


def _person_means(parts: Parts, name: str, workspace: str | None, scope: ScopeName | None) -> Note:
    """`name` may also be the note's path in the repository."""
    if layout.kind_of(name) == "note" and (exact := parts.shelf.notes(layout.scope_of(name)).get(name)):
        return exact
    note_name(name)
    found = [
        note for each in _scopes(parts, workspace, scope) if (note := parts.shelf.find(each, slug(name)))
    ]
    if not found:
        raise NotFound(f"There is no note {one_line(name, 80)!r}. `dsh-sidecar notes list` lists them.")
    if len(found) > 1:
        raise Conflict(
            f"Several notes have that name. Give one of: {', '.join(note.path for note in found)}."
        )
    return found[0]


def _path_for(parts: Parts, name: str, project: str | None, scope: ScopeName) -> str:
    if scope == "user" and not parts.config.current.notes.user_scope:
        raise Forbidden("User-scope notes are switched off (notes.user_scope). Use the project scope.")
    folder, name = layout.GLOBAL if scope == "user" else require_project(project), note_name(name)
    known = parts.shelf.find(folder, name)
    return known.path if known else layout.note_path(folder, name)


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
    parts: Parts, path: str, fields: dict[str, object], body: str | None, provenance: Provenance
) -> str | None:
    with parts.history.writing(path) as repository:
        text = repository.text(path)
        if not text and not (body and body.strip()):
            raise Invalid("A new note needs a `body`.")
        if not text:
            start = parse_note(path, f"\n\n{body}".replace("---", "", 1))
            fields = {"name": start.name, "description": start.description, "type": start.type} | fields
        elif fields.get("disabled", True) is None and parse_note(path, text).status in (
            "superseded",
            "disputed",
        ):
            fields |= {"status": None}  # unmuting must bring it back
        try:
            new = rewrite(text, fields, body, time.time())
        except Invalid as error:
            raise Invalid(f"{layout.file_name(path)} was left as it is. {error}") from None
        return parts.history.commit({path: new.encode()}, provenance)
