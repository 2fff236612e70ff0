"""Changes that wait for a person. Each is a commit under `refs/proposals/`, whose parent was then the head."""

import hashlib
import time
from contextlib import suppress
from dataclasses import replace

from sidecar.errors import Conflict, NotFound
from sidecar.history.holds import Hold, added_facts, holds_on_removed
from sidecar.history.journal import Record
from sidecar.history.provenance import Provenance
from sidecar.history.repository import PROPOSALS, Contents
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.budgets import require_room
from sidecar.memory.changes import FileChange, describe, subject
from sidecar.memory.merge import merge_file
from sidecar.memory.notes import slug, stem_of
from sidecar.memory.text import identity, one_line
from sidecar.settings.schema import Budgets
from sidecar.signals import Signal


class Proposals:
    def __init__(self, history: History) -> None:
        self._history = history
        self._repository = history.repository
        self._rejected: dict[
            str, tuple[str, list[Hold]]
        ] = {}  # by id: its commit, and the holds that it made
        self.changed = Signal[[]]()

    def ids(self) -> list[str]:
        return [
            name.removeprefix(PROPOSALS)
            for name in self._repository.git.references
            if name.startswith(PROPOSALS)
        ]

    def all(self) -> dict[str, Record]:
        """By id, oldest first."""
        records = {}
        for id in self.ids():
            with suppress(NotFound):  # it was settled just now
                records[id] = self.get(id)
        return dict(sorted(records.items(), key=lambda item: (item[1].time, item[0])))

    def get(self, id: str) -> Record:
        commit = self._repository.ref(PROPOSALS + id) if id.isascii() and id.isalnum() else None
        if commit is None:
            raise NotFound(f"There is no proposal {id[:40]!r}. `dsh-sidecar proposals` lists them.")
        return self._history.journal.record(commit)

    def id_of(self, contents: Contents, onto: Contents | None = None) -> str:
        """The id comes from the change, so proposing it again makes no second one."""
        summary = [
            (each.path, each.entries or contents[each.path]) for each in self._changes(contents, onto or {})
        ]
        return hashlib.sha256(repr(summary).encode()).hexdigest()[:8]

    def propose(self, contents: Contents, provenance: Provenance, onto: Contents | None = None) -> str:
        """Call inside `writing`. `onto` gives files as they are about to be, to propose a change to those."""
        repository, id = self._repository, self.id_of(contents, onto)
        base = repository.head
        if onto:
            base = repository.create(onto, "The base of a proposal\n", [base])
        message = replace(provenance, cursor=None, tokens=0).message(
            subject(self._changes(contents, onto or {}))
        )
        commit = repository.create({**(onto or {}), **contents}, message, [base])
        repository.set_ref(PROPOSALS + id, commit)
        self.changed.emit()
        return id

    def stale(self, record: Record) -> str | None:
        """The entry that a proposal would change, if that has since been changed, moved away or deleted."""
        for path, (before, after) in self._history.journal.changed_by(record.id).items():
            present = self._repository.read(path)
            if present == before:
                continue
            merged = merge_file(path, before, present, after)
            for conflict in merged.conflicts:
                return conflict.base or path
            goes = {entry.text for entry in describe(path, present, merged.data).entries if not entry.added}
            for entry in describe(path, before, after).entries:
                if not entry.added and entry.text not in goes and merged.data != present:
                    return entry.text
        return None

    def approve(self, id: str, budgets: Budgets) -> str | None:
        """Apply a proposal on top of whatever came since."""
        with self._history.writing(*self.get(id).paths) as repository:
            record, contents = self.get(id), {}
            if entry := self.stale(record):
                raise Conflict(
                    f'Proposal {id} changes "{one_line(entry, 80)}", which has been changed '
                    "since. Reject it, and edit the file yourself."
                )
            for path, (before, after) in self._history.journal.changed_by(record.id).items():
                merged = merge_file(path, before, repository.read(path), after)
                if layout.kind_of(path) == "list":
                    require_room(
                        path, repository.text(path), layout.as_text(merged.data or b"") or "", budgets
                    )
                contents[path] = merged.data
            commit = self._history.commit(
                contents, replace(record.provenance, reason=f"approved proposal {id}")
            )
            self.drop(id)
        return commit

    def reject(self, id: str) -> None:
        """Drop a proposal, and hold back what it would have added."""
        with self._history.writing():
            holds = [
                hold
                for path, (before, after) in self._history.journal.changed_by(self.get(id).id).items()
                for hold in holds_on_removed(path, *_texts(after, before), time.time())
            ]
            held = {(hold.scope, identity(hold.text)) for hold in self._history.holds.listed()}
            self._history.holds.put(holds, now=True)
            self._history.holds.decline(id)
            self._rejected[id] = (
                self.drop(id).id,
                [hold for hold in holds if (hold.scope, identity(hold.text)) not in held],
            )

    def reopen(self, id: str) -> None:
        """Take back a rejection that was made since the sidecar started."""
        with self._history.writing() as repository:
            commit, holds = self._rejected.pop(id, (None, []))
            if not commit or commit not in repository.git:
                raise NotFound(f"Proposal {id[:40]!r} cannot be brought back any more.")
            repository.set_ref(PROPOSALS + id, commit)
            self._history.holds.lift(holds)
            self._history.holds.decline(id, declined=False)
        self.changed.emit()

    def drop_overtaken(self) -> None:
        """Background work's proposals lapse once memory says it, the entry has changed, or a newer one changes it."""
        with self._history.writing() as repository:
            claimed: set[tuple[str, str]] = set()
            records = self.all().items()
            for id, record in sorted(
                records,
                key=lambda each: -max((fact.said for fact in each[1].provenance.facts), default=each[1].time),
            ):
                if record.provenance.origin not in ("review", "nightly"):
                    continue
                versions = self._history.journal.changed_by(record.id).items()
                goes = {
                    (path, text)
                    for path, pair in versions
                    for text in added_facts(path, *_texts(pair[1], pair[0]))
                }
                present = {
                    (path, text)
                    for path, _ in versions
                    for text in added_facts(path, *_texts(None, repository.read(path)))
                }
                is_done = all(
                    merge_file(path, before, repository.read(path), after).data == repository.read(path)
                    for path, (before, after) in versions
                )
                if is_done or not goes <= present or (goes and goes <= claimed):
                    self.drop(id)
                else:
                    claimed |= goes

    def drop(self, id: str) -> Record:
        with self._history.writing():
            record = self.get(id)
            self._repository.set_ref(PROPOSALS + id, None)
        self.changed.emit()
        return record

    def _changes(self, contents: Contents, onto: Contents) -> list[FileChange]:
        return [
            describe(path, onto[path] if path in onto else self._repository.read(path), data)
            for path, data in sorted(contents.items())
        ]


def topic_of(record: Record) -> str:
    """What a proposal is about: the topic that the model gave, else its note or its file."""
    given = (fact.topic for fact in record.provenance.facts if fact.topic)
    notes = (slug(stem_of(path)) for path in record.paths if layout.kind_of(path) == "note")
    return next(given, "") or next(notes, "") or next(map(layout.file_name, record.paths), "")


def _texts(one: bytes | None, other: bytes | None) -> tuple[str, str]:
    return layout.as_text(one or b"") or "", layout.as_text(other or b"") or ""
