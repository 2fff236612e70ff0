"""Taking the memory elsewhere: all of it as JSON, or what an agent should know as Markdown."""

import time
from collections import defaultdict
from datetime import date

from sidecar.history.holds import UNKNOWN_SCOPE
from sidecar.importers.exported import VERSION, Export, ExportedCursor, ExportedFile, ExportedProposal
from sidecar.importers.outline import render
from sidecar.memory import layout
from sidecar.memory.document import parse
from sidecar.memory.excerpt import fit
from sidecar.memory.text import visible
from sidecar.operations import Result, operation
from sidecar.operations.moments import iso
from sidecar.operations.notes import scope_name
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at


@operation
def export(parts: Parts) -> Result:
    """The present memory with all its state, which `import_store` reads back. The history is not in it."""
    history, progress = parts.history, parts.progress
    parts.apply_settings()
    history.reconcile()
    with history.writing() as repository:
        scopes, known = repository.scopes, history.projects.known()
        settings = parts.config.current.model_dump(exclude_unset=True)
        holds, hold_scopes = parts.holds.listed()[::-1], defaultdict(list)
        for hold in holds:
            hold_scopes[hold.text].append(hold.scope)
        document = Export(
            format="dsh-memory-sidecar",
            version=VERSION,
            exported=iso(time.time()),
            projects={
                layout.key_of(scope): known.get(scope, "")
                for scope in sorted({*scopes, *(hold.scope for hold in holds)})
                if scope not in (layout.GLOBAL, UNKNOWN_SCOPE)
            },
            files={path: _file(parts, path) for scope in sorted(scopes) for path in sorted(scopes[scope])},
            proposals={id: _proposal(parts, id) for id in parts.proposals.all()},
            holds={hold.text: hold.time for hold in holds},
            hold_scopes=dict(hold_scopes),
            summaries=progress.summaries(),
            cursors={
                id: ExportedCursor(turn=turn, skipped=sorted(progress.turns_aside(id)))
                for id, turn in progress.cursors().items()
            },
            private_sessions=[id for (id,) in parts.state.rows("SELECT session_id FROM private_sessions")],
            settings={
                f"{table}.{key}": value for table in settings for key, value in settings[table].items()
            },
        )
    return document.model_dump(mode="json", exclude_defaults=True)


@operation
def export_agents(parts: Parts, *, workspace: str | None = None, only_project: bool = False) -> Result:
    """A fragment for AGENTS.md: the entries and the listed notes of the user, and of `workspace`."""
    project = project_at(parts, workspace)
    parts.history.reconcile()
    lists = {} if only_project else {"About the user": layout.USER, "In every project": layout.MEMORY}
    if project:
        lists["This project"] = layout.list_path(project)
    sections = {title: _markdown(parts.history.journal.good_text(path)) for title, path in lists.items()}
    for scope in reversed(parts.shelf.scopes(project)):
        notes = sorted(parts.shelf.notes(scope).values(), key=lambda note: (not note.pinned, note.name))
        for note in () if only_project and scope == layout.GLOBAL else notes:
            if not parts.shelf.hidden(note, time.time()):
                title = f"{note.name} ({scope_name(note.path)} note)"
                sections[title] = _note(note.description, note.body)
    body = "".join(f"\n### {title}\n\n{text}\n" for title, text in sections.items() if text)
    return {"text": parts.scrub(visible(f"## Memory, exported on {date.today()}\n{body}"))}


def _file(parts: Parts, path: str) -> ExportedFile:
    data = parts.history.repository.read(path) or b""
    text = layout.as_text(data)
    file = ExportedFile(base64=data) if text is None else ExportedFile(text=text)
    if note := parts.shelf.notes(layout.scope_of(path)).get(path):
        _, file.reads, file.last_read = parts.shelf.use(note)
    return file


def _proposal(parts: Parts, id: str) -> ExportedProposal:
    record, history = parts.proposals.get(id), parts.history
    versions = history.journal.versions(history.repository.parent(record.id), record.id)
    return ExportedProposal(
        reason=record.provenance.reason,
        session_id=record.provenance.session_id,
        files={path: (_text(before), _text(after)) for path, (before, after) in versions.items()},
    )


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")


def _note(description: str, body: str) -> str:
    return _markdown(body if description.rstrip("…") in body else f"{description}\n\n{body}")


def _markdown(text: str) -> str:
    """What a model is shown of a file, with its headings below the fragment's own three levels."""
    document = parse(fit(text, layout.MAX_FILE)[0] + "\n")
    return render(document, range(len(document.nodes)), top_level=4).strip("\n")
