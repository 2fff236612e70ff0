"""The objects of a new commit, built in memory and written together. libgit2 would fsync twice for each in turn."""

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

from sidecar.files import replace
from sidecar.history.staging import Staging, sync_folders

# A large tree is mostly ids, which deflate slowly and badly. Packing stores it as a small delta later.
_MOST_DEFLATED = 1 << 16  # bytes


class NewObjects:
    def __init__(self, git_folder: Path) -> None:
        self._git_folder = git_folder
        self._objects: dict[str, bytes] = {}

    def add(self, kind: str, data: bytes) -> str:
        whole = b"%s %d\0%s" % (kind.encode(), len(data), data)
        id = hashlib.sha1(whole, usedforsecurity=False).hexdigest()
        self._objects[id] = whole
        return id

    def write(self, refs: Mapping[str, str]) -> None:
        """The objects are on disk before any of `refs` moves to its commit."""
        root = self._git_folder / "objects"
        files = {root.joinpath(id[:2], id[2:]): whole for id, whole in self._objects.items()}
        with Staging(self._git_folder) as staging:
            new = {file: staging.add(_deflate(whole)) for file, whole in files.items() if not file.exists()}
            moves = {name: staging.add(f"{commit}\n".encode()) for name, commit in refs.items()}
            staging.sync()
            folders = {file.parent for file in files}
            missing = [folder for folder in folders if not folder.is_dir()]
            for folder in missing:
                folder.mkdir(exist_ok=True)
            for file, staged in new.items():
                replace(staged, file)
            sync_folders([*folders, *([root] if missing else [])])
            for name, staged in moves.items():
                staging.move_ref(name, staged)


def _deflate(whole: bytes) -> bytes:
    is_large_tree = whole.startswith(b"tree") and len(whole) > _MOST_DEFLATED
    return zlib.compress(whole, zlib.Z_NO_COMPRESSION if is_large_tree else zlib.Z_BEST_SPEED)
