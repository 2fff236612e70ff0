"""Listing and joining projects, their names in sync, and sharing a fact with the team."""

from pathlib import Path

from sidecar.history.joining import join_projects
from sidecar.history.sharing import Sharing
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.operations import Result, operation
from sidecar.projects.resolver import ScopeResolver
from sidecar.state import State
from sidecar.sync.names import SyncNames


@operation
def projects(history: History, resolver: ScopeResolver, sync_names: SyncNames, state: State) -> Result:
    """Every project, with the name that it is synced under, and the remote's projects that none here is."""
    resolver.refresh()
    names, excluded = sync_names.names(), sync_names.excluded()
    known = history.projects.known()
    found = [
        {
            "key": layout.key_of(scope),
            "path": known.get(scope),
            "registered": scope in history.projects.workspaces,
            "files": len(history.repository.files(scope)),
            "name": names.get(scope),
            "excluded": scope in excluded,
            "merged_into": layout.key_of(history.merges().get(scope, "")) or None,
        }
        for scope in sorted({*known, *history.repository.scopes} - {layout.GLOBAL})
    ]
    return {
        "projects": found,
        "remote_only": [name for name in state.mark("remote projects", []) if name not in names.values()],
    }


@operation
def link_project(
    history: History, resolver: ScopeResolver, sync_names: SyncNames, *, workspace: str, name: str
) -> Result:
    """Sync a project under `name`, which joins it with another machine's project of that name."""
    with history.long_job():
        sync_names.link(scope := resolver.scope_at(workspace), name)
    return {"key": layout.key_of(scope), "name": name}


@operation
def exclude_project(
    history: History, resolver: ScopeResolver, sync_names: SyncNames, *, workspace: str, excluded: bool = True
) -> Result:
    """Keep a project out of sync, both ways. What it has pushed already stays at the remote."""
    with history.long_job():
        sync_names.set_excluded(scope := resolver.scope_at(workspace), excluded)
    return {"key": layout.key_of(scope), "excluded": excluded}


@operation
def merge_projects(history: History, resolver: ScopeResolver, *, source: str, target: str) -> Result:
    """Move all of `source`'s memory and sessions to `target`, as one commit that `revert` undoes."""
    first, second = resolver.scope_at(source), resolver.scope_at(target)
    commit = join_projects(history, first, second)
    resolver.refresh()
    return {"commit": commit, "source": layout.key_of(first), "target": layout.key_of(second)}


@operation
def share(
    sharing: Sharing,
    resolver: ScopeResolver,
    *,
    text: str | None = None,
    workspace: str | None = None,
    cwd: str | None = None,
    replaces: str | None = None,
) -> Result:
    """Move an entry or a note to the project's AGENTS.md. Without `text`, only list the `candidates`.

    `replaces` names a line of that file which the entry takes the place of.
    """
    project = resolver.scope_at(workspace or cwd or "")
    file = sharing.team_file(project, workspace if workspace and Path(workspace).is_absolute() else cwd)
    if text is None:
        return {"file": str(file), "candidates": sharing.candidates(project, file)}
    return sharing.share(project, file, text, replaces)
