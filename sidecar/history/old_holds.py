"""Gives the holds of format 1, which had no scope, the scope that they came from."""

from collections import defaultdict

from pygit2.enums import ObjectType

from sidecar.history.holds import UNKNOWN_SCOPE, Hold, Holds, added_facts
from sidecar.history.journal import Journal
from sidecar.history.repository import Repository
from sidecar.memory.layout import as_text, kind_of, scope_of
from sidecar.memory.text import normalise
from sidecar.state import State


def migrate_holds(repository: Repository, journal: Journal, holds: Holds, state: State) -> None:
    """Removals are read from the history again. This adds the lifts, the rejections and the imported deletions."""
    if not (rows := state.rows("SELECT key, text, time, lifted FROM unscoped_holds")):
        return
    lifts = {key: time for key, _, time, lifted in rows if lifted}
    paths = _proposed(repository, journal)
    new = [
        Hold(scope_of(path) if path else UNKNOWN_SCOPE, text, path, time)
        for key, text, time, lifted in rows
        if not lifted
        for path in paths.get(key) or [""]
    ]
    notes = {
        path: key
        for key in lifts
        for event in journal.events("key = ?", key)
        if kind_of(path := event.path) == "note"
    }
    for hold in holds.listed():
        # Format 1 knew a note by its name and description, and kept times finer than the history's seconds.
        if (time := lifts.get(notes.get(hold.path) or normalise(hold.text), 0)) >= hold.time - 1:
            new.append(hold._replace(time=max(time, hold.time), lifted=True))
    holds.put(new)
    state.rows("DELETE FROM unscoped_holds")


def _proposed(repository: Repository, journal: Journal) -> dict[str, set[str]]:
    """By key, the files to which proposals added each fact. A rejected one's commit is still stored."""
    paths, odb = defaultdict(set), repository.git.odb
    for id in map(str, odb):
        if odb.read_header(id)[0] == ObjectType.COMMIT and not journal.position(id) and repository.parent(id):
            for path, versions in journal.changed_by(id).items():
                for fact in added_facts(path, *(as_text(data or b"") or "" for data in versions)):
                    paths[normalise(fact)].add(path)
    return paths
