"""Searching sessions and memory by their words, with no model call."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from sidecar.history.bindings import Caller
from sidecar.operations import Result, operation, tool
from sidecar.operations.hits import describe_hits, tell_hits
from sidecar.operations.parts import Parts
from sidecar.operations.reach import Moment, Reach, window, within_workspace
from sidecar.search.hits import Hit
from sidecar.search.query import parse
from sidecar.search.ranking import Scope

Kind = Literal["session", "memory"]
Limit = Annotated[int, Field(ge=1, le=1000)]


@operation
def search(
    parts: Parts,
    *,
    query: str,
    limit: Limit = 10,
    kind: Kind | None = None,
    after: Moment | None = None,
    before: Moment | None = None,
    workspace: str | None = None,
) -> Result:
    """The best sessions and memory files for a query, with no model call."""
    scope = within_workspace(parts, replace(window(after, before), kind=kind), workspace)
    return describe_hits(parts, "lexical", by_words(parts, query, scope, limit))


@tool
def memory_search(
    parts: Parts,
    caller: Caller,
    *,
    query: str,
    kind: Kind | None = None,
    after: Moment | None = None,
    before: Moment | None = None,
    limit: Annotated[int, Field(ge=1)] = 8,
) -> str:
    scope = Reach(parts, caller).narrow(replace(window(after, before), kind=kind))
    return tell_hits(parts, by_words(parts, query, scope, min(limit, parts.config.current.search.max_hits)))


@operation
def reindex(parts: Parts, *, wait: bool = False) -> Result:
    """Build the search index again from the logs and the history. `index_progress` tells how far it is."""
    parts.index.rebuild()
    if wait:
        parts.index.wait()
    return parts.index.progress()


def by_words(parts: Parts, query: str, scope: Scope, limit: int) -> list[Hit]:
    """A time window with no words lists its sessions."""
    if not query.strip() and (scope.after or scope.before):
        return parts.index.recent(scope, limit)
    return parts.index.search(parse(query, date.today()), scope, limit)
