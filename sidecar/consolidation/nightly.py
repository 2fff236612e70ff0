"""The nightly pass over one scope: duplicates, contradictions, a nearly full file, and old daily logs."""

import json
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial

from sidecar.consolidation.guards import Change, Plan, Verdict, judge
from sidecar.consolidation.landing import Landing, Outcome, list_paths
from sidecar.consolidation.replies import Item, parse_reply
from sidecar.consolidation.turns import Turn
from sidecar.errors import SidecarError
from sidecar.history.provenance import Provenance
from sidecar.llm.calls import MustWait, Route
from sidecar.llm.model import Model
from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, size
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.likeness import overlap, same_details, support
from sidecar.paths import shipped_text
from sidecar.settings import ConfigFile
from sidecar.state import State

_SYSTEM = shipped_text("prompts/nightly.md")
_NEARLY_FULL = 0.85
_FILE_MEMORY_SECTION = "<!-- dsh-memory-consolidator:session="  # starts what dsh-file-memory added to a log


class Nightly:
    def __init__(
        self, landing: Landing, model: Model, config: ConfigFile, state: State, scrub: Callable[[str], str]
    ) -> None:
        self._landing = landing
        self._history = landing.history
        self._model = model
        self._config = config
        self._state = state
        self._scrub = scrub

    def run(self, today: date, *, dry_run: bool = False) -> Outcome:
        outcome = Outcome()
        self._history.reconcile()
        with self._model.working():
            for scope in self._history.live.scopes():
                try:
                    self._tidy(scope, today, outcome, dry_run)
                except SidecarError as error:
                    outcome.failures.append(f"The nightly pass over {scope} failed. {error}")
                    if isinstance(error, MustWait):
                        break
        return outcome

    def _tidy(self, scope: str, today: date, outcome: Outcome, dry_run: bool) -> None:
        project = None if scope == layout.GLOBAL else scope
        paths = {name: path for name, path in list_paths(project).items() if layout.scope_of(path) == scope}
        seen, logs = self._state.mark(f"nightly:{scope}", {}), self._old_logs(scope, today)
        blobs = {path: self._history.repository.blob_of(path) for path in [*paths.values(), *logs]}
        fresh = self._within_budget([path for path in logs if seen.get(path) != blobs[path]])
        entries = {name: parse(self._text(path)).entries for name, path in paths.items()}
        changed = any(seen.get(path) != blobs[path] for path in paths.values())
        if not fresh and not (changed and sum(map(len, entries.values())) > 1):
            return
        message = {
            "memory": {name: self._describe(path) for name, path in paths.items()},
            "notes": self._landing.note_names([scope]),
            "logs": {layout.file_name(path): self._text(path)[: self._chars] for path in fresh},
        }
        settings = self._config.current.consolidation
        prompt, route = json.dumps(message, ensure_ascii=False), Route(settings.provider, settings.model)
        reply = self._model.complete("nightly", _SYSTEM, prompt, dedicated=route)
        outcome.calls += 1
        outcome.tokens += reply.tokens
        answer = parse_reply(reply.text, self._scrub)
        outcome.refused += answer.refused
        # As evidence, USER.md stands for the person's words, and all of it is older than any removal.
        others = [self._text(path) for path in [*paths.values(), *fresh] if path != layout.USER]
        material = Turn(0, 0, "" if project else self._text(layout.USER), "\n".join(others))
        with self._history.writing(*blobs) as repository:
            items = [item for item in answer.items if _is_about(item, project)]
            evidence, target = (
                self._landing.evidence(project, [material]),
                self._landing.target(project, today),
            )
            verdict = judge(items, evidence, target, partial(self._doubt, scope))
            if verdict.waiting:
                outcome.refused.append(f"{verdict.waiting[0][0]} needs repair, so it was left as it is.")
                fresh = []
            self._retire([path for path in fresh if repository.blob_of(path) == blobs[path]], verdict)
            self._landing.land(verdict, Provenance("nightly", tokens=reply.tokens), outcome, dry_run=dry_run)
            if not dry_run:
                done = [*paths.values(), *fresh, *(path for path in logs if seen.get(path) == blobs[path])]
                after = {path: repository.blob_of(path) or blobs[path] for path in done}
                self._state.set_mark(
                    f"nightly:{scope}", {p: b for p, b in seen.items() if p not in blobs} | after
                )

    @property
    def _chars(self) -> int:
        return self._config.current.consolidation.transcript_chars

    def _text(self, path: str) -> str:
        return self._scrub(self._history.journal.good_text(path))

    def _old_logs(self, scope: str, today: date) -> list[str]:
        last = (today - timedelta(days=self._config.current.consolidation.distil_after_days)).isoformat()
        daily = (path for path in self._history.repository.files(scope) if layout.kind_of(path) == "daily")
        return sorted(path for path in daily if layout.file_name(path) < last)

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
        entries = [
            {
                "saved": date.fromtimestamp(self._saved(path, block)[0]).isoformat(),
                "text": self._scrub(block.text),
            }
            for block in parse(text[: budget + self._chars]).entries
        ]
        return {"nearly_full": size(text) > budget * _NEARLY_FULL, "entries": entries}

    def _saved(self, path: str, block: Block) -> tuple[int, int]:
        """When an entry was saved, and the place of that commit."""
        journal = self._history.journal
        arrival = journal.arrival(path, block.key)
        return (arrival.time, journal.position(arrival.commit) or 0) if arrival else (86400, 0)

    def _doubt(self, scope: str, change: Change, changes: Sequence[Change]) -> str:
        """An entry goes only if its words survive elsewhere, or a newer entry speaks of the same thing."""
        old = change.old
        assert old
        written = [each.new for each in changes]
        leaving = {each.old for each in changes}
        staying = [
            (path, block)
            for path in list_paths(scope).values()
            if layout.scope_of(path) == scope
            for block in parse(self._history.journal.good_text(path)).entries
            if block not in leaving
        ]
        kept = any(
            support(old.text, text) >= 0.5 and (support(old.text, text) == 1 or same_details(old.text, text))
            for text in written
        )
        related = [(path, block) for path, block in staying if overlap(old.text, block.text) >= 0.5]
        related += [
            (each.path, each.old)
            for each in changes
            if each.old and each.new and each is not change and overlap(old.text, each.old.text) >= 0.5
        ]
        saved = self._saved(change.path, old)
        outdated = any(same_details(old.text, b.text) or self._saved(path, b) >= saved for path, b in related)
        return (
            "" if kept or outdated else "Nothing that stays says the same, and no newer entry contradicts it."
        )

    def _retire(self, logs: Sequence[str], verdict: Verdict) -> None:
        """Remove the distilled logs. A person must agree for one that they wrote in, or that was cut short."""
        asked = Plan(
            Draft(self._history.repository.text),
            reason="These daily logs are distilled, but a person may have written in them.",
        )
        automatic = self._config.current.consolidation.mode == "automatic"
        for path in logs:
            text = self._history.repository.read(path) or b""
            ours = self._history.journal.machine_wrote(path) or (
                text.startswith(_FILE_MEMORY_SECTION.encode()) and len(self._history.journal.blobs(path)) <= 2
            )
            if layout.as_text(text) is not None and len(self._text(path)) <= self._chars:
                (verdict.landing if ours and automatic else asked).draft.put(path, None)
        verdict.proposals += [asked] if asked.draft.contents else []


def _is_about(item: Item, project: str | None) -> bool:
    """One commit per scope: a project's pass changes nothing global."""
    return (item.scope if item.op == "note" else item.target) in (
        ("project",) if project else ("user", "global")
    )
