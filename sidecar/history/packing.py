"""Packing a repository's objects. An old file goes only after the pack that holds its objects is on disk."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pygit2

from sidecar.files import make_folder, replace, sync_folder
from sidecar.history.objects import Objects, remove_git_file, remove_git_folder

_ENOUGH_LOOSE = 200  # fewer loose objects are not worth a pack
_MOST_PACKS = 12  # at this many, all are merged into one
_REFLOG_LINES = 1000  # kept when a reflog is trimmed


def pack(git_folder: Path) -> int:
    """Returns how many objects it packed. It drops none, so commits can go on meanwhile."""
    objects = Objects(git_folder)
    loose, packs = objects.loose(), _pack_files(git_folder)
    if len(loose) < _ENOUGH_LOOSE:
        return 0
    everything = sum(file.suffix == ".pack" for file in packs) >= _MOST_PACKS
    ids = objects.all() if everything else set(loose)
    written = _write_pack(git_folder, ids, whole=everything or not packs)
    for file in {*loose.values(), *(packs if everything else ())} - written:
        with suppress(PermissionError):  # Windows, while a reader has it open; the next run takes it
            remove_git_file(file)
    return len(ids)


def keep_only(git_folder: Path, ids: Collection[str]) -> None:
    """Drop every other object, and every other file among the objects. No one else may use the repository."""
    written = _write_pack(git_folder, ids, whole=True)
    for file in sorted((git_folder / "objects").rglob("*"), key=lambda file: file.suffix != ".idx"):
        if file.is_file() and file not in written:
            remove_git_file(file)


def trim(git_folder: Path) -> None:
    """Remove empty object folders and shorten the reflogs, to save disk space. Needs the write lock."""
    for folder in git_folder.glob("objects/??"):
        with suppress(OSError):  # it is not empty
            folder.rmdir()
    for log in (git_folder / "logs" / "HEAD", git_folder / "logs" / "refs" / "heads" / "main"):
        if log.is_file() and len(lines := log.read_bytes().splitlines(keepends=True)) > 2 * _REFLOG_LINES:
            log.write_bytes(b"".join(lines[-_REFLOG_LINES:]))


def _pack_files(git_folder: Path) -> list[Path]:
    return list(git_folder.glob("objects/pack/*"))


def _write_pack(git_folder: Path, ids: Collection[str], *, whole: bool) -> set[Path]:
    """`whole` says that `ids` include all that their commits lead to."""
    draft, folder = git_folder / "sidecar-pack", git_folder / "objects" / "pack"
    remove_git_folder(draft)
    make_folder(folder)
    scratch = pygit2.init_repository(draft, bare=True)  # the real one may be too damaged to open
    scratch.odb.add_disk_alternate(git_folder / "objects")
    builder = pygit2.PackBuilder(scratch)
    # `add_recur`, in the history's order, puts each file's versions side by side, which halves the pack.
    # In a partial pack it would repeat every file that is packed already.
    for id in Objects(git_folder).commits_in_order(ids) if whole else ():
        with suppress(KeyError, pygit2.GitError):  # a commit may lead to an object that is lost
            builder.add_recur(pygit2.Oid(hex=id))
    for id in ids:
        builder.add(pygit2.Oid(hex=id))
    builder.write(draft / "objects" / "pack")
    del builder
    scratch.free()
    written = set()
    # The .idx file goes last, as it makes the pack visible.
    for file in sorted(_pack_files(draft), key=lambda file: file.suffix == ".idx"):
        if not (folder / file.name).exists():
            replace(file, folder / file.name)
        written.add(folder / file.name)
    sync_folder(folder)
    remove_git_folder(draft)
    return written
