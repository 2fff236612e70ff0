"""What the page needs besides the operations that the command line has."""

import hashlib
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.app import App
from sidecar.errors import Conflict, Invalid
from sidecar.history.editor import Editor
from sidecar.history.note_store import NoteStore
from sidecar.history.targets import Targets
from sidecar.history.writer import History
from sidecar.llm.model import Model
from sidecar.memory import layout
from sidecar.memory.document import Block, parse
from sidecar.memory.entries import HEADING
from sidecar.memory.excerpt import without_comments
from sidecar.memory.notes import NoteType, note_name
from sidecar.memory.text import one_line, plain
from sidecar.operations import Result, operation
from sidecar.operations.entries import forget, reword
from sidecar.operations.notes import describe_note, write_note
from sidecar.problems import Problems
from sidecar.projects.resolver import ScopeResolver
from sidecar.sections.folder import Sections
from sidecar.sessions.catalogue import Catalogue
from sidecar.times import iso

_RECENT_SESSIONS = 200


@operation
def revision(app: App) -> Result:
    """A value that changes whenever the page has something new to show. Cheap enough to poll."""
    today = date.today()
    shown = (
        app.history.repository.head,
        app.history.projects.scopes,
        app.proposals.ids(),
        app.problems.all(),
        app.index.progress(),
        app.config.current,
        [harness.version for harness in app.model.relay.harnesses],
        (today, app.model.spend.by_purpose(today, today)),
        app.catalogue.summaries(),
        app.progress.cursors(),
        app.progress.last_failure(),
        [app.state.mark(name) for name in ("notices", "clashes", "remote", "sync")],
    )
    return {"revision": hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]}


@operation
def overview(
    history: History,
    resolver: ScopeResolver,
    store: NoteStore,
    sections: Sections,
    problems: Problems,
    *,
    workspace: str | None = None,
) -> Result:
    """The files, notes and daily logs of a project, or of global memory, with each budget's use."""
    project = resolver.project_at(workspace)
    scope = project or layout.GLOBAL
    paths = (
        [layout.list_path(project)] if project else [layout.USER, layout.MEMORY, layout.SOUL, layout.IDENTITY]
    )
    with history.writing():
        index = sections.notes_index(store.scopes(project))
        notes = sorted(store.notes(scope).values(), key=lambda note: (not note.pinned, note.name))
        logs = [path for path in history.repository.files(scope) if layout.kind_of(path) == "daily"]
        return {
            "files": [
                outline(history, path=path)
                | sections.file_use(path)
                | {"problem": problems.message("file", path)}
                for path in paths
            ],
            "notes": [describe_note(store, note) | {"listed": note.path in index.listed} for note in notes],
            "notes_index": sections.notes_use(index),
            "daily_logs": sorted(logs, reverse=True),
        }


@operation
def outline(history: History, *, path: str) -> Result:
    """A file's entries and other lines in their order, each entry with its origin and time."""
    _require_memory_file(path)
    journal = history.journal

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
def change_entry(
    history: History, editor: Editor, targets: Targets, *, path: str, old: str, text: str | None = None
) -> Result:
    """`reword` or, without `text`, `forget`, but only while the entry still reads exactly `old`."""
    _require_memory_file(path)
    with history.writing(path) as repository:
        if all(entry.text != old for entry in parse(repository.text(path)).entries):
            raise Conflict(f'Nothing was saved: "{one_line(old, 80)}" has been changed or removed meanwhile.')
        if text is None:
            return forget(editor, targets, text=old, path=path)
        return reword(editor, targets, path=path, old=old, text=text)


@operation
def create_note(
    history: History,
    store: NoteStore,
    targets: Targets,
    resolver: ScopeResolver,
    *,
    name: str,
    body: str,
    workspace: str | None = None,
    description: str | None = None,
    type: NoteType | None = None,
) -> Result:
    """`write_note`, but never over a note that exists."""
    scope = resolver.project_at(workspace) or layout.GLOBAL
    with history.writing():
        history.reconcile([scope])
        if known := store.find(scope, note_name(name)):
            raise Conflict(f"There is a note {known.name} already. Edit that one, or choose another name.")
        return write_note(
            store,
            targets,
            resolver,
            name=name,
            workspace=workspace,
            description=description,
            body=body,
            type=type,
        )


@operation
def session_titles(history: History, catalogue: Catalogue, *, ids: list[str] | None = None) -> Result:
    """The titles of these sessions or, without `ids`, of the last ones that changed memory."""
    wanted = history.journal.recent_sessions(_RECENT_SESSIONS) if ids is None else ids
    found = {id: catalogue.get(id) for id in wanted}
    return {"sessions": [{"session_id": id, "title": each and each.title} for id, each in found.items()]}


@operation
def spend(model: Model, *, days: Annotated[int, Field(ge=1, le=366)] = 30) -> Result:
    """The tokens spent on each of the last days, by purpose, oldest first."""
    return {"days": model.spend.days(date.today(), days)}


def _require_memory_file(path: str) -> None:
    if not layout.kind_of(path):
        raise Invalid(f"{path[:200]!r} is not a memory file.")
