"""What the plugin asks for on a session's behalf, and `prompt`, which shows a person the same."""

from sidecar.errors import Forbidden
from sidecar.history.bindings import Caller
from sidecar.memory import layout
from sidecar.memory.text import one_line
from sidecar.memory.wrapping import inert
from sidecar.operations import Result, find, operation, tools
from sidecar.operations.budgets import file_use, notes_use
from sidecar.operations.parts import Parts
from sidecar.operations.places import project_at, require_included
from sidecar.sections import render
from sidecar.sections.folder import NAMES
from sidecar.sections.texts import TEXTS
from sidecar.sections.updates import find_updates, render_updates, told_after


@operation
def prompt(parts: Parts, *, workspace: str | None = None) -> Result:
    """Exactly what a new session would be given, in `workspace` or in none, with each budget's use."""
    project = project_at(parts, workspace)
    scope = project or layout.GLOBAL
    parts.history.reconcile({layout.GLOBAL, scope})
    sections = {name: parts.sections.text(scope, name) for name in NAMES}
    notice = parts.sections.describe()["reminders"]["notice"]
    sections["scope"] = "\n".join(filter(None, [sections["scope"], notice]))
    paths = dict.fromkeys([layout.SOUL, layout.IDENTITY, layout.USER, layout.MEMORY, layout.list_path(scope)])
    use = [{"name": path, "unit": "characters"} | file_use(parts, path) for path in paths]
    index = parts.sections.notes_index(parts.shelf.scopes(project))
    use.append({"name": "notes", "unit": "bytes"} | notes_use(parts, index))
    return {"key": layout.key_of(scope), "sections": sections, "budgets": use}


@operation
def report_plugin(parts: Parts, *, profile: str = "", clashes: list[str]) -> Result:
    """For the plugin: the names that another plugin had taken."""
    known, message = parts.state.mark("clashes", {}), ""
    if clashes:
        where = profile and f" in profile {one_line(profile, 40)}"
        message = (
            f"Another DSH plugin has already registered {one_line(', '.join(clashes), 200)}, "
            f"so ours is not in use{where}. Disable the other memory plugin."
        )
    if known.get(profile, "") != message:
        parts.state.set_mark("clashes", known | {profile: message})
    return {}


@operation
def open_session(parts: Parts, *, session: Caller) -> Result:
    """For the plugin: make the sections current that a new session is about to pin."""
    scopes = {layout.GLOBAL, parts.bindings.scope_of(session) or layout.GLOBAL}
    with parts.history.lock:
        for path in (layout.SOUL, layout.IDENTITY, layout.USER, *map(layout.list_path, scopes)):
            parts.history.notice(path)
        parts.history.reconcile([])
        parts.sections.flush()
    return {}


@operation
def updates(
    parts: Parts,
    *,
    session: Caller,
    key: str,
    commit: str | None = None,
    told: dict[str, list[str]] | None = None,
    moved: bool = False,
) -> Result:
    """For the plugin: what changed since a session pinned the sections of `key` at `commit`."""
    require_included(parts, session)
    history, settings, told = parts.history, parts.config.current, told or {}
    project = parts.bindings.scope_of(session)
    pinned = None if key == layout.GLOBAL else layout.project_scope(key)
    blocks = [TEXTS["project_changed"]] if moved else []
    if pinned and project != pinned:
        blocks.append(TEXTS["project_left"])
    if not commit or not history.journal.position(commit):  # it pinned nothing, or that history is gone
        blocks += [
            parts.sections.text(project or layout.GLOBAL, name) for name in ("persona", "memory", "notes")
        ]
        return {"text": "\n".join(filter(None, blocks)), "told": told}
    if project and project != pinned:
        blocks += _whole_project(parts, project)
    scopes = [layout.GLOBAL, *([project] if project and project == pinned else [])]
    found = find_updates(history.repository, history.journal, commit, scopes, session.id, told)
    if not settings.notes.user_scope:
        found = [update for update in found if not update.path.startswith("global/notes/")]
    if settings.sections.updates:
        blocks.append(text := render_updates(found, settings.budgets.updates))
        told = told_after(told, found, text)
    return {"text": "\n".join(filter(None, blocks)), "told": told}


@operation
def run_tool(parts: Parts, *, session: Caller, name: str, arguments: object = None) -> Result:
    """For the plugin: one call of one of the agent's tools."""
    require_included(parts, session)
    if not parts.config.current.agent.tools:
        raise Forbidden("The user has switched the memory tools off. Go on without them.")
    return {"text": find(tools(), name)(parts, session, given={} if arguments is None else arguments)}


@operation
def answer_job(parts: Parts, *, id: str, text: str = "", tokens: int = 0, error: str = "") -> Result:
    """For the plugin: the model's reply to a job that came over the relay."""
    parts.model.relay.answer(id, text, max(0, tokens), one_line(parts.scrub(error), 300))
    return {}


def _whole_project(parts: Parts, project: str) -> list[str]:
    path, workspace = layout.list_path(project), str(parts.history.projects.workspaces[project])
    memory = render.file_block(
        path, parts.history.journal.good_text(path), parts.config.current.budgets.project
    )
    blocks = [memory, parts.sections.notes_index([project]).text]
    if not any(blocks):
        return []
    return [inert(TEXTS["project_arrived"].format(workspace=render.quoted(workspace))), *blocks]
