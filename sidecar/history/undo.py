"""Undoing: one change, all that a session taught, or everything since a point. Each is a new commit."""

from collections.abc import Sequence
from typing import NamedTuple

from sidecar.errors import Conflict, Forbidden, Invalid, NotFound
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
    commit: str
    changed_since: list[str]  # these stay
    confirmed: list[str]  # these stay too, as another session or the person said them as well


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
    with history.writing(*versions) as repository:
        contents = {}
        for path, (before, after) in versions.items():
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
        new = history.commit(contents, provenance)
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
    with history.writing(*paths) as repository:
        contents, kept = {path: repository.read(path) for path in paths}, []
        for record in writes:
            for path, (before, after) in journal.changed_by(record.id).items():
                after = _without_relearned(history, own, path, before, after)
                before = _before(path, before, after, contents[path])
                merged = merge_file(path, after, contents[path], before)
                if merged.conflicts:  # with the sides swapped, the later change wins
                    merged = merge_file(path, after, before, contents[path], theirs_wins=True)
                    kept += [
                        one_line(conflict.theirs, 200) for conflict in merged.conflicts if conflict.theirs
                    ]
                contents[path] = merged.data
        confirmed = _confirmed(history, contents)
        provenance = Provenance("revert", reverts=reverts, reason=f"undo session {session_id}", holds=hold)
        if not (new := history.commit(contents, provenance)):
            raise NotFound(f"Nothing that session {session_id} taught is left to undo.")
        for path, text, said in confirmed:  # saved anew, so that `why` and a later undo name the other source
            draft = Draft(repository.text)
            draft.add(path, text)
            history.commit(draft.contents, said)
    return SessionUndone(new, kept, [text for _, text, _ in confirmed])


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
