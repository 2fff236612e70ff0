"""The files as a session knows them: as it pinned them, with its own writes on top."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from sidecar.history.journal import Journal
from sidecar.history.repository import Repository
from sidecar.memory.layout import kind_of
from sidecar.memory.merge import merge_file
from sidecar.memory.text import one_line


class OwnWrites(NamedTuple):
    commits: list[str]  # oldest first
    files: Mapping[str, bytes | None]  # only those that it wrote
    texts: frozenset[str]  # the entries that it added or removed


_NONE = OwnWrites([], {}, frozenset())


def own_writes(repository: Repository, journal: Journal, pinned: str, session_id: str) -> OwnWrites:
    """Each write is merged once, or a long session's steps would grow slower and slower."""
    commits = journal.commits(session_id=one_line(session_id), after=pinned)[::-1]
    kept = _kept(pinned, session_id)
    last = kept[0] if kept[0].commits == commits[: len(kept[0].commits)] else _NONE  # a purge changes ids
    files, texts = dict(last.files), set(last.texts)
    for record in map(journal.record, commits[len(last.commits) :]):
        if record.provenance.origin != "revert":
            texts.update(record.added, record.removed)
            for path in (each for each in record.paths if kind_of(each) != "daily"):
                before, after = (
                    repository.read(path, id) for id in (repository.parent(record.id), record.id)
                )
                seen = files[path] if path in files else repository.read(path, pinned)
                files[path] = merge_file(path, before, seen, after, theirs_wins=True).data
    kept[0] = result = OwnWrites(commits, files, frozenset(texts))
    return result


@lru_cache(maxsize=64)
def _kept(pinned: str, session_id: str) -> list[OwnWrites]:
    return [_NONE]
