"""How the sidecar is doing, and its settings."""

import os
from collections.abc import Iterator
from datetime import date
from importlib.metadata import version
from typing import Any

from sidecar import __version__
from sidecar.memory import layout
from sidecar.operations import Result, operation
from sidecar.operations.budgets import file_use
from sidecar.operations.parts import Parts
from sidecar.operations.purge import finish_purge
from sidecar.operations.sync import remote
from sidecar.settings.file import describe_settings


@operation
def ping(parts: Parts) -> Result:
    """Answers at once."""
    return {"pid": os.getpid(), "version": __version__}


@operation
def refresh(parts: Parts, *, wait: bool = True) -> Result:
    """Returns once all that was on disk before the call is committed, rendered and, if `wait`, indexed."""
    if parts.home.purge.exists():
        finish_purge(parts)
    parts.rescan()
    if wait:
        parts.index.wait()
        if parts.index.building:  # it found damage, and started again
            parts.index.wait()
    return {"commit": parts.history.repository.head}


@operation
def status(parts: Parts) -> Result:
    """Problems, the index, the review's backlog, and the tokens spent."""
    today, spend, repository = date.today(), parts.model.spend, parts.history.repository
    problems = [dict(zip(("area", "subject", "message"), each, strict=True)) for each in _problems(parts)]
    return {
        "running": True,
        "pid": os.getpid(),
        "version": __version__,
        "home": str(parts.home.root),
        "problems": parts.problems.all() + problems,
        "head": repository.head,
        "commits": parts.history.journal.count(),
        "workspaces": len(parts.history.projects.scopes),
        "harnesses": sum(not harness.model_only for harness in parts.model.relay.harnesses),
        "index": parts.index.progress(),
        "proposals": len(parts.proposals.ids()),
        "sync": remote(parts),
        "backlog": parts.backlog.status(),
        "spend": {
            "limit": parts.config.current.model.daily_token_limit,
            "today": spend.by_purpose(today, today),
            "month": spend.by_purpose(today.replace(day=1), today),
        },
    }


@operation
def index_progress(parts: Parts) -> Result:
    """How far the index is built."""
    return parts.index.progress()


@operation
def dismiss(parts: Parts) -> Result:
    """Clear the notices that `status` shows until someone has read them."""
    notices = parts.state.mark("notices", [])
    parts.state.set_mark("notices", [])
    return {"dismissed": notices}


@operation
def config_list(parts: Parts) -> Result:
    """Every setting, with its value, default and description."""
    return describe_settings(parts.config.current)


@operation
def config_set(parts: Parts, *, values: dict[str, Any]) -> Result:
    """Save settings by their dotted keys, all or none, and apply them. A null restores the default."""
    parts.apply_settings(values)
    return describe_settings(parts.config.current)


def _problems(parts: Parts) -> Iterator[tuple[str, str, str]]:
    """Area, subject and message of those that are worked out on request."""
    for text in parts.state.mark("notices", []):
        yield "notice", "", f"{text} `dsh-sidecar dismiss` clears this notice."
    for subject, message in parts.backlog.problems():
        yield "review", subject, message
    for profile, message in parts.state.mark("clashes", {}).items():
        if message:
            yield "plugin", profile, message
    if (synced := remote(parts))["message"] and synced["state"] != "offline":
        yield "sync", "", synced["message"]
    installed = version("dsh-memory-sidecar")
    if installed != __version__:
        message = f"The running sidecar is {__version__}, but {installed} is installed."
        yield "version", "sidecar", f"{message} Run `dsh-sidecar up`."
    for old in {harness.version for harness in parts.model.relay.harnesses} - {installed}:
        yield "version", "plugin", f"DSH has loaded plugin {old}, but {installed} is installed. Restart DSH."
    live = parts.history.live
    for path in (layout.SOUL, layout.IDENTITY, layout.USER, *map(layout.list_path, live.scopes())):
        if left_out := file_use(parts, path)["left_out"]:
            message = f"{live.locate(path)} is over its budget, so the prompt leaves out {left_out} entries."
            yield "budget", path, f"{message} Shorten it, or raise the budget."
