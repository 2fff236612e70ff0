"""Sync through a git remote, and which project is which there."""

import time
from dataclasses import asdict

from sidecar.errors import Invalid, NotFound, SidecarError
from sidecar.history.remote import Offline, shown
from sidecar.memory import layout
from sidecar.operations import Result, operation
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.operations.places import resolve_place


@operation
def remote_add(parts: Parts, *, url: str) -> Result:
    """Set the one git remote that memory is synced through."""
    url = url.strip()
    if not url or url.startswith("-") or "::" in url.partition("/")[0] or not url.isprintable():
        raise Invalid(f"{shown(url)[:200]!r} is not a git address. Give an https or ssh URL, or a folder.")
    return _set_remote(parts, url)


@operation
def remote_remove(parts: Parts) -> Result:
    """Stop syncing. Nothing is deleted, here or there."""
    return _set_remote(parts, None)


@operation
def remote(parts: Parts) -> Result:
    """The remote, and how the last sync went: `off`, `new`, `synced`, `offline` or `failed`."""
    url = parts.state.mark("remote")
    last: Result = parts.state.mark("sync") or {"state": "new" if url else "off"}
    return {"url": url and shown(url), "time": None, "message": "", "synced": None} | last


@operation
def sync(parts: Parts) -> Result:
    """Merge the remote's memory into ours, and push ours. Being offline is a state, not an error."""
    with parts.sync.lock:
        if not (url := parts.state.mark("remote")):
            raise NotFound("Sync is off. `dsh-sidecar remote add URL` switches it on.")
        parts.bindings.refresh()
        try:
            exchange = asdict(parts.sync.run(url))
        except Offline as error:
            return _record(parts, "offline", str(error))
        except SidecarError as error:
            _record(parts, "failed", str(error))
            raise
        parts.state.set_mark("remote projects", exchange.pop("remote_projects"))
        message = _left_out(exchange["skipped"], exchange["held_back"])
        return _record(parts, "synced", message) | exchange


@operation
def allow(parts: Parts, *, path: str, cwd: str | None = None) -> Result:
    """Declare that what looks like a credential in a file is none, so that the file is synced as it is."""
    path = resolve_place(parts, path, cwd)
    with parts.history.writing(path) as repository:
        text = f"{path}\n{repository.text(path)}"
        if not (lines := parts.history.live.flagged(path, text)):
            raise NotFound(f"Nothing in {path} is taken for a credential.")
        parts.history.live.allow(path, text)
    return {"path": path, "lines": len(lines)}


@operation
def projects(parts: Parts) -> Result:
    """Every project, with the name that it is synced under, and the remote's projects that none here is."""
    parts.bindings.refresh()
    history, names, excluded = parts.history, parts.links.names(), parts.links.excluded()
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
        "remote_only": [
            name for name in parts.state.mark("remote projects", []) if name not in names.values()
        ],
    }


@operation
def link_project(parts: Parts, *, workspace: str, name: str) -> Result:
    """Sync a project under `name`, which joins it with another machine's project of that name."""
    with parts.sync.lock:
        parts.links.link(scope := parts.bindings.scope_at(workspace), name)
    return {"key": layout.key_of(scope), "name": name}


@operation
def exclude_project(parts: Parts, *, workspace: str, excluded: bool = True) -> Result:
    """Keep a project out of sync, both ways. What it has pushed already stays at the remote."""
    with parts.sync.lock:
        parts.links.set_excluded(scope := parts.bindings.scope_at(workspace), excluded)
    return {"key": layout.key_of(scope), "excluded": excluded}


def _left_out(skipped: list[str], held_back: list[str]) -> str:
    lines = [f"Not synced, as a link, over 1 MiB or not UTF-8: {', '.join(skipped[:5])}"] if skipped else []
    if held_back:
        lines.append(
            f"Not pushed, as it seems to hold a credential or a purged text: {', '.join(held_back[:5])}. "
            "Take that out, or use `dsh-sidecar purge`. If it is no secret, run `dsh-sidecar allow FILE`."
        )
    return " ".join(lines)


def _set_remote(parts: Parts, url: str | None) -> Result:
    with parts.sync.lock, parts.state.transaction(durable=True):
        parts.sync.drop_cache()
        for name, value in (("remote", url), ("sync", None), ("remote projects", [])):
            parts.state.set_mark(name, value)
    return remote(parts)


def _record(parts: Parts, state: str, message: str) -> Result:
    now = iso(time.time())
    synced = now if state == "synced" else remote(parts)["synced"]
    parts.state.set_mark("sync", {"state": state, "time": now, "message": message, "synced": synced})
    return remote(parts)
