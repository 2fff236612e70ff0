"""Which files a person or a session means, and may touch."""

from datetime import date
from pathlib import Path
from typing import Literal

from sidecar.errors import Forbidden, Invalid, NotFound
from sidecar.history.bindings import Caller, local_path
from sidecar.memory import layout
from sidecar.operations.parts import Parts

TargetName = Literal["user", "global", "project", "daily"]


def resolve_place(parts: Parts, typed: str, cwd: str | None = None) -> str:
    """The repository's path for a live file, a workspace, a project's key, or a name such as USER.md."""
    live, scopes = parts.history.live, parts.history.repository.scopes
    parts.bindings.refresh()
    local = local_path(typed, cwd or parts.home.root)
    for scope in reversed(live.scopes()):
        if local.is_relative_to(folder := live.folder(scope).resolve()):
            path = f"{scope}/{local.relative_to(folder).as_posix()}".removesuffix("/.")
            if layout.kind_of(path) or path in (scope, f"{scope}/notes"):
                return path
    name = typed.replace("\\", "/").strip("/")
    spelled = {each.lower(): each for each in (layout.IDENTITY, layout.SOUL, layout.USER, layout.MEMORY)}
    for path in (name, f"global/{name}", f"projects/{name}"):
        path = spelled.get(path.lower(), path)
        if layout.kind_of(path) or path.removesuffix("/notes") in ("projects", *scopes, *live.scopes()):
            return path
    for scope, workspace in parts.history.projects.known().items():
        if Path(workspace).resolve() == local:
            return scope
    raise NotFound(
        f"{typed[:200]!r} is neither a memory file nor a project. `dsh-sidecar projects` lists those."
    )


def project_at(parts: Parts, workspace: str | None) -> str | None:
    return parts.bindings.scope_at(workspace) if workspace else None


def target_path(target: TargetName, project: str | None) -> str:
    if target in ("user", "global"):
        return layout.USER if target == "user" else layout.MEMORY
    scope = require_project(project)
    return (
        layout.daily_path(scope, date.today().isoformat()) if target == "daily" else layout.list_path(scope)
    )


def require_project(project: str | None) -> str:
    if not project:
        raise Invalid(
            "There is no project here, so nothing was saved or read. A project's facts do not belong in global "
            "memory: leave them unsaved, or work in a workspace."
        )
    return project


def readable_scopes(parts: Parts, caller: Caller) -> list[str]:
    return [layout.GLOBAL, *filter(None, [parts.bindings.scope_of(caller)])]


def require_included(parts: Parts, caller: Caller) -> None:
    if parts.bindings.is_excluded(caller):
        raise Forbidden("Memory is switched off for this session's preset or directory. Go on without it.")


def require_writer(parts: Parts, caller: Caller) -> None:
    if caller.subagent:
        raise Forbidden("A subagent can read memory but not write it. Tell your parent what is worth saving.")
    if parts.bindings.is_private(caller):
        raise Forbidden(
            "The user switched memory off for this session, so nothing is saved. `/memory on` undoes that."
        )
