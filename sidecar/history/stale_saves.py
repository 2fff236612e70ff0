"""Recognising a save from an editor that opened the file before our latest writes to it."""

from sidecar.history.journal import Journal
from sidecar.history.repository import Repository
from sidecar.memory.document import parse
from sidecar.memory.layout import as_text, kind_of
from sidecar.memory.likeness import overlap

_MOST_WRITES = 20  # how far back an editor's buffer is looked for
_REWORDED = 0.5  # the overlap from which a new line shows that the person saw an entry


def stale_base(repository: Repository, journal: Journal, path: str, saved: bytes | None) -> str | None:
    """The commit whose version the editor seems to have started from, if that is not the newest.

    Such a save lacks all that the latest writes added, and has text of its own. A save that only deletes,
    or that rewords what was added, is taken as meant.
    """
    text, current = as_text(saved or b""), as_text(repository.read(path) or b"")
    if not text or not current or kind_of(path) not in ("list", "daily"):
        return None
    lines, known = ({node.text for node in parse(each).nodes} for each in (text, current))
    items, new, base = {item.text for item in parse(text).items} | lines, lines - known, None
    for commit in journal.commits([path], limit=_MOST_WRITES) if new else ():
        events = [event for event in journal.events("id = ?", commit) if event.path == path]
        added, removed = ({event.text for event in events if event.added == side} for side in (True, False))
        if not added or events[0].origin == "edit" or added & items or removed - items:
            break
        new -= removed
        if any(overlap(entry, line) >= _REWORDED for entry in added for line in new):
            break
        base = repository.parent(commit)
    return base
