"""Which project a session or a folder belongs to, and which sessions are kept away from memory."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field

from sidecar.errors import Invalid, NotFound
from sidecar.harness.logs import Session
from sidecar.harness.registry import Registry, directory_project, is_excluded, read_registry
from sidecar.history.writer import History
from sidecar.memory.layout import project_scope
from sidecar.problems import Problems
from sidecar.settings import ConfigFile
from sidecar.state import State


class Caller(BaseModel, frozen=True):
    """A session, as far as its scope depends on it."""

    id: str = Field(min_length=1)
    root: str = ""  # for a subagent: the person's session that it works for, whose `cwd` and `preset` count
    cwd: str = ""
    preset: str = ""
    subagent: bool = False


def local_path(typed: str, cwd: str | Path = "") -> Path:
    try:
        return Path(cwd, Path(typed).expanduser()).resolve()
    except (ValueError, RuntimeError, OSError):
        raise Invalid(f"{typed[:200]!r} is not a path on this machine.") from None


class Bindings:
    def __init__(
        self, registry: Path, history: History, config: ConfigFile, state: State, problems: Problems
    ) -> None:
        self.path = registry
        self.registry = Registry()
        self.listeners: list[Callable[[], None]] = []  # told when the tracked workspaces change
        self.find_session: Callable[[str], Session | None] = lambda _: None
        self._history = history
        self._config = config
        self._state = state
        self._problems = problems
        self._seen: object = None
        self._private = {id for (id,) in state.rows("SELECT session_id FROM private_sessions")}

    def refresh(self, *, force: bool = False) -> None:
        """Follow the registry. This costs one `stat` while it is unchanged."""
        if not force and self._stamp() == self._seen:
            return
        with self._history.lock:
            stamp, projects = self._stamp(), self._history.projects
            try:
                self.registry = read_registry(self.path)
                self._problems.clear("registry", "")
            except (Invalid, OSError) as error:
                self._problems.report("registry", "", f"{error} The last good one stays in use.")
            directories = projects.directories() if self._config.current.scope.by_directory else []
            before = projects.scopes
            self._history.track(dict.fromkeys([*self.registry.titles, *directories]))
            self._seen = stamp
            for listener in self.listeners if projects.scopes != before else ():
                listener()

    def caller(self, session: Session) -> Caller:
        root, passed = session, {session.id}
        while root.subagent and root.parent not in passed and (parent := self.find_session(root.parent)):
            passed.add(parent.id)
            root = parent
        return Caller(
            id=session.id,
            root=root.parent if root.subagent else root.id,
            cwd=root.cwd,
            preset=root.preset,
            subagent=session.subagent,
        )

    def workspace_of(self, caller: Caller) -> str | None:
        """Changes nothing, so it serves for old sessions too."""
        if workspace := self.registry.bindings.get(caller.root or caller.id):
            return workspace
        return (
            directory_project(caller.cwd) if caller.cwd and self._config.current.scope.by_directory else None
        )

    def scope_of(self, caller: Caller) -> str | None:
        """The project of a session that is at work, if it has one."""
        self.refresh()
        workspace = self.workspace_of(caller)
        return workspace and self._tracked(workspace)

    def scope_at(self, place: str) -> str:
        """The project that a person means by a key, a workspace, or a folder inside one."""
        self.refresh()
        scopes = self._history.projects.scopes
        if project_scope(place) in {*scopes.values(), *self._history.repository.scopes}:
            return project_scope(place)
        if not place.startswith("~") and not Path(place).anchor:  # it would start from the daemon's directory
            raise NotFound(
                f"{place[:200]!r} is neither a folder nor a project. `dsh-sidecar projects` lists those."
            )
        folder = local_path(place)
        known = {Path(path).resolve(): scope for path, scope in scopes.items()}
        if folder not in known and self._config.current.scope.by_directory and folder.is_dir():
            return self._tracked(directory_project(str(folder)))
        if scope := next((known[each] for each in (folder, *folder.parents) if each in known), None):
            return scope
        raise NotFound(
            f"{folder} is not in a workspace. Add it as one in DSH's web UI or, for headless and SDK runs, "
            "run `dsh-sidecar config set scope.by_directory true`."
        )

    def is_excluded(self, caller: Caller) -> bool:
        return is_excluded(self._config.current.scope, caller.cwd, caller.preset)

    def is_private(self, caller: Caller) -> bool:
        return not self._private.isdisjoint((caller.id, caller.root))

    def set_private(self, session_id: str, private: bool) -> None:
        with self._state.transaction(durable=True) as db:
            db.execute("DELETE FROM private_sessions WHERE session_id = ?", (session_id,))
            if private:
                db.execute("INSERT INTO private_sessions VALUES (?)", (session_id,))
        self._state.save_opt_outs()
        (self._private.add if private else self._private.discard)(session_id)

    def admits(self, session: Session) -> bool:
        """Whether a session may be indexed and learned from."""
        caller = self.caller(session)
        return not self.is_excluded(caller) and not self.is_private(caller)

    def _tracked(self, workspace: str) -> str:
        with self._history.lock:
            if workspace not in self._history.projects.scopes:
                self._history.projects.add_directory(workspace)
                self.refresh(force=True)
            return self._history.projects.scopes[workspace]

    def _stamp(self) -> object:
        try:
            status = self.path.stat()
        except OSError:
            return self._config.current.scope.by_directory
        return (status.st_ino, status.st_mtime_ns, status.st_size, self._config.current.scope.by_directory)
