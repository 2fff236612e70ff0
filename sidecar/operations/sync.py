"""Sync through a git remote, and which project is which there."""

from sidecar.errors import NotFound
from sidecar.history.targets import Targets
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.operations import Result, operation
from sidecar.projects.resolver import ScopeResolver
from sidecar.state import State
from sidecar.sync.exchange import Sync
from sidecar.sync.names import SyncNames


@operation
def remote_add(exchange: Sync, *, url: str) -> Result:
    """Set the one git remote that memory is synced through."""
    exchange.set_remote(url.strip())
    return exchange.status()


@operation
def remote_remove(exchange: Sync) -> Result:
    """Stop syncing. Nothing is deleted, here or there."""
    exchange.set_remote(None)
    return exchange.status()


@operation
def remote(exchange: Sync) -> Result:
    """The remote, and how the last sync went: `off`, `new`, `synced`, `offline` or `failed`."""
    return exchange.status()


@operation
def sync(exchange: Sync, resolver: ScopeResolver) -> Result:
    """Merge the remote's memory into ours, and push ours. Being offline is a state, not an error."""
    resolver.refresh()
    return exchange.run()


@operation
def allow(history: History, targets: Targets, *, path: str, cwd: str | None = None) -> Result:
    """Declare that what looks like a credential in a file is none, so that the file is synced as it is."""
    path = targets.resolve(path, cwd)
    with history.writing(path) as repository:
        text = f"{path}\n{repository.text(path)}"
        if not (lines := history.live.flagged(path, text)):
            raise NotFound(f"Nothing in {path} is taken for a credential.")
        history.live.allow(path, text)
    return {"path": path, "lines": len(lines)}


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
