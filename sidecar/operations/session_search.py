"""Searching past sessions by meaning, with a model. Full text answers when that cannot be done."""

import json
import time
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from sidecar.errors import Unavailable
from sidecar.history.bindings import Caller
from sidecar.llm.calls import CallFailed, NoRoute, Route
from sidecar.memory.text import one_line
from sidecar.memory.wrapping import inert
from sidecar.operations import Result, operation, tool
from sidecar.operations.candidates import gather
from sidecar.operations.hits import describe_hits, tell_hits
from sidecar.operations.parts import Parts
from sidecar.operations.reach import Moment, Reach, window, within_workspace
from sidecar.operations.search import Limit, by_words
from sidecar.operations.tournament import BATCHES, rank, rephrase
from sidecar.paths import shipped_text
from sidecar.search.hits import Hit
from sidecar.search.ranking import Scope

_SECONDS = 45  # for all of one search's calls: someone is waiting


class Found(NamedTuple):
    mode: str
    hits: list[Hit]
    reason: str = ""  # why it fell back


@operation
def semantic_search(
    parts: Parts,
    *,
    query: str,
    limit: Limit = 10,
    after: Moment | None = None,
    before: Moment | None = None,
    workspace: str | None = None,
) -> Result:
    """Past sessions as the model ranks them. `mode` says whether it did, and `reason` why not."""
    found = _find(parts, query, within_workspace(parts, window(after, before), workspace), limit, Route())
    return describe_hits(parts, found.mode, found.hits) | {"reason": found.reason}


@tool
def session_search(
    parts: Parts,
    caller: Caller,
    *,
    query: str,
    after: Moment | None = None,
    before: Moment | None = None,
    limit: Annotated[int, Field(ge=1)] = 5,
) -> str:
    own = parts.index.session(caller.id) or parts.index.session(caller.root)
    route = Route(own.provider, own.model) if own else Route()
    found = _find(parts, query, Reach(parts, caller).narrow(window(after, before)), limit, route)
    return tell_hits(parts, found.hits, f"mode: {found.mode}{found.reason and f' ({inert(found.reason)})'}")


def _find(parts: Parts, query: str, scope: Scope, limit: int, route: Route) -> Found:
    settings, scope = parts.config.current.search, replace(scope, kind="session")
    limit = min(limit, settings.max_hits)
    lexical = by_words(parts, query, scope, limit)
    if not settings.semantic or not query.strip():
        return Found("lexical", lexical)
    if not lexical and not parts.index.recent(scope, 1):  # nothing to rank
        return Found("lexical", [])
    try:
        return Found("semantic", _by_meaning(parts, query, scope, limit, route))
    except Unavailable as error:
        reason = one_line(parts.scrub(str(error)), 300)
        if not settings.semantic_fallback:
            raise CallFailed(
                f"The model could not rank the sessions. {reason} "
                "search.semantic_fallback is off, so search by words instead."
            ) from None
        return Found("lexical-fallback", lexical, reason)


def _by_meaning(parts: Parts, query: str, scope: Scope, limit: int, route: Route) -> list[Hit]:
    if not parts.model.is_reachable():
        raise NoRoute
    settings = parts.config.current.search
    deadline = time.monotonic() + min(_SECONDS, parts.config.current.model.timeout_seconds)

    def ask(prompt: str, data: dict[str, Any]) -> str:
        if (left := deadline - time.monotonic()) <= 0:
            raise CallFailed("The model took too long.")
        return parts.model.complete(
            "search",
            shipped_text(f"prompts/{prompt}.md"),
            json.dumps({"today": f"{date.today():%Y-%m-%d %A}"} | data, ensure_ascii=False),
            dedicated=Route(settings.provider, settings.model),
            session=route,
            timeout=left,
        ).text

    most, question = BATCHES * settings.batch_size, parts.scrub(query)
    rankings = [by_words(parts, each, scope, most) for each in (query, *rephrase(ask, question))]
    candidates = gather(parts, [*rankings, parts.index.recent(scope, most)], most)
    hits = rank(ask, question, candidates, settings.batch_size, limit)
    return sorted(hits, key=lambda hit: not scope.prefers(hit.source))
