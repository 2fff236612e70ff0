"""Which project a session or a folder belongs to."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from sidecar.agents.dsh.registry import Registry, read_registry
from sidecar.errors import Invalid, NotFound
from sidecar.memory.layout import GLOBAL, project_scope
from sidecar.problems import Problems
from sidecar.projects.keys import Projects
from sidecar.sessions.catalogue import Catalogue
from sidecar.sessions.model import Session
from sidecar.sessions.privacy import Caller
from sidecar.settings.config import Config
from sidecar.signals import Signal


class ProjectFiles(Protocol):
    """The writer, which keeps the live files of the tracked projects."""

    def writing(self) -> AbstractContextManager[object]: ...

    def track(self, workspaces: Iterable[str]) -> None: ...

    def has_scope(self, scope: str) -> bool: ...


def local_path(typed: str, cwd: str | Path = "") -> Path:
    try:
        return Path(cwd, Path(typed).expanduser()).resolve()
    except (ValueError, RuntimeError, OSError):
        raise Invalid(f"{typed[:200]!r} is not a path on this machine.") from None


def directory_project(cwd: str) -> str:
    """The project of a directory under `scope.by_directory`: its git root, else itself."""
    start = Path(cwd).resolve()
    return str(next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start))


@lru_cache(maxsize=4096)
def _session_project(_id: str, cwd: str) -> str:
    """Looked up once for each session, since a search asks about them all."""
    return directory_project(cwd)


class ScopeResolver:
    def __init__(
        self,
        registry: Path,
        projects: Projects,
        files: ProjectFiles,
        catalogue: Catalogue,
        config: Config,
        problems: Problems,
    ) -> None:
        self.registry_file = registry
        self.projects = projects
        self.changed = Signal[[]]()  # the tracked workspaces did
        self._registry = Registry()
        self._files = files
        self._catalogue = catalogue
        self._config = config
        self._problems = problems
        self._seen: object = None
        config.changed.connect(self.refresh)

    def refresh(self, *, force: bool = False) -> None:
        """Follow the registry. This costs one `stat` while it is unchanged."""
        if not force and self._stamp() == self._seen:
            return
        with self._files.writing():
            stamp, projects = self._stamp(), self.projects
            try:
                self._registry = read_registry(self.registry_file)
                self._problems.clear("registry", "")
            except (Invalid, OSError) as error:
                self._problems.report("registry", "", f"{error} The last good one stays in use.")
            directories = projects.directories() if self._config.current.scope.by_directory else []
            before = projects.scopes
            self._files.track(dict.fromkeys([*self._registry.titles, *directories]))
            self._seen = stamp
            if projects.scopes != before:
                self.changed.emit()

    def workspace_of(self, session: Caller | Session) -> str | None:
        """Changes nothing, so it serves for old sessions too."""
        if isinstance(session, Session) and session.subagent:
            session = self._catalogue.caller(session)
        root = session.root if isinstance(session, Caller) else ""
        if workspace := self._registry.bindings.get(root or session.id):
            return workspace
        if session.cwd and self._config.current.scope.by_directory:
            return _session_project(root or session.id, session.cwd)
        return None

    def scope_of(self, session: Caller | Session) -> str | None:
        """The project of a session that is at work, if it has one."""
        self.refresh()
        workspace = self.workspace_of(session)
        return workspace and self._tracked(workspace)

    def readable_scopes(self, caller: Caller) -> list[str]:
        return [GLOBAL, *filter(None, [self.scope_of(caller)])]

    def project_at(self, place: str | None) -> str | None:
        return self.scope_at(place) if place else None

    def scope_at(self, place: str) -> str:
        """The project that a person means by a key, a workspace, or a folder inside one."""
        self.refresh()
        if self._files.has_scope(project_scope(place)):
            return project_scope(place)
        if not place.startswith("~") and not Path(place).anchor:  # it would start from the daemon's directory
            raise NotFound(
                f"{place[:200]!r} is neither a folder nor a project. `dsh-sidecar projects` lists those."
            )
        folder = local_path(place)
        known = {Path(path).resolve(): scope for path, scope in self.projects.scopes.items()}
        if folder not in known and self._config.current.scope.by_directory and folder.is_dir():
            return self._tracked(directory_project(str(folder)))
        if scope := next((known[each] for each in (folder, *folder.parents) if each in known), None):
            return scope
        raise NotFound(
            f"{folder} is not in a workspace. Add it as one in DSH's web UI or, for headless and SDK runs, "
            "run `dsh-sidecar config set scope.by_directory true`."
        )

    def _tracked(self, workspace: str) -> str:
        if scope := self.projects.scopes.get(workspace):
            return scope
        with self._files.writing():
            self.projects.add_directory(workspace)
            self.refresh(force=True)
            return self.projects.scopes[workspace]

    def _stamp(self) -> object:
        try:
            status = self.registry_file.stat()
        except OSError:
            return self._config.current.scope.by_directory
        return (status.st_ino, status.st_mtime_ns, status.st_size, self._config.current.scope.by_directory)
