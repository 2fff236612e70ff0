"""What a change to a file added and removed, and the commit subject that says so."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from sidecar.memory.document import parse
from sidecar.memory.entries import with_region
from sidecar.memory.layout import as_text, file_name, kind_of
from sidecar.memory.markdown import END, START
from sidecar.memory.merge import rewordings
from sidecar.memory.notes import parse_note
from sidecar.memory.text import normalise, one_line

_SUBJECT_CHARS = 60  # of an entry that a commit's subject quotes
_MOST_NAMED = 4  # files that a subject names; more are only counted


class EntryChange(NamedTuple):
    added: bool
    key: str
    text: str
    replaces: str | None = None


class FileChange(NamedTuple):
    path: str
    verb: str  # Create, Delete or Edit
    entries: list[EntryChange]


def note_entry(path: str, text: str) -> str:
    """The history records a note as one entry: its name and description."""
    note = parse_note(path, text)
    return f"{note.name}: {note.description}"


@lru_cache(maxsize=8)
def describe(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    verb = "Create" if before is None else "Delete" if after is None else "Edit"
    old, new = as_text(before or b""), as_text(after or b"")
    if new is None:  # saved in another encoding: nothing counts as removed
        return FileChange(path, verb, [])
    old = old or ""
    if kind_of(path) == "note":
        old_entries, new_entries = ([note_entry(path, text)] if text else [] for text in (old, new))
        replaced = {text: old_entries[0] for text in new_entries if old_entries}
    else:
        old_entries, new_entries = ([entry.text for entry in parse(text).entries] for text in (old, new))
        replaced = rewordings(old, new) if set(old_entries) - set(new_entries) else {}
    kept = set(old_entries) & set(new_entries)
    removed = [
        EntryChange(False, normalise(text), text) for text in dict.fromkeys(old_entries) if text not in kept
    ]
    added = [
        EntryChange(True, normalise(text), text, replaced.get(text))
        for text in dict.fromkeys(new_entries)
        if text not in kept
    ]
    return FileChange(path, verb, removed + added)


def subject(changes: Sequence[FileChange]) -> str:
    entries = [entry for change in changes for entry in change.entries]
    added = [entry for entry in entries if entry.added]
    removed = [entry for entry in entries if not entry.added]
    if not changes:
        return "Change nothing"
    place = changes[0].path if len(changes) == 1 else f"{len(changes)} files"
    if not entries or (len(changes) == 1 and kind_of(place) == "note"):
        verbs = {change.verb for change in changes}
        return f"{verbs.pop() if len(verbs) == 1 else 'Edit'} {_listed([each.path for each in changes])}"
    if len(added) == 1 and len(removed) <= 1:
        verb = "Add to" if not removed else "Correct"
        return f"{verb} {place}: {one_line(added[0].text, _SUBJECT_CHARS)}"
    if len(removed) == 1 and not added:
        return f"Remove from {place}: {one_line(removed[0].text, _SUBJECT_CHARS)}"
    return f"Change {place}: {len(added)} added, {len(removed)} removed"


def _listed(paths: Sequence[str]) -> str:
    """File names if there are few and they share a folder, otherwise a count."""
    if len(paths) > _MOST_NAMED or len({path.rpartition("/")[0] for path in paths}) > 1:
        return f"{len(paths)} files"
    return ", ".join([paths[0], *map(file_name, paths[1:])])


def skeleton(path: str, before: bytes | None, after: bytes | None) -> bytes | None:
    """What to commit first, if anything, so that reverting the first entry leaves the file and its region.

    Git calls no merge driver to revert a file's creation.
    """
    old, new = as_text(before or b""), as_text(after or b"")
    if kind_of(path) not in ("list", "daily") or old is None or not new or not parse(new).entries:
        return None
    if before is None:
        document = parse(new)
        kept = (document.nodes[block.span.start] for block in document.blocks if block.kind != "entry")
        return str(replace(document, nodes=tuple(kept))).encode()
    if START in new and not any(block.kind == "marker" for block in parse(old).blocks):
        framed = with_region(old, path)
        return framed.encode() if new != framed and new.startswith(framed.rpartition(END)[0]) else None
    return None


def why_rows(found: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The result of `why` as labelled lines, for the terminal, `/memory` and the agent alike."""
    rows = {
        "Entry": found["text"],
        "File": found["path"],
        "Commit": f"{found['commit'][:8]}, {found['time'][:16].replace('T', ' ')}, origin {found['origin']}",
        "Said": (found["said"] or "")[:16].replace("T", " "),
        "Session": found["session_id"],
        "Agent": found.get("agent") or found.get("client"),
        "Quote": found["quote"],
        "Replaced": found["replaced"],
        "Removed by": (found["removed_by"] or "")[:8],
        "Restored by": (found["restored_by"] or "")[:8],
    }
    again = [
        ("Also said", f"{each['quote']} (session {each['session_id']})".strip())
        for each in found["also_said"]
    ]
    return [(label, value) for label, value in rows.items() if value] + again
