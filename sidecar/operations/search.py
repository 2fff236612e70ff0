"""Searching sessions and memory."""

from datetime import date
from typing import Literal

from sidecar.operations import Result, operation
from sidecar.operations.moments import iso
from sidecar.operations.parts import Parts
from sidecar.search.hits import Hit
from sidecar.search.query import parse
from sidecar.search.ranking import Scope


@operation
def search(
    parts: Parts, *, query: str, limit: int = 10, kind: Literal["session", "memory"] | None = None
) -> Result:
    """The best sessions and memory files for a query, with no model call."""
    hits = parts.index.search(parse(query, date.today()), Scope(kind), limit)
    return {"mode": "lexical", "hits": list(map(_describe, hits))}


def _describe(hit: Hit) -> Result:
    source, snippet = hit.source, hit.matches[0].snippet.text
    if not source.session:
        return {"kind": "memory", "path": source.key, "snippet": snippet}
    return {
        "kind": "session",
        "session_id": source.session.id,
        "title": source.title,
        "time": iso(source.time / 1000),
        "snippet": snippet,
        "summary": source.summary,
        "matches": [{"message_id": each.message_id, "snippet": each.snippet.text} for each in hit.matches],
    }
