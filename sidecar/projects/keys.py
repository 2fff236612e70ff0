"""Which workspace is which project. The key file in a project's memory folder decides."""

import os
import secrets
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from sidecar.files import TEMP_SUFFIX, make_folder, write_file
from sidecar.memory.layout import is_key, key_of, project_scope
from sidecar.memory.notes import slug
from sidecar.paths import memory_folder
from sidecar.state import State

KEY_FILE = ".key"
_NAME_SURROGATE = 0x20000000  # on Windows: a link or a junction, and not merely a file in OneDrive
_IGNORE_ALL = b"# Delete this file to share the project's memory through git.\n*\n"


class Projects:
    def __init__(self, state: State) -> None:
        self._state = state
        self.workspaces: Mapping[str, Path] = {}  # by scope; only these have live files
        self.scopes: Mapping[str, str] = {}  # by workspace path

    def track(self, workspaces: Iterable[str]) -> None:
        self.scopes = {path: project_scope(self._identify(Path(path))) for path in workspaces}
        self.workspaces = {scope: Path(path) for path, scope in self.scopes.items()}

    def known(self) -> dict[str, str]:
        """The last path of every project that was ever tracked, by scope."""
        return {project_scope(key): path for key, path in self._state.rows("SELECT key, path FROM projects")}

    def add_directory(self, workspace: str) -> None:
        """Remember a project that `scope.by_directory` found, since no registry lists it."""
        self._state.rows(
            "UPDATE projects SET by_directory = 1 WHERE key = ?", self._identify(Path(workspace))
        )

    def adopt(self, key: str, workspace: str) -> None:
        """Reserve a key for a workspace that no registry lists yet, unless either is known already."""
        self._state.rows("INSERT OR IGNORE INTO projects VALUES (?, ?, 0)", key, workspace)

    def directories(self) -> list[str]:
        return [path for (path,) in self._state.rows("SELECT path FROM projects WHERE by_directory")]

    def has_folder(self, scope: str) -> bool:
        return _read_key(self.workspaces[scope]) == key_of(scope)

    def is_displaced(self, scope: str) -> bool:
        """Whether another project has moved into this one's workspace, which the next `track` will follow."""
        workspace = self.workspaces.get(scope)
        found = _read_key(workspace) if workspace else None
        return found is not None and found != key_of(scope) and self._is_free(found)

    def make_folder(self, scope: str) -> None:
        """A folder that someone else made gets no .gitignore: it may be shared on purpose."""
        folder = memory_folder(self.workspaces[scope])
        make_folder(folder)
        if all(file.name.endswith(TEMP_SUFFIX) for file in folder.iterdir()):
            write_file(folder / ".gitignore", _IGNORE_ALL)
        write_file(folder / KEY_FILE, f"{key_of(scope)}\n".encode())

    def _identify(self, workspace: Path) -> str:
        stored: str | None = self._state.value("SELECT key FROM projects WHERE path = ?", str(workspace))
        found = _read_key(workspace)
        key = found if found and found != stored and self._is_free(found) else stored
        key = key or f"{slug(workspace.name)[:40] or 'project'}-{secrets.token_hex(3)}"
        if key != stored:
            with self._state.transaction(durable=True) as db:
                db.execute("REPLACE INTO projects VALUES (?, ?, 0)", (key, str(workspace)))
        return key

    def _is_free(self, key: str) -> bool:
        """A moved project keeps its key. A copy, whose original still exists, does not."""
        owner = self._state.value("SELECT path FROM projects WHERE key = ?", key)
        return not owner or not Path(owner).is_dir() or _read_key(Path(owner)) not in (None, key)


def is_linked(workspace: Path, path: Path) -> bool:
    """Whether the way from a workspace down to `path` passes a symlink or a junction."""
    names = path.parts[len(workspace.parts) :]
    for depth in range(1, len(names) + 1):
        try:
            status = os.lstat(os.path.join(workspace, *names[:depth]))  # noqa: PTH118 (it is on every write's path)
        except OSError:
            return False
        if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) & _NAME_SURROGATE:
            return True
    return False


def _read_key(workspace: Path) -> str | None:
    path = memory_folder(workspace) / KEY_FILE
    try:
        if not path.is_file() or is_linked(workspace, path):
            return None
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            key = file.read(200).strip()
    except OSError:
        return None
    return key if is_key(key) else None
