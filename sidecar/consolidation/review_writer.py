"""Where a reply meets the memory: what the model is shown of it, and how a verdict is committed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from sidecar.consolidation.changes import Target
from sidecar.consolidation.evidence import Evidence
from sidecar.consolidation.guards import Verdict
from sidecar.consolidation.plans import Plan
from sidecar.history.live import Away
from sidecar.history.note_store import NoteStore
from sidecar.history.overflow import Overflow
from sidecar.history.proposals import Proposals
from sidecar.history.provenance import Provenance
from sidecar.history.repository import Contents
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.memory.changes import describe
from sidecar.memory.document import Block
from sidecar.memory.draft import Draft
from sidecar.memory.text import one_line
from sidecar.projects.instructions import TEAM_FILE, instruction_lines
from sidecar.sessions.model import Turn
from sidecar.settings.config import Config

_QUOTE_CHARS = 300
_PERSONS = "It changes what a person wrote or edited."


@dataclass
class Outcome:
    """What some reviews or nightly passes did or, in a dry run, would do."""

    calls: int = 0
    operations: int = 0  # that the model's replies held
    tokens: int = 0
    commits: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    proposals: list[str] = field(default_factory=list)  # their reasons
    refused: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)  # the files that need repair first
    failures: list[str] = field(default_factory=list)


def list_paths(project: str | None) -> dict[str, str]:
    """By the name that a reply uses for each."""
    paths = {"user": layout.USER, "global": layout.MEMORY}
    return paths | ({"project": layout.list_path(project)} if project else {})


class ReviewWriter:
    def __init__(
        self, history: History, proposals: Proposals, notes: NoteStore, overflow: Overflow, config: Config
    ) -> None:
        self.history = history
        self._proposals = proposals
        self._overflow = overflow
        self._notes = notes
        self._holds = history.holds
        self._config = config

    def evidence(self, project: str | None, turns: Sequence[Turn], earlier: Sequence[Turn] = ()) -> Evidence:
        quote_of = self.history.journal.quote_of
        return Evidence(
            turns, earlier, self._holds.within(project), quote_of=lambda hold: quote_of(hold.path, hold.text)
        )

    def target(self, project: str | None, day: date | None, said: Callable[[str, str], float]) -> Target:
        """Use it inside `writing`."""
        settings, files = self._config.current, list_paths(project)
        if project and day:
            files["daily"] = layout.daily_path(project, day.isoformat())
        scopes = {
            "user" if scope == layout.GLOBAL else "project": scope for scope in self._notes.scopes(project)
        }
        return Target(
            files,
            scopes,
            settings,
            self._read,
            self._notes.notes,
            cache(self._told),
            self._protection,
            said,
            self._overflow,
        )

    def land(self, verdict: Verdict, provenance: Provenance, outcome: Outcome, *, dry_run: bool) -> None:
        """Proposals go first: if a crash follows, the review is repeated, and makes the same ones."""
        contents, repository = verdict.landing.draft.contents, self.history.repository
        entries = [
            e for path, data in contents.items() for e in describe(path, repository.read(path), data).entries
        ]
        proposals = verdict.proposals
        if provenance.origin == "nightly":  # it has no new evidence, and would ask again every night
            proposals = [plan for plan in proposals if not self._was_turned_down(plan.draft.contents)]
        if not dry_run:
            for plan in proposals:
                self._proposals.propose(plan.draft.contents, _with_evidence(provenance, plan))
            commit = self.history.commit(
                contents, _with_evidence(provenance, verdict.landing), allow_lag=True
            )
            outcome.commits += filter(None, [commit])
            for path, text, change in verdict.landing.confirmed if provenance.session_id else ():
                quote = one_line(change.item.quote, _QUOTE_CHARS)
                self.history.journal.confirm(path, text, "review", provenance.session_id or "", quote)
                self.history.journal.facts.repeat(path, text, change.ground.turn.time)
            self._proposals.drop_overtaken()
        outcome.added += [entry.text for entry in entries if entry.added]
        outcome.removed += [entry.text for entry in entries if not entry.added]
        outcome.proposals += [plan.reason for plan in proposals]
        outcome.refused += verdict.refused
        outcome.waiting += sorted({path for path, _ in verdict.waiting} - {*outcome.waiting})

    def _was_turned_down(self, contents: Contents) -> bool:
        """Whether a person rejected this very change, or brought back an entry that it removes."""
        journal, read = self.history.journal, self.history.repository.read
        arrivals = [
            journal.arrival(path, entry.text)
            for path, data in contents.items()
            for entry in describe(path, read(path), data).entries
            if not entry.added
        ]
        restored = any(arrival and arrival.origin == "revert" for arrival in arrivals)
        return restored or self._holds.is_declined(self._proposals.id_of(contents))

    def _protection(self, path: str, block: Block | None) -> str:
        journal, draft = self.history.journal, Draft(self._read)
        if layout.kind_of(path) == "note" or not block:
            return "" if journal.machine_wrote(path) else _PERSONS
        # The history knows an item by the whole entry that holds it.
        entry = next(each.text for each in draft.entries(path) if block.span.start in each.span)
        # Of two copies of an entry, it cannot tell which is the person's.
        shared = sum(each.text == entry for each in draft.entries(path)) > 1
        return (
            _PERSONS
            if shared or not journal.machine_wrote(path, entry) or not draft.is_managed(path, block)
            else ""
        )

    def _told(self, scope: str) -> list[str]:
        own = instruction_lines(self.history.live.folder(layout.GLOBAL), [TEAM_FILE])
        return [
            text
            for _, text in (own | instruction_lines(self.history.projects.workspaces.get(scope))).values()
        ]

    def _read(self, path: str) -> str:
        if layout.scope_of(path) in self.history.live.scopes():
            with suppress(Away):
                self.history.live.read(path)  # refuses a link, or a file that is too large
        return self.history.repository.text(path)


def _with_evidence(provenance: Provenance, plan: Plan) -> Provenance:
    quotes = {entry: one_line(quote, _QUOTE_CHARS) for entry, quote in plan.evidence.items() if quote}
    holds = (
        False if provenance.origin == "review" else None
    )  # its facts say which removals the person asked for
    return replace(
        provenance, evidence=quotes, reason=plan.reason, holds=holds, facts=tuple(plan.facts.values())
    )
