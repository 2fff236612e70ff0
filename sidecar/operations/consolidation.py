"""Running reviews and the nightly pass, and settling what they leave to a person."""

from dataclasses import asdict
from datetime import date
from typing import Annotated

from pydantic import Field

from sidecar.app import App
from sidecar.consolidation.citations import check_citations
from sidecar.consolidation.review_writer import Outcome
from sidecar.errors import Invalid, Unavailable
from sidecar.history.proposals import Proposals
from sidecar.history.writer import History
from sidecar.operations import Result, operation
from sidecar.operations.history import describe_in_full
from sidecar.settings.config import Config
from sidecar.times import iso, parse_time


@operation
def consolidate(
    app: App,
    *,
    since: str | None = None,
    nightly: bool = False,
    dry_run: bool = False,
    estimate: bool = False,
) -> Result:
    """Review what is pending now, whatever the back-off, and wait. `estimate` only counts the tokens."""
    if nightly and (since or estimate):
        raise Invalid("The nightly pass takes neither `since` nor `estimate`.")
    start = parse_time(since) if since else None
    app.rescan(wait=True)
    if estimate:
        return app.backlog.estimate(start)
    if nightly:
        return run_nightly(app, dry_run=dry_run, insist=True)
    return _result(app.backlog.run_now(start, dry_run=dry_run)) | {"dry_run": dry_run}


def run_nightly(app: App, *, dry_run: bool = False, insist: bool = False) -> Result:
    history = app.history
    flagged = [each for scope in history.live.scopes() for each in check_citations(scope, history, app.state)]
    with app.backlog.lock:
        outcome = app.nightly.run(date.today(), dry_run=dry_run, insist=insist)
    if outcome.failures:  # these need no model
        outcome.failures[1:1] = [f"A cited file is gone: {each}" for each in flagged]
    return _result(outcome) | {"flagged": flagged, "dry_run": dry_run}


@operation
def summarize(
    app: App,
    *,
    since: str | None = None,
    limit: Annotated[int, Field(ge=1)] = 100,
    estimate: bool = False,
) -> Result:
    """Write the summaries that sessions lack, newest first. `estimate` only counts the tokens."""
    start, outcome = parse_time(since) if since else 0, Outcome()
    app.rescan(wait=True)
    count, tokens = app.review.summarize(start, limit, None if estimate else outcome)
    return ({"tokens": tokens} if estimate else _result(outcome)) | {"sessions": count}


@operation
def proposals(history: History, waiting: Proposals) -> Result:
    """The changes that wait for approval, oldest first, each with its reason, diff and evidence."""
    return {
        "proposals": [describe_in_full(history, record) | {"id": id} for id, record in waiting.all().items()]
    }


@operation
def approve(waiting: Proposals, config: Config, *, id: str) -> Result:
    """Apply a proposal on top of whatever came since."""
    return {"commit": waiting.approve(id, config.current.budgets)}


@operation
def reject(waiting: Proposals, *, id: str) -> Result:
    """Drop a proposal. What it would have added is held back until you say it yourself."""
    waiting.reject(id)
    return {"id": id}


@operation
def holds(history: History, *, limit: Annotated[int, Field(ge=1, le=10**6)] = 10**6) -> Result:
    """What a person removed or rejected, and so is not learned again, newest first."""
    return {
        "holds": [
            {
                "text": hold.text,
                "scope": hold.scope or None,
                "path": hold.path or None,
                "time": iso(hold.time),
            }
            for hold in history.holds.listed(limit)
        ]
    }


@operation
def lift(history: History, *, text: str, scope: str | None = None) -> Result:
    """Let the one held-back entry that contains `text` be learned again, in `scope` or wherever it is held."""
    return {"text": history.holds.lift_matching(text, scope)}


def _result(outcome: Outcome) -> Result:
    if outcome.failures:
        landed = f"\n{len(outcome.commits)} other change(s) landed." if outcome.commits else ""
        raise Unavailable("\n".join(outcome.failures[:10]) + landed)
    return {name: value for name, value in asdict(outcome).items() if name != "failures"}
