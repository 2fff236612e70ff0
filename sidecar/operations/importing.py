"""Bringing in another tool's memory, or an export."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sidecar.errors import Invalid, NotFound, SidecarError
from sidecar.harness.registry import directory_project
from sidecar.harness.rivals import Rival, disable_rival, rival_rows
from sidecar.history.holds import UNKNOWN_SCOPE, Hold
from sidecar.history.provenance import Provenance
from sidecar.importers import settings
from sidecar.importers.findings import Findings, Project, Surroundings
from sidecar.importers.ledger import Ledger
from sidecar.importers.placing import Placement, Target
from sidecar.importers.stores import READERS, locate
from sidecar.memory import layout
from sidecar.memory.changes import describe
from sidecar.memory.notes import parse_note, slug
from sidecar.memory.text import identity
from sidecar.operations import Result, operation
from sidecar.operations.parts import Parts

_USER_SCOPE = "user"


@operation
def find_stores(parts: Parts) -> Result:
    """Other tools' stores on this machine: those not imported yet, and those that were."""
    found: Result = {"stores": [], "imported": [], "problems": []}
    for source, reader in READERS.items():
        try:
            if store := reader.find(Surroundings(parts.home, parts.logs)):
                is_done = Ledger(parts.state, source).has("store", str(store.resolve()))
                found["imported" if is_done else "stores"].append({"source": source, "path": str(store)})
        except (SidecarError, OSError) as error:
            if str(error) not in found["problems"]:
                found["problems"].append(str(error))
    return found


@operation
def import_store(
    parts: Parts,
    *,
    source: str | None = None,
    path: str | None = None,
    projects: dict[str, str] | None = None,
    dry_run: bool = False,
    again: bool = False,
) -> Result:
    """Import a store as one commit. `projects` maps its projects to workspaces, or to `user`.

    `again` forgets earlier imports, and so also brings back what was removed since.
    """
    parts.apply_settings()
    parts.bindings.refresh()
    history, moved = parts.history, projects or {}
    directories = {session.cwd for session in parts.index.sessions().values()}
    around = Surroundings(parts.home, parts.logs, list(history.projects.scopes), sorted(directories), moved)
    reader, store = locate(source, path, around)
    found = reader.read(store, around)
    scopes, unplaced = _scopes(parts, found, moved, dry_run=dry_run)
    history.reconcile()
    with history.writing():
        ledger = Ledger(parts.state, reader.NAME, again=again)
        wanted = {
            key: value for key, value in found.settings.items() if not ledger.has("setting", key, value)
        }
        values = settings.choose(found, wanted, parts.config.current)
        budgets = settings.with_values(parts.config.current, values).budgets
        target = Target(history, scopes, budgets, parts.holds.listed(), parts.scrub)
        placed, commit = Placement(reader.NAME, found, target, ledger), None
        if not dry_run:
            for project, scope in scopes.items():
                if project and project.folder and scope == layout.project_scope(project.key):
                    history.projects.adopt(project.key, project.folder)
            provenance = Provenance("import", reason=f"from {reader.NAME}")
            commit = history.commit(placed.contents, provenance, patient=True)
        result = _describe(placed) | _bring_state(parts, found, placed, scopes, ledger, dry_run=dry_run)
        result["proposals"] = _propose(parts, found, placed, scopes, ledger, dry_run=dry_run)
        if not dry_run:
            parts.apply_settings(values)
            for key in values:
                ledger.add("setting", key, wanted[key])
            ledger.add("store", str(store))
            ledger.save()
    rivals = []
    with suppress(Invalid):  # the reader has listed a patch that cannot be read
        rivals = [_describe_rival(rival) for rival in rival_rows(parts.home) if rival.name == reader.NAME]
    return result | {
        "source": reader.NAME,
        "path": str(store),
        "dry_run": dry_run,
        "commit": commit,
        "found": dict(+found.counts),
        "settings": values,
        "unplaced": unplaced,
        "unregistered": [
            {"project": project.key, "folder": project.folder or None}
            for project, scope in scopes.items()
            if project and scope == layout.project_scope(project.key) and scope not in history.live.scopes()
        ],
        "left": [each._asdict() for each in found.left],
        "rivals": rivals,
    }


@operation
def disable_plugin(parts: Parts, *, name: str) -> Result:
    """Switch another memory plugin off in every profile, by a row in the home's patch."""
    if not (rivals := disable_rival(parts.home, name)):
        raise NotFound(f"{name[:80]} is not a memory plugin that is enabled in {parts.home.root}.")
    return {"patch": str(parts.home.patch), "rivals": list(map(_describe_rival, rivals))}


def _scopes(
    parts: Parts, found: Findings, moved: Mapping[str, str], *, dry_run: bool
) -> tuple[dict[Project | None, str], list[Result]]:
    """Each project's scope, and the projects that have none. Those wait: they never become global by default."""
    edits = [edit for proposal in found.proposals for edit in proposal.edits]
    owners = [item.project for items in (found.files, found.entries, edits, found.holds) for item in items]
    sizes = Counter(filter(None, owners))
    names = {name for project in sizes for name in (project.label, project.folder)}
    if unknown := [name for name in moved if name not in names]:
        labels = ", ".join(project.label for project in sizes) or "none"
        raise Invalid(f"The store has no project {unknown[0]!r}. Its projects: {labels}.")
    scopes: dict[Project | None, str] = {None: layout.GLOBAL}
    unplaced = []
    for project, size in sizes.items():
        chosen = moved.get(project.label) or moved.get(project.folder)
        if chosen == _USER_SCOPE:
            scopes[project] = layout.GLOBAL
        elif chosen:
            scopes[project] = _project_in(parts, chosen, dry_run=dry_run) or parts.bindings.scope_at(chosen)
        elif layout.project_scope(project.key) in parts.history.projects.workspaces:
            scopes[project] = layout.project_scope(project.key)
        elif scope := _project_in(parts, project.folder, dry_run=dry_run):
            scopes[project] = scope
        elif project.key:
            scopes[project] = layout.project_scope(project.key)
        else:
            unplaced.append({"project": project.label, "folder": project.folder or None, "items": size})
    return scopes, unplaced


def _project_in(parts: Parts, folder: str, *, dry_run: bool) -> str | None:
    """Only that very folder counts: a workspace above it may be the whole home directory."""
    if not Path(folder).is_absolute():
        return None
    known = {Path(path).resolve(): scope for path, scope in parts.history.projects.scopes.items()}
    if scope := known.get(Path(folder).resolve()):
        return scope
    if not parts.config.current.scope.by_directory or not Path(folder).is_dir():
        return None
    root = Path(directory_project(folder))
    if dry_run:  # a new project gets its key only when it is really made
        return known.get(root) or layout.project_scope(slug(root.name) or "project")
    return parts.bindings.scope_at(str(root))


def _bring_state(
    parts: Parts,
    found: Findings,
    placed: Placement,
    scopes: Mapping[Project | None, str],
    ledger: Ledger,
    *,
    dry_run: bool,
) -> Result:
    """What lives outside the repository. Whatever is here already stays."""
    progress = parts.progress
    held = {(hold.scope, identity(hold.text)) for hold in parts.holds.listed()}
    placeable = [each for each in found.holds if each.project in scopes and each.text.strip()]
    wanted = [
        Hold(
            UNKNOWN_SCOPE if each.anywhere else scopes[each.project],
            parts.scrub(each.text),
            "",
            min(each.time or time.time(), time.time()),
        )
        for each in placeable
        if not ledger.has("hold", each.text)
    ]
    holds = [hold for hold in wanted if (hold.scope, identity(hold.text)) not in held]
    summaries = {
        id: text
        for id, text in found.summaries.items()
        if not progress.summary(id) and not ledger.has("summary", id)
    }
    cursors = {id: cursor for id, cursor in found.cursors.items() if not ledger.has("cursor", id, cursor)}
    private = [id for id in found.private_sessions if not ledger.has("private", id)]
    if not dry_run:
        parts.holds.put(holds)
        for each in placeable:
            ledger.add("hold", each.text)
        for id, text in summaries.items():
            progress.set_summary(id, parts.scrub(text))
            ledger.add("summary", id)
        for id, cursor in cursors.items():
            unseen = [turn for turn in cursor.skipped if turn > progress.cursor(id)]
            seen = [
                turn
                for turn in progress.turns_aside(id)
                if turn <= cursor.turn and turn not in cursor.skipped
            ]
            progress.finish(id, seen, cursor.turn)
            progress.set_aside(id, unseen)
            ledger.add("cursor", id, cursor)
        for id in private:
            parts.bindings.set_private(id, True)
            ledger.add("private", id)
        for path, file in placed.reads.items():
            note = parts.shelf.notes(layout.scope_of(path)).get(path)
            if note and (more := file.reads - parts.shelf.use(note).reads) > 0:
                parts.shelf.mark_read(path, max(file.last_read, parts.shelf.use(note).last_read), more)
        parts.sections.renew()
        parts.index.memory_changed()
        if private:
            parts.index.rescan()
    return {
        "holds": [hold.text for hold in holds],
        "summaries": len(summaries),
        "cursors": len(cursors),
        "private": len(private),
    }


def _propose(
    parts: Parts,
    found: Findings,
    placed: Placement,
    scopes: Mapping[Project | None, str],
    ledger: Ledger,
    *,
    dry_run: bool,
) -> list[Result]:
    made = []
    for proposal in found.proposals:
        if ledger.has("proposal", proposal.id) or any(edit.project not in scopes for edit in proposal.edits):
            continue
        reason = parts.scrub(proposal.reason)
        with found.trying(reason):
            if contents := placed.proposed(proposal):
                provenance = Provenance("import", proposal.session_id, reason=reason)
                id = None if dry_run else parts.proposals.propose(contents, provenance)
                made.append({"id": id, "reason": reason, "paths": list(contents)})
            else:
                found.leave(reason, "The memory is as it proposes already.")
            ledger.add("proposal", proposal.id)
    return made


def _describe(placed: Placement) -> Result:
    files = []
    for path, remark in placed.files.items():
        data = placed.contents[path]
        if layout.kind_of(path) == "note":
            note = parse_note(path, layout.as_text(data) or "")
            states = ["pinned" if note.pinned else "", note.hidden(time.time()), remark, note.problem]
            files.append({"path": path, "text": note.description, "remarks": list(filter(None, states))})
        else:
            count = len(describe(path, None, data).entries)
            text = f"the whole file, with {count} entries" if count > 1 else "the whole file"
            files.append({"path": path, "text": text, "remarks": []})
    entries = [{"path": path, "text": text} for path, text in placed.entries]
    return {"entries": entries, "files": files, "present": placed.present}


def _describe_rival(rival: Rival) -> Result:
    return {"patch": str(rival.patch), "id": rival.id, "name": rival.name}
