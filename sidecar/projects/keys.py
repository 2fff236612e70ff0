"""Which folder is which project.

A path is only where a project is now. The key file in its memory folder, and its repository, say which one it is.
"""

import os
import secrets
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sidecar.files import TEMP_SUFFIX, make_folder, write_file
from sidecar.memory.layout import is_key, key_of, project_scope
from sidecar.memory.notes import slug
from sidecar.paths import memory_folder
from sidecar.projects.repositories import WorkTree, find_work_tree, git
from sidecar.state import State

KEY_FILE = ".key"
_NAME_SURROGATE = 0x20000000  # on Windows: a link or a junction, and not merely a file in OneDrive
_IGNORE_ALL = b"# Delete this file to share the project's memory through git.\n*\n"


class Projects:
    def __init__(self, state: State, origin_name: Callable[[Path], str | None]) -> None:
        """`origin_name` is the same for every clone of a repository."""
        self._state = state
        self._origin_name = origin_name
        self.workspaces: Mapping[str, Path] = {}  # by scope; only these have live files
        self.scopes: Mapping[str, str] = {}  # by workspace path
        self.merged: Mapping[
            str, str
        ] = {}  # by the scope of a project that was merged: the one that it is part of

    def track(self, workspaces: Iterable[str], *, add: bool = False) -> None:
        """Follow these workspaces or, with `add`, these too."""
        found = {path: project_scope(self._identify(Path(path))) for path in workspaces}
        kept = {path: scope for path, scope in self.scopes.items() if add and scope not in found.values()}
        # A project that has moved was found twice, and its record has the newer place.
        known = self.known()
        self.scopes = {path: scope for path, scope in (kept | found).items() if known.get(scope) == path}
        self.workspaces = {
            scope: Path(path) for path, scope in self.scopes.items() if scope not in self.merged
        }

    def known(self) -> dict[str, str]:
        """The last path of every project that was ever tracked, by scope, unless another is there now."""
        return {project_scope(key): path for key, path in self._state.rows("SELECT key, path FROM projects")}

    def known_at(self, workspace: Path) -> str | None:
        """The scope that `known` gives this path for."""
        return (key := self._stored(workspace)) and project_scope(key)

    def is_current(self, workspace: str) -> bool:
        """Whether the project that is tracked at a path is still the one there."""
        scope, stamp = self.scopes.get(workspace), _stamp(Path(workspace))
        is_same = bool(scope) and stamp in ("", self._recorded(key_of(scope or ""))[0])
        return is_same and not self._cloned_again(Path(workspace))

    def main_tree(self, tree: WorkTree) -> Path:
        """A git folder that is kept apart from its main work tree does not name it, but we may have seen that."""
        query = "SELECT path FROM projects JOIN repositories USING (key) WHERE stamp = ? ORDER BY repositories.rowid"
        seen = self._state.value(query, f"{tree.stamp}/.") if tree.main == tree.common else None
        there = find_work_tree(Path(seen)) if seen else None
        return there.top if there and there.git_folder == tree.common else tree.main

    def former(self, workspace: str, when: float) -> str | None:
        """The project that was at a path at that time, if another has taken its place since."""
        query = "SELECT key FROM former_projects WHERE path = ? AND until > ? ORDER BY until"
        return (key := self._state.value(query, workspace, when)) and project_scope(key)

    def same_repository(self) -> list[list[str]]:
        """Groups of projects that are clones or worktrees of one repository."""
        groups = defaultdict(list)
        for key, stamp, origin in self._state.rows(
            "SELECT key, stamp, origin FROM repositories ORDER BY rowid"
        ):
            if project_scope(key) not in self.merged:
                groups[origin or stamp].append(project_scope(key))
        return [group for group in groups.values() if len(group) > 1]

    def mark_unregistered(self, workspace: str) -> None:
        """Remember a project that was found by its folder, since no registry lists it."""
        self._state.rows("UPDATE projects SET by_directory = 1 WHERE path = ?", workspace)

    def adopt(self, key: str, workspace: str) -> None:
        """Reserve a key for a workspace that no registry lists yet, unless either is known already."""
        self._state.rows("INSERT OR IGNORE INTO projects VALUES (?, ?, 0)", key, workspace)

    def unregistered(self) -> list[str]:
        return [path for (path,) in self._state.rows("SELECT path FROM projects WHERE by_directory")]

    def has_folder(self, scope: str) -> bool:
        """A key file that git tracks is the same in every clone, so any key will do there."""
        workspace = self.workspaces[scope]
        found = _read_key(workspace)
        return found == key_of(scope) or (found is not None and _is_tracked(workspace))

    def is_displaced(self, scope: str) -> bool:
        """Whether another project has moved into this one's workspace, which the next `track` will follow."""
        workspace = self.workspaces.get(scope)
        return bool(workspace and not self.has_folder(scope) and self._key_for(workspace) != key_of(scope))

    def make_folder(self, scope: str) -> None:
        """A folder that someone else made gets no .gitignore: it may be shared on purpose."""
        folder = memory_folder(self.workspaces[scope])
        make_folder(folder)
        tracked = git(folder, "cat-file", "blob", f":./{KEY_FILE}") if find_work_tree(folder) else None
        if tracked is None and all(file.name.endswith(TEMP_SUFFIX) for file in folder.iterdir()):
            write_file(folder / ".gitignore", _IGNORE_ALL)
        if tracked is None or not (folder / KEY_FILE).exists():
            write_file(folder / KEY_FILE, tracked or f"{key_of(scope)}\n".encode())

    def _identify(self, workspace: Path) -> str:
        stored, stamp = self._stored(workspace), _stamp(workspace)
        key = self._key_for(workspace) or f"{slug(workspace.name)[:40] or 'project'}-{secrets.token_hex(3)}"
        if key != stored:
            with self._state.transaction(durable=True) as db:
                if stored:
                    # The stamp ends with the time at which the new repository was made.
                    until = int(stamp.partition("/")[0].partition(":")[2] or 0) / 1e9 or time.time()
                    db.execute(
                        "INSERT INTO former_projects VALUES (?, ?, ?)", (stored, str(workspace), until)
                    )
                db.execute(
                    "REPLACE INTO projects VALUES (?1, ?2, coalesce((SELECT max(by_directory) FROM projects "
                    "WHERE key = ?1 OR path = ?2), 0))",
                    (key, str(workspace)),
                )
        if stamp and (record := (stamp, self._origin_name(workspace) or "")) != self._recorded(key):
            query = "INSERT INTO repositories VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET stamp = ?2, origin = ?3"
            self._state.rows(query, key, *record)
        return key

    def _key_for(self, workspace: Path) -> str | None:
        """None for a new project."""
        if key := self._cloned_again(workspace):
            return key
        stored, found, stamp = self._stored(workspace), _read_key(workspace), _stamp(workspace)
        was, origin = self._recorded(stored or "")
        is_same = not (stamp and was) or stamp == was
        if stored and is_same and (found in (None, stored) or _is_tracked(workspace)):
            return stored
        if found and (found == stored or self._is_free(found)):
            return found
        if stored and (
            is_same or (origin and origin == self._origin_name(workspace))
        ):  # or cloned again in place
            return stored
        moved = (
            key
            for (key,) in self._state.rows(
                "SELECT key FROM repositories WHERE stamp = ? ORDER BY rowid", stamp
            )
        )
        return next(filter(self._is_free, moved), None)

    def _cloned_again(self, workspace: Path) -> str | None:
        """The project that was here, if a clone of it was taken for a new one before git had set its origin."""
        formers = dict(
            self._state.rows(
                "SELECT origin, key FROM former_projects JOIN repositories USING (key) "
                "WHERE path = ? AND origin != '' AND key NOT IN (SELECT key FROM projects) ORDER BY until",
                str(workspace),
            )
        )
        stored = formers and self._stored(workspace)
        is_unused = stored and not self._recorded(stored)[1] and _read_key(workspace) != stored
        return formers.get(self._origin_name(workspace)) if is_unused else None

    def _is_free(self, key: str) -> bool:
        """A moved project keeps its key. A copy, whose original still exists, does not."""
        owner = self._state.value("SELECT path FROM projects WHERE key = ?", key)
        if not owner or not Path(owner).is_dir():
            return True
        if found := _read_key(Path(owner)):
            return found != key and not _is_tracked(Path(owner))
        return self._recorded(key)[0] not in ("", _stamp(Path(owner)))

    def _stored(self, workspace: Path) -> str | None:
        key: str | None = self._state.value("SELECT key FROM projects WHERE path = ?", str(workspace))
        return key

    def _recorded(self, key: str) -> tuple[str, str]:
        """The stamp and the origin of a project's repository, as last seen."""
        rows = self._state.rows("SELECT stamp, origin FROM repositories WHERE key = ?", key)
        return rows[0] if rows else ("", "")


def _stamp(workspace: Path) -> str:
    """Tells a repository, and a folder in it, from any other. Empty outside a repository."""
    tree = find_work_tree(workspace) if workspace.is_dir() else None
    return f"{tree.stamp}/{workspace.relative_to(tree.top).as_posix()}" if tree else ""


def _is_tracked(workspace: Path) -> bool:
    """Whether git tracks the key file."""
    tree = find_work_tree(workspace)
    with suppress(OSError):
        return bool(tree and _in_index(workspace, (tree.git_folder / "index").stat().st_mtime_ns))
    return False


@lru_cache(maxsize=256)
def _in_index(workspace: Path, _index_time: int) -> bool:
    return bool(git(memory_folder(workspace), "ls-files", "--", KEY_FILE))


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
