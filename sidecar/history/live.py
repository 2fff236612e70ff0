"""The live files: the view of memory that people edit. Each file has its own base, the blob last seen there."""

import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from sidecar.errors import Forbidden, SidecarError, TooLarge, Unavailable
from sidecar.files import remove_file, write_file
from sidecar.history.journal import Journal
from sidecar.history.projects import KEY_FILE, Projects, is_linked
from sidecar.history.repository import Blobs, blob_id
from sidecar.memory.faults import find_fault
from sidecar.memory.layout import GLOBAL, MAX_FILE, kind_of, scope_of
from sidecar.paths import memory_folder
from sidecar.problems import Problems
from sidecar.state import State

# An editor may remove or empty a file on the way to saving it, and `rm -r` takes a folder file by file.
GRACE_SECONDS = 0.6
# A file that was written a moment ago may be only half there.
SETTLE_SECONDS = 0.02


class LiveFiles:
    def __init__(
        self, root: Path, projects: Projects, journal: Journal, state: State, problems: Problems
    ) -> None:
        self._journal = journal
        self._root = root
        self._projects = projects
        self._state = state
        self._problems = problems
        self._faults: dict[str, tuple[str | None, str]] = {}  # by path: the blob looked at, and its fault
        self._replaced: dict[str, str | None] = {}  # for each file just written: its base until then
        self.bases: dict[str, str] = dict(state.rows("SELECT path, blob FROM bases"))

    def scopes(self) -> list[str]:
        return [GLOBAL, *self._projects.workspaces]

    def folder(self, scope: str) -> Path:
        return self._root if scope == GLOBAL else memory_folder(self._projects.workspaces[scope])

    def locate(self, path: str) -> Path:
        scope = scope_of(path)
        return self.folder(scope) / path.removeprefix(f"{scope}/")

    def listing(self, scope: str) -> set[str]:
        """The paths that a scope's folder holds, or held when last seen."""
        folder, found = self.folder(scope), {path for path in self.bases if scope_of(path) == scope}
        for inside in ("", "notes/"):
            with suppress(OSError):  # a file that is known and cannot be read is reported when it is read
                found.update(f"{scope}/{inside}{file.name}" for file in (folder / inside).iterdir())
        return set(filter(kind_of, found))

    def is_present(self, scope: str) -> bool:
        """Whether a scope's folder is there. One that left, came back or was swapped gets new bases."""
        identity: list[object] | None = None
        if scope == GLOBAL:
            identity = [str(self._root)]
        elif scope not in self._projects.workspaces:
            return False
        elif self._projects.has_folder(scope):
            with suppress(FileNotFoundError):
                key_file = (self.folder(scope) / KEY_FILE).stat()
                identity = [str(self.folder(scope)), key_file.st_ino, key_file.st_ctime_ns]
        if identity != self._state.mark(f"folder:{scope}"):
            self.set_bases(
                {path: self._old_version(path) if identity else None for path in self.listing(scope)}
            )
            self._state.set_mark(f"folder:{scope}", identity)
        return identity is not None

    def is_occupied(self, scope: str) -> bool:
        """Whether a folder without our key holds memory files, and is not just in the middle of its removal."""
        if self.listing(scope) and self._journal.commits([scope], limit=1):
            time.sleep(GRACE_SECONDS)
        return bool(self.listing(scope))

    def claim(self, scope: str) -> bool:
        """Make a project's folder, or put our key in one that someone else made, if that is possible."""
        workspace = self._projects.workspaces.get(scope)
        if (
            workspace
            and workspace.is_dir()
            and not (self.is_present(scope) or self._projects.is_displaced(scope))
        ):
            self._refuse_links(scope, self.folder(scope))
            self._projects.make_folder(scope)
        return self.is_present(scope)

    def read(self, path: str) -> bytes | None:
        file = self.locate(path)
        self._refuse_links(scope_of(path), file)
        try:
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                raise Forbidden(f"{file} is not a regular file, so it is neither read nor written.")
            if status.st_size > MAX_FILE:
                raise TooLarge(f"{file} is larger than the limit of 1 MiB. Its last version stays in use.")
            return file.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Unavailable(f"Cannot read {file}: {error.strerror}.") from error

    def edits(self, paths: Collection[str]) -> dict[str, bytes | None]:
        """Those of `paths` that differ from their base, once a save under way has had time to finish."""
        earlier = edits = self._differing(paths)
        deadline = time.monotonic() + GRACE_SECONDS
        while edits and time.monotonic() < deadline:
            time.sleep(SETTLE_SECONDS)
            earlier, edits = edits, self._differing(edits)
            if edits == earlier and all(edits.values()):
                break
        present = {scope for scope in set(map(scope_of, edits)) if self.is_present(scope)}
        return {
            path: data
            for path, data in edits.items()
            if scope_of(path) in present
            and blob_id(data) != self.bases.get(path)
            and (data or data == earlier[path])  # else the time ran out in the middle of yet another save
        }

    def write(self, path: str, data: bytes | None) -> bool:
        """Bring a file up to date, unless someone has changed it since its base."""

        def unchanged() -> bool:
            return blob_id(self.read(path)) == self.bases.get(path)

        if not unchanged():
            return False
        if data is None:
            remove_file(self.locate(path))
        elif not self._replace(path, data, unchanged):
            return False
        self._replaced[path] = self.bases.get(path)
        self.set_bases({path: blob_id(data)})
        self._inspect(path, data)
        return True

    def overtaken(self) -> Collection[str]:
        """The files saved over in the moment since we wrote them, which get their earlier base again.

        No person reacts that fast: such a save started from the earlier version, and deletes nothing of ours.
        """
        replaced, self._replaced = self._replaced, {}
        saves = self._differing(replaced)
        stale = {path: replaced[path] for path, data in saves.items() if blob_id(data) != replaced[path]}
        if stale:
            self.set_bases(stale)
        return stale

    def set_bases(self, blobs: Blobs) -> None:
        with self._state.transaction(durable=bool(blobs)) as db:
            db.executemany("DELETE FROM bases WHERE path = ?", [(path,) for path in blobs])
            db.executemany("INSERT INTO bases VALUES (?, ?)", [pair for pair in blobs.items() if pair[1]])
        for path, blob in blobs.items():
            if blob:
                self.bases[path] = blob
            else:
                self.bases.pop(path, None)

    def _replace(self, path: str, data: bytes, unchanged: Callable[[], bool]) -> bool:
        """A save in place can land in the old file after the last check. It is put back, to be taken in."""
        file, base = self.locate(path).resolve(), self.bases.get(path)  # a home file may be a link
        # Windows replaces no file that is open, whether we have it or an editor does.
        with file.open("rb") if base and sys.platform != "win32" else BytesIO() as old:
            if not write_file(file, data, unchanged=unchanged):
                return False
            late = old.read()
        if late and blob_id(late) != base:
            write_file(file, late)
            return False
        return True

    def _old_version(self, path: str) -> str | None:
        """A file that we have seen before merely lags. Any other has no base, so it can only add."""
        with suppress(SidecarError):
            if (blob := blob_id(self.read(path))) in self._journal.blobs(path):
                return blob
        return None

    def _differing(self, paths: Iterable[str]) -> dict[str, bytes | None]:
        edits = {}
        for path in paths:
            try:
                data = self.read(path)
            except SidecarError as error:
                self._problems.report("file", path, str(error))
                continue
            self._inspect(path, data)
            if blob_id(data) != self.bases.get(path):
                edits[path] = data
        return edits

    def _refuse_links(self, scope: str, file: Path) -> None:
        if scope != GLOBAL and is_linked(self._projects.workspaces[scope], file):
            raise Forbidden(
                f"{file} is a symlink, or lies behind one. A project's links are never followed, so it is "
                "neither read nor written. Put a real file or folder in its place."
            )

    def _inspect(self, path: str, data: bytes | None) -> None:
        blob = blob_id(data)
        if self._faults.get(path, (None, ""))[0] != blob:
            self._faults[path] = blob, find_fault(path, data or b"")
        if fault := self._faults.get(path, (None, ""))[1]:
            self._problems.report("file", path, f"{self.locate(path)}: {fault}")
        else:
            self._problems.clear("file", path)
