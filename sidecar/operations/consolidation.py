"""Running reviews and the nightly pass, and settling what they leave to a person."""

import time
from dataclasses import asdict
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.consolidation.citations import check_citations
from sidecar.consolidation.landing import Outcome
from sidecar.consolidation.replies import Unusable
from sidecar.errors import Invalid, Unavailable
from sidecar.harness.logs import LogError
from sidecar.history.holds import Hold, added_facts
from sidecar.llm.calls import estimate_tokens
from sidecar.memory import layout
from sidecar.memory.budgets import require_room
from sidecar.memory.entries import require_one
from sidecar.memory.notes import slug, stem_of
from sidecar.memory.text import is_same, normalise
from sidecar.operations import Result, operation
from sidecar.operations.history import describe_in_full
from sidecar.operations.moments import iso, parse_moment
from sidecar.operations.parts import Parts
from sidecar.operations.status import refresh

_SUMMARY_OVERHEAD = 250  # tokens of instructions and reply


@operation
def consolidate(
    parts: Parts,
    *,
    since: str | None = None,
    nightly: bool = False,
    dry_run: bool = False,
    estimate: bool = False,
) -> Result:
    """Review what is pending now, whatever the back-off, and wait. `estimate` only counts the tokens."""
    if nightly and (since or estimate):
        raise Invalid("The nightly pass takes neither `since` nor `estimate`.")
    start = parse_moment(since) if since else None
    refresh(parts)
    if estimate:
        return parts.backlog.estimate(start)
    if nightly:
        return run_nightly(parts, dry_run=dry_run, insist=True)
    return _result(parts.backlog.run_now(start, dry_run=dry_run)) | {"dry_run": dry_run}


def run_nightly(parts: Parts, *, dry_run: bool = False, insist: bool = False) -> Result:
    history = parts.history
    flagged = [
        each for scope in history.live.scopes() for each in check_citations(scope, history, parts.state)
    ]
    with parts.backlog.lock:
        outcome = parts.nightly.run(date.today(), dry_run=dry_run, insist=insist)
    if outcome.failures:  # these need no model
        outcome.failures[1:1] = [f"A cited file is gone: {each}" for each in flagged]
    return _result(outcome) | {"flagged": flagged, "dry_run": dry_run}


@operation
def summarize(
    parts: Parts,
    *,
    since: str | None = None,
    limit: Annotated[int, Field(ge=1)] = 100,
    estimate: bool = False,
) -> Result:
    """Write the summaries that sessions lack, newest first. `estimate` only counts the tokens."""
    start, outcome = parse_moment(since) if since else 0, Outcome()
    refresh(parts)
    have, counted = parts.progress.summaries(), {"sessions": 0, "tokens": 0}
    sessions = [
        s
        for s in parts.index.sessions().values()
        if not s.subagent and s.id not in have and s.updated >= start * 1000
    ]
    with parts.model.working():
        for session in sorted(sessions, key=lambda session: -session.updated):
            try:
                if counted["sessions"] < limit and (prompt := parts.review.summary_prompt(session)):
                    counted["sessions"] += 1
                    counted["tokens"] += estimate_tokens(prompt) + _SUMMARY_OVERHEAD
                    if not estimate:
                        parts.review.summarize(session, prompt, outcome)
            except (Unusable, LogError) as error:
                outcome.failures.append(f"Session {session.id} got no summary. {error}")
    return counted if estimate else _result(outcome) | {"sessions": counted["sessions"]}


@operation
def proposals(parts: Parts) -> Result:
    """The changes that wait for approval, oldest first, each with its reason, diff and evidence."""
    return {
        "proposals": [
            describe_in_full(parts, record) | {"id": id} for id, record in parts.proposals.all().items()
        ]
    }


@operation
def approve(parts: Parts, *, id: str) -> Result:
    """Apply a proposal on top of whatever came since."""

    def check(path: str, data: bytes | None) -> None:
        if layout.kind_of(path) == "list":
            before, after = parts.history.repository.text(path), layout.as_text(data or b"") or ""
            require_room(path, before, after, parts.config.current.budgets)

    return {"commit": parts.proposals.approve(id, check)}


@operation
def reject(parts: Parts, *, id: str) -> Result:
    """Drop a proposal. What it would have added is held back until you say it yourself."""
    with parts.history.lock:
        record = parts.proposals.get(id)
        versions = parts.history.journal.versions(parts.history.repository.parent(record.id), record.id)
        holds = [
            Hold(layout.scope_of(path), fact, path, time.time())
            for path, pair in versions.items()
            for fact in added_facts(path, *(layout.as_text(data or b"") or "" for data in pair))
            if layout.kind_of(path) != "note" or pair[0] is None
        ]
        parts.holds.put(holds, now=True)
        parts.holds.decline(id)
        parts.proposals.drop(id)
    return {"id": id}


@operation
def holds(parts: Parts, *, limit: Annotated[int, Field(ge=1, le=10**6)] = 10**6) -> Result:
    """What a person removed or rejected, and so is not learned again, newest first."""
    return {
        "holds": [
            {
                "text": hold.text,
                "scope": hold.scope or None,
                "path": hold.path or None,
                "time": iso(hold.time),
            }
            for hold in parts.holds.listed(limit)
        ]
    }


@operation
def lift(parts: Parts, *, text: str, scope: str | None = None) -> Result:
    """Let the one held-back entry that contains `text` be learned again, in `scope` or wherever it is held."""
    if not (key := normalise(text)):
        raise Invalid("Give some words of what is held back. `dsh-sidecar holds` lists it.")
    held = [hold for hold in parts.holds.listed() if scope in (None, hold.scope, layout.key_of(hold.scope))]
    # A note's hold also answers to "name: description", as the history spells a note.
    found = [hold for hold in held if is_same(hold.text, text)] or [
        hold for hold in held if key in normalise(f"{_name_of(hold.path)}{hold.text}")
    ]
    require_one(list(dict.fromkeys(hold.text for hold in found)), text, "what is held back")
    parts.holds.lift(found)
    return {"text": found[0].text}


def _name_of(path: str) -> str:
    return f"{slug(stem_of(path))}: " if layout.kind_of(path) == "note" else ""


def _result(outcome: Outcome) -> Result:
    if outcome.failures:
        landed = f"\n{len(outcome.commits)} other change(s) landed." if outcome.commits else ""
        raise Unavailable("\n".join(outcome.failures[:10]) + landed)
    return {name: value for name, value in asdict(outcome).items() if name != "failures"}
