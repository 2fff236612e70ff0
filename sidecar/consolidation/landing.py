"""Where a reply meets the memory: what the model is shown of it, and how a verdict is committed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from sidecar.consolidation.evidence import Evidence
from sidecar.consolidation.guards import Target, Verdict
from sidecar.consolidation.turns import Turn
from sidecar.history.holds import Holds
from sidecar.history.proposals import Proposals
from sidecar.history.provenance import Provenance
from sidecar.history.shelf import Shelf
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.changes import describe
from sidecar.memory.document import Block
from sidecar.memory.draft import Draft
from sidecar.memory.entries import one_line
from sidecar.settings import ConfigFile

_QUOTE_CHARS = 300
_NOTE_NAMES = 40


@dataclass
class Outcome:
    """What some reviews or nightly passes did or, in a dry run, would do."""

    calls: int = 0
    tokens: int = 0
    commits: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    proposals: list[str] = field(default_factory=list)  # their reasons
    refused: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def list_paths(project: str | None) -> dict[str, str]:
    """By the name that a reply uses for each."""
    paths = {"user": layout.USER, "global": layout.MEMORY}
    return paths | ({"project": layout.list_path(project)} if project else {})


class Landing:
    def __init__(
        self, history: History, proposals: Proposals, shelf: Shelf, holds: Holds, config: ConfigFile
    ) -> None:
        self.history = history
        self._proposals = proposals
        self._shelf = shelf
        self._holds = holds
        self._config = config

    def note_names(self, scopes: Sequence[str]) -> list[str]:
        notes = [note for scope in scopes for note in self._shelf.notes(scope).values()]
        newest = sorted(notes, key=lambda note: -self._shelf.use(note).changed)[:_NOTE_NAMES]
        return sorted(note.name for note in newest)

    def evidence(self, project: str | None, turns: Sequence[Turn], earlier: Sequence[Turn] = ()) -> Evidence:
        return Evidence(turns, earlier, self._holds.all([layout.GLOBAL, project or ""]), self._holds.quote_of)

    def target(
        self, project: str | None, day: date, is_newer: Callable[[float], bool] = lambda _: False
    ) -> Target:
        """Call inside `writing`. `is_newer` tells whether an entry saved at some time outranks the evidence."""
        journal = self.history.journal

        def protection(path: str, block: Block | None) -> str:
            if not journal.machine_wrote(path, block and block.key) or (
                block and not Draft(self._read).is_managed(path, block)
            ):
                return "It changes what a person wrote or edited."
            arrival = journal.arrival(path, block.key) if block else None
            saved = arrival.time if arrival else journal.changed.get(path, 0)
            return "It changes what was saved after this conversation." if is_newer(saved) else ""

        return Target(
            project, day.isoformat(), self._config.current, self._read, self._shelf.notes, protection
        )

    def land(self, verdict: Verdict, provenance: Provenance, outcome: Outcome, *, dry_run: bool) -> None:
        """Proposals go first: if a crash follows, the review is repeated, and makes the same ones."""
        contents, repository = verdict.landing.draft.contents, self.history.repository
        entries = [
            e for path, data in contents.items() for e in describe(path, repository.read(path), data).entries
        ]
        if not dry_run:
            for plan in verdict.proposals:
                evidence = _clipped(plan.evidence)
                self._proposals.propose(
                    plan.draft.contents, replace(provenance, evidence=evidence, reason=plan.reason)
                )
            commit = self.history.commit(
                contents, replace(provenance, evidence=_clipped(verdict.landing.evidence)), patient=True
            )
            outcome.commits += filter(None, [commit])
        outcome.added += [entry.text for entry in entries if entry.added]
        outcome.removed += [entry.text for entry in entries if not entry.added]
        outcome.proposals += [plan.reason for plan in verdict.proposals]
        outcome.refused += verdict.refused

    def _read(self, path: str) -> str:
        if layout.scope_of(path) in self.history.live.scopes():
            self.history.live.read(path)  # refuses a link, or a file that is too large
        return self.history.repository.text(path)


def _clipped(evidence: dict[str, str]) -> dict[str, str]:
    return {entry: one_line(quote, _QUOTE_CHARS) for entry, quote in evidence.items()}
