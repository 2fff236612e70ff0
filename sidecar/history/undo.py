"""Undoing: one change, all that a session taught, or everything since a point. Each is a new commit."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sidecar.errors import Conflict, Forbidden, Invalid, NotFound
from sidecar.history.holds import items_of
from sidecar.history.moves import moves_in
from sidecar.history.provenance import Provenance
from sidecar.history.repository import Contents
from sidecar.history.writer import History
from sidecar.memory.changes import describe
from sidecar.memory.document import parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import remove
from sidecar.memory.excerpt import readable
from sidecar.memory.layout import as_text, is_under, kind_of, scope_of
from sidecar.memory.merge import merge_file
from sidecar.memory.notes import parse_note, rewrite
from sidecar.memory.text import normalise, one_line


class SessionUndone(NamedTuple):
    commit: str | None
    changed_since: list[str]  # these stay
    confirmed: list[str]  # these stay too, as another session or the person said them as well


class _Moved(NamedTuple):
    text: str
    path: str  # where it was saved
    note: str  # where it is now


def revert(
    history: History,
    commit: str,
    session_id: str | None = None,
    *,
    hold: bool | None = None,
    client: str = "",
) -> str:
    """Undo one commit and keep all later ones. Changes nothing if a later one changed the same entry."""
    versions = history.journal.changed_by(commit)
    if not history.repository.includes(history.repository.head, commit):
        raise Invalid(f"{commit[:8]} is not part of the memory's history.")
    history.reconcile(set(map(scope_of, versions)))  # a fact may have moved to any note
    with history.writing(*versions) as repository:
        contents, moved = {}, _moved_since(history, [commit])
        for path, (before, written) in versions.items():
            after = _without(path, written, moved)
            merged = merge_file(
                path, after, repository.read(path), _before(path, before, after, repository.read(path))
            )
            contents[path] = merged.data
            contested = [conflict.base or "" for conflict in merged.conflicts]
            for text in contested or _reworded(history, path, before, after):
                later = _later(history, commit, path, text)
                raise Conflict(
                    f'Nothing was changed: "{one_line(text, 80)}" in {path} was changed again by {later[:8]}. '
                    "Revert that commit first, or edit the file."
                )
        provenance = Provenance("revert", session_id, reverts=(commit,), holds=hold, client=client)
        new = history.commit(_following_moves(history, [commit], contents, moved), provenance)
        if (
            not versions
            and history.journal.record(commit).provenance.origin == "merge"
            and commit not in history.journal.undone()
        ):
            new = history.commit_always({}, provenance)
        if new is None:
            texts = history.journal.record(commit).added or [""]
            cause = (
                f"{_later(history, commit, min(versions), texts[0])[:8]} undid it already"
                if versions
                else "it changed no file"
            )
            raise Conflict(f"There is nothing to undo in {commit[:8]}: {cause}.")
        return new


def revert_within(
    history: History, commit: str, scopes: Sequence[str], session_id: str, client: str = ""
) -> str:
    """A session may undo only what changed the scopes that it sees. Returns the tool's reply."""
    id = history.repository.resolve(commit)
    if any(scope_of(path) not in scopes for path in history.journal.record(id).paths):
        raise Forbidden(
            f"{id[:8]} changed another project's memory. The user can undo it with `dsh-sidecar revert`."
        )
    record = history.journal.record(revert(history, id, session_id, client=client))
    return f"Undid {id[:8]} with commit {record.id[:8]}: {record.subject}"


def revert_session(history: History, session_id: str, *, hold: bool | None = None) -> SessionUndone:
    """Undo all of a session's writes."""
    journal = history.journal
    undone = journal.undone()
    journal.drop_confirmations(session_id)
    own = journal.commits(session_id=session_id)
    records = [journal.record(id) for id in own if id not in undone]
    writes = [record for record in records if record.provenance.origin != "revert"]
    reverts = tuple(record.id for record in writes)
    paths = {path for record in writes for path in record.paths}
    history.reconcile(set(map(scope_of, paths)))  # a fact may have moved to any note
    with history.writing(*paths) as repository:
        moved = _moved_since(history, reverts)
        contents, kept = {path: repository.read(path) for path in paths}, []
        for record in writes:
            for path, (before, after) in journal.changed_by(record.id).items():
                after = _without(path, _without_relearned(history, own, path, before, after), moved)
                before = _before(path, before, after, contents[path])
                merged = merge_file(path, after, contents[path], before)
                if merged.conflicts:  # with the sides swapped, the later change wins
                    merged = merge_file(path, after, before, contents[path], theirs_wins=True)
                    kept += [
                        one_line(conflict.theirs, 200) for conflict in merged.conflicts if conflict.theirs
                    ]
                contents[path] = merged.data
        staying = [each for each in moved if journal.confirmation(each.note, each.text)]
        contents = _following_moves(
            history, reverts, contents, [each for each in moved if each not in staying]
        )
        confirmed = _confirmed(history, contents)
        provenance = Provenance("revert", reverts=reverts, reason=f"undo session {session_id}", holds=hold)
        if not (new := history.commit(contents, provenance)) and not staying:
            raise NotFound(f"Nothing that session {session_id} taught is left to undo.")
        for path, text, said in confirmed:  # saved anew, so that `why` and a later undo name the other source
            draft = Draft(repository.text)
            draft.add(path, text)
            history.commit(draft.contents, said)
    return SessionUndone(new, kept, [*(text for _, text, _ in confirmed), *(each.text for each in staying)])


def last_change(history: History, scopes: Sequence[str]) -> str:
    """The newest change to what the agent sees. Skips undos and undone changes, so repeating goes further back."""
    journal, undone = history.journal, history.journal.undone()
    for record in (journal.record(id) for id in journal.commits(scopes) if id not in undone):
        provenance = record.provenance
        if provenance.reason == "starter files":
            break
        versions = journal.changed_by(record.id).values()
        shown = [
            [[block.text for block in readable(as_text(data or b"") or "")] for data in pair]
            for pair in versions
        ]
        if not provenance.reverts and any(before != after for before, after in shown):
            return record.id
    raise NotFound("There is no recent change to undo.")


def restore(
    history: History, commit: str, under: Sequence[str] = (), *, hold: bool = False, seen: str | None = None
) -> str | None:
    """Put files or scopes, or everything, back as they were at `commit`. Refused if they have changed since `seen`."""
    history.reconcile()
    with history.writing() as repository:
        if seen and any(is_under(path, under) for path in repository.changes(seen, repository.head)):
            raise Conflict(
                "Nothing was restored: memory has changed since you saw the difference. Look at it again."
            )
        contents = {
            path: then
            for path, (_, then) in history.journal.versions(repository.head, commit).items()
            if is_under(path, under)
        }
        return history.commit(
            contents, Provenance("revert", reason=f"restore to {commit[:8]}", holds=hold or None)
        )


def _moved_since(history: History, commits: Sequence[str]) -> list[_Moved]:
    """The facts that these commits added, and that have since gone from their file to a note."""
    journal, found = history.journal, []
    present = cache(lambda path: set(items_of(path, journal.good_text(path))))
    for commit in commits:
        texts = _texts(history, commit)
        only_moved = {text for _, text in moves_in(texts)}
        for path, (before, after) in texts.items():
            gone = set(items_of(path, after)).difference(items_of(path, before), only_moved, present(path))
            files = history.repository.files(scope_of(path)) if gone else ()
            for note in (each for each in files if kind_of(each) == "note"):
                for text in sorted(gone & present(note)):
                    learned = journal.learned(note, text)
                    if learned.commit == commit if learned else journal.machine_wrote(note):
                        found.append(_Moved(text, path, note))
    return found


def _following_moves(
    history: History, commits: Sequence[str], contents: Contents, moved: Sequence[_Moved]
) -> dict[str, bytes | None]:
    """Completes an undo that was merged file by file.

    The `moved` facts go from their notes. One that the commits moved does not return if it has left its new file.
    """
    draft = Draft(history.journal.good_text)
    for path, data in contents.items():
        if data is None or as_text(data) is not None:
            draft.put(path, data.decode() if data is not None else None)
    going = [(each.note, each.text) for each in moved] + [
        (path, text)
        for commit in commits
        for (path, text), to in moves_in(_texts(history, commit)).items()
        if all(text not in items_of(each, draft.original(each)) for each in (path, to))
    ]
    for path, text in going:
        if item := next((each for each in parse(draft.text(path)).items if each.text == text), None):
            draft.remove(path, item)
    return {**contents, **draft.written}


def _texts(history: History, commit: str) -> dict[str, tuple[str, str]]:
    return {
        path: (as_text(before or b"") or "", as_text(after or b"") or "")
        for path, (before, after) in history.journal.changed_by(commit).items()
        if kind_of(path) in ("list", "note")
    }


def _without(path: str, data: bytes | None, moved: Sequence[_Moved]) -> bytes | None:
    """So that the merge does not take what stands in a moved entry's place for its new wording."""
    gone = {each.text for each in moved if each.path == path}
    if not gone or kind_of(path) == "note" or not (text := as_text(data or b"")):
        return data
    for block in {block.text: block for block in parse(text).entries if block.text in gone}.values():
        text = remove(text, block)
    return text.encode()


def _before(path: str, before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """Undoing the start of a note that others have added lines to since takes out only its own lines."""
    if kind_of(path) != "note" or before is not None:
        return before
    first, present = (as_text(data or b"") or "" for data in (after, now))
    own, lines = (
        {item.text for item in parse(parse_note(path, text).body).entries} for text in (first, present)
    )
    return rewrite(first, {}, "").encode() if own and lines - own else None


def _confirmed(history: History, contents: Contents) -> list[tuple[str, str, Provenance]]:
    """The entries that `contents` would remove though someone else has said them too: path, text and who."""
    return [
        (path, entry.text, said)
        for path, data in contents.items()
        for entry in describe(path, history.repository.read(path), data).entries
        if not entry.added and (said := history.journal.confirmation(path, entry.text))
    ]


def _without_relearned(
    history: History, commits: Sequence[str], path: str, before: bytes | None, after: bytes | None
) -> bytes | None:
    """`after` without the entries that another commit saved again later, so that the undo leaves those alone."""
    added = {entry.text for entry in describe(path, before, after).entries if entry.added}
    text = as_text(after or b"")
    if not text or kind_of(path) == "note":
        return after
    for block in {block.text: block for block in parse(text).entries if block.text in added}.values():
        if (source := history.journal.source(path, block.text)) and source.commit not in commits:
            text = remove(text, block)
    return text.encode()


def _reworded(history: History, path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """Entries of a change that were since rewritten beyond recognition, which only the history can tell."""
    present = {entry.text for entry in describe(path, None, history.repository.read(path)).entries}
    gone = [
        entry.text
        for entry in describe(path, before, after).entries
        if entry.added and entry.text not in present
    ]
    return [text for text in gone if history.journal.events("path = ? AND replaces = ?", path, text, limit=1)]


def _later(history: History, commit: str, path: str, text: str) -> str:
    """The commit that removed or rewrote an entry, else the last to change its file."""
    removals = history.journal.events("path = ? AND key = ? AND NOT added", path, normalise(text), limit=1)
    if removals and removals[0].commit != commit:
        return removals[0].commit
    return next(iter(history.journal.commits([path], limit=1)), commit)
