"""`/memory` in DSH's web UI. It speaks to the person, within the session's scopes, and calls no model."""

from collections.abc import Sequence

from sidecar.errors import Invalid
from sidecar.history.bindings import Caller
from sidecar.history.undo import last_change
from sidecar.memory import layout
from sidecar.memory.text import one_line
from sidecar.operations import Result, operation
from sidecar.operations.consolidation import approve, proposals, reject
from sidecar.operations.history import tell_log, undo_within
from sidecar.operations.hits import describe_hits
from sidecar.operations.parts import Parts
from sidecar.operations.places import readable_scopes, require_included
from sidecar.operations.plugin import prompt
from sidecar.operations.reach import Reach
from sidecar.operations.search import by_words
from sidecar.operations.status import status
from sidecar.operations.tracing import tell_why, trace
from sidecar.search.ranking import Scope

_USAGE = "/memory status|log|search WORDS|why WORDS|undo [COMMIT]|proposals|approve ID|reject ID|off|on"


@operation
def slash_command(parts: Parts, *, session: Caller, line: str = "") -> Result:
    """For the plugin: what a person typed after `/memory`."""
    require_included(parts, session)
    verb, _, rest = one_line(line).partition(" ")
    return {"text": _run(parts, session, verb.lower(), rest, readable_scopes(parts, session))}


def _run(parts: Parts, caller: Caller, verb: str, rest: str, scopes: Sequence[str]) -> str:
    match verb, bool(rest):
        case "" | "status", False:
            return _status(parts, caller, scopes)
        case "log", False:
            return tell_log(parts, scopes)
        case "search", True:
            return _search(parts, caller, rest)
        case "why", True:
            return tell_why(trace(parts, rest, scopes))
        case "undo", _:
            return undo_within(parts, caller, rest or last_change(parts.history, scopes), scopes)
        case "proposals", False:
            return "\n\n".join(map(_proposal, proposals(parts)["proposals"])) or "No proposals wait."
        case "approve", True:
            commit = approve(parts, id=rest)["commit"]
            return f"Approved as commit {commit[:8]}." if commit else "Approved. Memory said that already."
        case "reject", True:
            return f"Rejected {reject(parts, id=rest)['id']}."
        case "off" | "on", False:
            return _switch(parts, caller, on=verb == "on")
    raise Invalid(f"Usage: {_USAGE}")


def _status(parts: Parts, caller: Caller, scopes: Sequence[str]) -> str:
    project, state = scopes[-1] if len(scopes) > 1 else None, status(parts)
    budgets = prompt(parts, workspace=project and layout.key_of(project))["budgets"]
    return "\n".join(
        [
            f"Project: {parts.history.projects.workspaces[project] if project else 'none'}",
            f"This session is {'not ' if parts.bindings.is_private(caller) else ''}indexed and learned from.",
            *(f"{each['name']}: {each['used']:,} of {each['budget']:,} {each['unit']}" for each in budgets),
            f"Proposals waiting: {state['proposals']}. Tokens today: {sum(state['spend']['today'].values()):,}.",
            *(f"Problem: {one_line(problem['message'])}" for problem in state["problems"]),
            _USAGE,
        ]
    )


def _search(parts: Parts, caller: Caller, query: str) -> str:
    found = by_words(parts, query, Reach(parts, caller).narrow(Scope()), 8)
    hits = describe_hits(parts, "lexical", found)["hits"]
    heads = [
        hit["path"] if hit["kind"] == "memory" else f"{hit['time'][:10]} {hit['title'] or hit['session_id']}"
        for hit in hits
    ]
    lines = [
        f"{one_line(head)}\n  {one_line(hit['snippet'], 240)}" for head, hit in zip(heads, hits, strict=True)
    ]
    return "\n".join(lines) or "Nothing found."


def _proposal(proposal: Result) -> str:
    lines = [
        f"{sign} {one_line(text, 200)}"
        for sign, key in (("-", "removed"), ("+", "added"))
        for text in proposal[key]
    ]
    return "\n".join([f"{proposal['id']}: {proposal['reason']}", *lines[:30]])


def _switch(parts: Parts, caller: Caller, *, on: bool) -> str:
    parts.bindings.set_private(caller.id, not on)
    parts.index.rescan()
    if not parts.index.building:
        parts.index.wait()
    if on:
        return "This session is indexed and learned from again, its earlier turns included."
    undo = f"`dsh-sidecar revert --session {caller.id}` undoes what it taught."
    return f"This session is no longer indexed or learned from. {undo}"
