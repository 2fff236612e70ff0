"""Which sessions and memory files a search reaches. A filter runs once per source, so none touches the disk."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from sidecar.errors import NotFound
from sidecar.harness.logs import Session
from sidecar.harness.registry import directory_project
from sidecar.history.bindings import Caller
from sidecar.memory import layout
from sidecar.operations.moments import parse_moment
from sidecar.operations.parts import Parts
from sidecar.search.ranking import Scope
from sidecar.search.store import Source

Moment = str | Annotated[int, Field(ge=0, le=10**15)]  # a number is milliseconds since 1970


def window(after: Moment | None, before: Moment | None) -> Scope:
    """A date stands for its start: `after` includes that day, and `before` does not."""
    return Scope(after=_milliseconds(after), before=_milliseconds(before))


def workspace_of(parts: Parts, session: Session) -> str | None:
    bindings = parts.bindings
    caller = bindings.caller(session) if session.subagent else None
    id, cwd = (caller.root, caller.cwd) if caller else (session.id, session.cwd)
    if workspace := bindings.registry.bindings.get(id):
        return workspace
    if cwd and parts.config.current.scope.by_directory:
        return _directory_project(cwd, len(parts.history.projects.scopes))
    return None


def within_workspace(parts: Parts, scope: Scope, workspace: str | None) -> Scope:
    """A person's filter: that project's sessions and memory. What is no workspace matches nothing."""
    parts.bindings.refresh()
    if not workspace:
        return scope
    try:
        project = parts.history.projects.scopes.get(workspace) or parts.bindings.scope_at(workspace)
    except NotFound:
        return replace(scope, allows=lambda _: False)
    projects = parts.history.projects.scopes

    def allows(source: Source) -> bool:
        if source.session:
            return projects.get(workspace_of(parts, source.session) or "") == project
        return layout.scope_of(source.key) == project

    return replace(scope, allows=allows)


class Reach:
    """What one session may find. A subagent has its parent's."""

    def __init__(self, parts: Parts, caller: Caller) -> None:
        self._parts = parts
        self._caller = caller
        self._settings = parts.config.current
        self._scopes = (layout.GLOBAL, parts.bindings.scope_of(caller))
        self._workspace = parts.bindings.workspace_of(caller)

    def narrow(self, scope: Scope) -> Scope:
        return replace(scope, allows=self._allows, prefers=self._prefers)

    def may_read(self, session: Session) -> bool:
        if self._settings.search.isolate_workspaces:
            if workspace_of(self._parts, session) != self._workspace:
                return False
            # Having no workspace is not sharing one.
            if not self._workspace and self._parts.bindings.caller(session).cwd != self._caller.cwd:
                return False
        return self._parts.bindings.admits(session)  # the index follows a new exclusion a moment later

    def _allows(self, source: Source) -> bool:
        if source.session:
            return source.session.id != self._caller.id and self.may_read(source.session)
        if source.key.startswith("global/notes/"):
            return self._settings.notes.user_scope
        return layout.scope_of(source.key) in self._scopes

    def _prefers(self, source: Source) -> bool:
        return bool(self._workspace) and (
            not source.session or workspace_of(self._parts, source.session) == self._workspace
        )


@lru_cache(maxsize=4096)
def _directory_project(cwd: str, _projects: int) -> str:
    """Looked up again when the number of projects changes, as it does once a session works in a new git root."""
    return directory_project(cwd)


def _milliseconds(moment: Moment | None) -> int | None:
    if not isinstance(moment, str):
        return moment
    text = moment.strip()
    if text.isdecimal() and 11 <= len(text) <= 15:
        return int(text)
    return int(parse_moment(text) * 1000) if text else None
