"""What git says about a project's own repository."""

import os
from contextlib import suppress
from pathlib import Path

import pygit2

from sidecar.files import read_file


def origin_of(folder: Path) -> tuple[str, Path] | None:
    """The address of `origin`, and the top of the work tree that `folder` is in."""
    with suppress(KeyError, ValueError, OSError, pygit2.GitError):
        return _origin(folder.resolve()) if folder.is_dir() else None
    return None


def _origin(folder: Path) -> tuple[str, Path] | None:
    with suppress(ValueError, pygit2.GitError):
        git = pygit2.Repository(folder)
        return (git.remotes["origin"].url or "", Path(git.workdir)) if git.workdir else None
    # libgit2 does not open a repository in reftable or SHA-256 format, but finds it and reads its settings.
    found = pygit2.discover_repository(folder)
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    if not found or not top:
        return None
    # A linked worktree names the main repository's folder in `commondir`.
    common = Path(found, os.fsdecode(read_file(Path(found, "commondir")) or b"").strip())
    url = next(pygit2.Config(str(common / "config")).get_multivar("remote.origin.url"), None)
    # An anonymous remote applies the user's `url.*.insteadOf`, as opening the repository would.
    return (pygit2.Repository().remotes.create_anonymous(url).url or "", top) if url else None
