"""The nightly pass over each scope: duplicates, contradictions, a nearly full file, and old daily logs."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from sidecar.consolidation.changes import Target
from sidecar.consolidation.guards import BY_MODE, Verdict, judge
from sidecar.consolidation.plans import Plan
from sidecar.consolidation.replies import Item, parse_reply
from sidecar.consolidation.review_writer import Outcome, ReviewWriter
from sidecar.consolidation.survival import unjustified_removal
from sidecar.errors import SidecarError, Unusable
from sidecar.history.provenance import Provenance
from sidecar.llm.calls import MustWait, Route
from sidecar.llm.model import Model
from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, size
from sidecar.memory.document import Block, parse
from sidecar.memory.notes import slug
from sidecar.paths import shipped_text
from sidecar.sessions.model import Turn
from sidecar.settings import ConfigFile
from sidecar.state import State

_SYSTEM = shipped_text("prompts/nightly.md")
_NEARLY_FULL = 0.85
_PERSONS_LOGS = "These daily logs are distilled, but a person may have written in them."
_LONG_LOGS = "These daily logs were too long for the model to read in full."


class Nightly:
    def __init__(
        self,
        writer: ReviewWriter,
        model: Model,
        config: ConfigFile,
        state: State,
        redact: Callable[[str], str],
    ) -> None:
        self._writer = writer
        self._history = writer.history
        self._model = model
        self._config = config
        self._state = state
        self._redact = redact
        self._unusable: dict[tuple[str, date], str] = {}  # by scope and day: what was wrong with the reply

    def run(self, today: date, *, dry_run: bool = False, insist: bool = False) -> Outcome:
        """A scope for which the model answered unusably is not paid for twice in a day, unless `insist`."""
        outcome = Outcome()
        self._unusable = {
            key: error for key, error in self._unusable.items() if key[1] == today and not insist
        }
        self._history.reconcile()
        with self._model.working():
            for scope in self._history.live.scopes():
                try:
                    if (scope, today) in self._unusable:
                        raise Unusable(self._unusable[scope, today])
                    self._tidy(scope, today, outcome, dry_run)
                except SidecarError as error:
                    outcome.failures.append(f"The nightly pass over {scope} failed. {error}")
                    if isinstance(error, Unusable):
                        self._unusable[scope, today] = str(error)
                    elif isinstance(error, MustWait):
                        break
        return outcome

    def _tidy(self, scope: str, today: date, outcome: Outcome, dry_run: bool) -> None:
        with self._history.writing():
            target = self._target(scope, outcome)
            lists, logs = list(target.files.values()), self._old_logs(scope, today)
            blobs = {path: self._history.repository.blob_of(path) for path in [*lists, *logs]}
            seen = self._state.mark(f"nightly:{scope}", {})  # path: its blob after the last pass over it
            changed = {path for path, blob in blobs.items() if seen.get(path) != blob}
            logs = self._within_budget([path for path in logs if path in changed])
            if not lists or not (logs or (changed & {*lists} and len(self._ages(lists)) > 1)):
                return
            message = {
                "memory": {name: self._describe(path) for name, path in target.files.items()},
                "logs": {layout.file_name(path): self._text(path)[: self._chars] for path in logs},
            }
        settings = self._config.current.consolidation
        route = Route(
            settings.nightly_provider or settings.provider, settings.nightly_model or settings.model
        )
        prompt = json.dumps(message, ensure_ascii=False)
        reply = self._model.complete("nightly", _SYSTEM, prompt, dedicated=route)
        outcome.calls += 1
        outcome.tokens += reply.tokens
        answer = parse_reply(reply.text, self._redact)
        outcome.refused += answer.refused
        with self._history.writing(*blobs) as repository:
            edited = {path for path, blob in blobs.items() if repository.blob_of(path) != blob}
            verdict = self._judge(scope, answer.items, logs, target, today)
            logs = [] if verdict.waiting else [path for path in logs if path not in edited]
            self._retire(logs, verdict, target)
            self._writer.land(verdict, Provenance("nightly", tokens=reply.tokens), outcome, dry_run=dry_run)
            if not dry_run:  # a removed log keeps its blob, so that a revert does not bring its turn again
                after = {path: repository.blob_of(path) or blobs[path] for path in {*lists, *logs} - edited}
                self._state.set_mark(f"nightly:{scope}", seen | after)

    def _target(self, scope: str, outcome: Outcome) -> Target:
        """One commit per scope: a project's pass changes nothing global."""
        # What an undo brought back is not taken out again.
        whole = self._writer.target(
            None if scope == layout.GLOBAL else scope,
            is_newer=lambda saved: saved.provenance.origin == "revert",
        )
        own = {name: path for name, path in whole.files.items() if layout.scope_of(path) == scope}
        files = {name: path for name, path in own.items() if whole.is_usable(path)}
        outcome.waiting += [path for name, path in own.items() if name not in files]
        return replace(whole, files=files, scopes={name: s for name, s in whole.scopes.items() if s == scope})

    def _judge(
        self, scope: str, items: Sequence[Item], logs: Sequence[str], target: Target, today: date
    ) -> Verdict:
        lists = list(target.files.values())
        # As evidence, USER.md stands for the person's words, and all of it is older than any removal.
        person = self._text(layout.USER) if layout.USER in lists else ""
        material = Turn(0, 0, person, "\n".join(self._text(path) for path in [*lists, *logs]))
        taken = {note.name for note in target.notes(scope).values()}
        items = [
            item.model_copy(
                update={
                    "quote": item.old or item.quote,
                    "name": f"{today}-{item.name}" if slug(item.name) in taken else item.name,
                }
            )
            for item in items
        ]
        evidence = self._writer.evidence(scope, [material])
        return judge(items, evidence, target, partial(unjustified_removal, self._ages(lists)))

    def _retire(self, logs: Sequence[str], verdict: Verdict, target: Target) -> None:
        """Remove the distilled logs. In proposal mode the whole pass is one proposal, as it is one commit."""
        persons, long = Plan(target, _PERSONS_LOGS), Plan(target, _LONG_LOGS)
        for path in filter(target.is_usable, logs):
            ours = long if len(self._text(path)) > self._chars else verdict.landing
            (ours if self._history.journal.machine_wrote(path) else persons).draft.put(path, None)
        asked = [persons, long]
        if target.settings.consolidation.mode == "proposal":
            verdict.landing.reason = BY_MODE
            asked.append(verdict.landing)
            verdict.landing = Plan(target)
        verdict.proposals += [plan for plan in asked if plan.draft.contents]

    @property
    def _chars(self) -> int:
        return self._config.current.consolidation.transcript_chars

    def _text(self, path: str) -> str:
        return self._redact(self._history.journal.good_text(path))

    def _old_logs(self, scope: str, today: date) -> list[str]:
        last = (today - timedelta(days=self._config.current.consolidation.distil_after_days)).isoformat()
        daily = (path for path in self._history.repository.files(scope) if layout.kind_of(path) == "daily")
        return sorted(path for path in daily if layout.file_name(path).removesuffix(".md") < last)

    def _within_budget(self, logs: Sequence[str]) -> list[str]:
        """The oldest logs that fit one call. The others wait for the next night."""
        kept: list[str] = []
        room = self._chars
        for path in logs:
            room -= len(self._text(path))
            if kept and room < 0:
                break
            kept.append(path)
        return kept

    def _describe(self, path: str) -> dict[str, object]:
        budget, text = budget_of(path, self._config.current.budgets), self._history.journal.good_text(path)
        ages, entries, room = self._ages([path]), [], budget + self._chars
        for _, block in sorted(ages, key=ages.__getitem__):
            if (room := room - len(block.text)) >= 0:
                arrival = self._history.journal.source(path, block.text)
                saved = date.fromtimestamp(arrival.time).isoformat() if arrival else None
                entries.append({"saved": saved, "text": self._redact(block.text)})
        return {"nearly_full": size(text) > budget * _NEARLY_FULL, "entries": entries}

    def _ages(self, paths: Sequence[str]) -> Mapping[tuple[str, Block], tuple[int, int]]:
        """For each entry, the place of the commit that saved it, and then its own place in the file."""
        journal, ages = self._history.journal, {}
        for path in paths:
            for place, block in enumerate(parse(journal.good_text(path)).entries):
                arrival = journal.source(path, block.text)
                ages[path, block] = ((arrival and journal.position(arrival.commit)) or 0, place)
        return ages
