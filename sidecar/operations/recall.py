"""Automatic recall: pointers to what a person's message strongly matches, and the model cannot see."""

import time
from datetime import date

from sidecar.harness.logs import Session
from sidecar.history.bindings import Caller
from sidecar.memory import layout
from sidecar.memory.notes import Note
from sidecar.memory.text import one_line
from sidecar.memory.wrapping import wrap
from sidecar.operations import Result, operation
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.operations.reach import workspace_of
from sidecar.paths import shipped_text
from sidecar.search.hits import Hit
from sidecar.search.query import parse
from sidecar.search.ranking import Scope
from sidecar.search.store import Source
from sidecar.sections.render import quoted
from sidecar.sections.texts import TEXTS

_POINTERS = 3
_END = 400  # characters
_INTRO = shipped_text("prompts/recall.md").strip()


@operation
def recall(parts: Parts, *, session: Caller, text: str, seen: list[str]) -> Result:
    """For the plugin: pointers for a person's message, and the ids to send back as `seen` from then on."""
    if not parts.config.current.search.auto_recall or parts.bindings.is_excluded(session):
        return {"text": "", "ids": []}
    project = parts.bindings.scope_of(session)
    notes, workspace = _unlisted_notes(parts, project), parts.bindings.workspace_of(session)
    own = parts.index.session(session.id)
    present = {session.id, session.root, own.parent if own else ""}  # a fork holds its parent's turns

    def is_earlier(other: Session) -> bool:
        return (
            not other.subagent
            and other.id not in present
            and workspace_of(parts, other) == workspace
            and bool(workspace or (other.cwd and other.cwd == session.cwd))
            and parts.bindings.admits(other)
        )

    def allows(source: Source) -> bool:
        return is_earlier(source.session) if source.session else source.key in notes

    query = parse(_ends(text), date.today())
    hits = parts.index.sure(query, Scope(allows=allows), _POINTERS)
    # What was seen still competes, or the second best would be offered for the same words next time.
    rows = {_id(hit): _row(hit, notes) for hit in hits if _id(hit) not in seen}
    block = wrap("recall", "\n".join([_INTRO, *rows.values()]), TEXTS["record_label"])
    return {"text": block if rows else "", "ids": list(rows)}


def _ends(text: str) -> str:
    """A long message says what it wants before or after what was pasted into it, and the plugin cannot wait."""
    return text if len(text) <= 2 * _END else f"{text[:_END]} {text[-_END:]}"


def _unlisted_notes(parts: Parts, project: str | None) -> dict[str, Note]:
    shelf, listed, now = parts.shelf, parts.sections.listed(project or layout.GLOBAL), time.time()
    return {
        path: note
        for scope in shelf.scopes(project)
        for path, note in shelf.notes(scope).items()
        if path not in listed and not shelf.hidden(note, now)
    }


def _id(hit: Hit) -> str:
    return hit.source.session.id if hit.source.session else hit.source.key


def _row(hit: Hit, notes: dict[str, Note]) -> str:
    source = hit.source
    if not source.session:
        return one_line(f"- note name={source.key}: {quoted(notes[source.key].description)}")
    title = source.title and f" {quoted(one_line(source.title, 80))}"
    excerpt = quoted(one_line(hit.matches[0].snippet.text))
    return one_line(f"- session={source.session.id} ({iso(source.time / 1000)[:10]}){title}: {excerpt}")
