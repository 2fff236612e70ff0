"""Changes that wait for a person. Each is a commit under `refs/proposals/`, whose parent was then the head."""

import hashlib
import time
from contextlib import suppress
from dataclasses import replace

from sidecar.errors import Conflict, NotFound
from sidecar.history.holds import Hold, added_facts
from sidecar.history.journal import Record
from sidecar.history.provenance import Provenance
from sidecar.history.repository import PROPOSALS, Contents
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.budgets import require_room
from sidecar.memory.changes import FileChange, describe, subject
from sidecar.memory.merge import merge_file
from sidecar.memory.text import one_line
from sidecar.settings.schema import Budgets
from sidecar.signals import Signal


class Proposals:
    def __init__(self, history: History) -> None:
        self._history = history
        self._repository = history.repository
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
            base = repository.create(repository.store(onto), "The base of a proposal\n", [base])
        message = replace(provenance, cursor=None, tokens=0).message(
            subject(self._changes(contents, onto or {}))
        )
        commit = repository.create(repository.store({**(onto or {}), **contents}), message, [base])
        repository.set_ref(PROPOSALS + id, commit)
        self.changed.emit()
        return id

    def approve(self, id: str, budgets: Budgets) -> str | None:
        """Apply a proposal on top of whatever came since."""
        with self._history.writing(*self.get(id).paths) as repository:
            record, contents = self.get(id), {}
            versions = self._history.journal.changed_by(record.id)
            for path, (before, after) in versions.items():
                merged = merge_file(path, before, repository.read(path), after)
                for conflict in merged.conflicts:
                    if conflict.ours is not None:
                        raise Conflict(
                            f'Proposal {id} changes "{one_line(conflict.base or path, 80)}", which has been changed '
                            "since. Reject it, and edit the file yourself."
                        )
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
                Hold(layout.scope_of(path), fact, path, time.time())
                for path, pair in self._history.journal.changed_by(self.get(id).id).items()
                for fact in added_facts(path, *(layout.as_text(data or b"") or "" for data in pair))
                if layout.kind_of(path) != "note" or pair[0] is None
            ]
            self._history.holds.put(holds, now=True)
            self._history.holds.decline(id)
            self.drop(id)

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
