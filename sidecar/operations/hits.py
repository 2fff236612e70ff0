"""Hits as JSON for people's programs, and as bounded text for a model."""

import tomllib
from collections.abc import Sequence

from sidecar.memory import layout
from sidecar.memory.text import one_line
from sidecar.operations import Result
from sidecar.operations.moments import iso, minute
from sidecar.operations.parts import Parts
from sidecar.operations.reach import workspace_of
from sidecar.paths import shipped_text
from sidecar.search.hits import Hit
from sidecar.sections.render import as_record

SEARCH_TEXTS = tomllib.loads(shipped_text("search_texts.toml"))
_TOLD_CHARS = 10_000


def describe_hits(parts: Parts, mode: str, hits: Sequence[Hit]) -> Result:
    return {"mode": mode, "hits": [_describe(parts, hit) for hit in hits], "rebuilding": parts.index.building}


def tell_hits(parts: Parts, hits: Sequence[Hit], head: str = "") -> str:
    """Whole hits, as many as fit. `head` is a line of ours that goes first."""
    told, room = [], _TOLD_CHARS
    for hit in hits:
        text = _tell(parts, hit)
        if (room := room - len(text)) < 0:
            break
        told.append(text)
    lines = [
        head,
        as_record("\n\n".join(told)) if told else SEARCH_TEXTS["nothing"],
        SEARCH_TEXTS["more"].format(count=len(hits) - len(told)) if len(told) < len(hits) else "",
        SEARCH_TEXTS["next"] if told else "",
        SEARCH_TEXTS["rebuilding"] if parts.index.building else "",
    ]
    return "\n".join(filter(None, lines))


def _describe(parts: Parts, hit: Hit) -> Result:
    source, best = hit.source, hit.matches[0].snippet
    described = {"snippet": best.text, "highlights": best.highlights, "time": iso(source.time / 1000)}
    matches = [
        {
            "message_id": match.message_id,
            "role": match.role,
            "snippet": match.snippet.text,
            "highlights": match.snippet.highlights,
        }
        for match in hit.matches
    ]
    if not source.session:
        return {"kind": "memory", "path": source.key, **described, "matches": matches}
    return {
        "kind": "session",
        "session_id": source.session.id,
        "title": source.title,
        "summary": source.summary,
        "workspace": workspace_of(parts, source.session),
        **described,
        "matches": matches,
    }


def _tell(parts: Parts, hit: Hit) -> str:
    """Stored text is kept to one line, so it cannot pass for another hit."""
    source = hit.source
    if not source.session:
        kind = {"note": "note", "daily": "daily log"}.get(layout.kind_of(source.key) or "", "memory")
        lines = [f"{kind} name={source.key} | {minute(source.time / 1000)}"]
        return "\n  ".join(lines + [one_line(match.snippet.text) for match in hit.matches])
    facts = [
        f"session={one_line(source.session.id, 100)}",
        minute(source.time / 1000),
        one_line(workspace_of(parts, source.session) or "no workspace", 120),
        "a subagent's" * source.session.subagent,
        one_line(source.title, 120),
    ]
    lines = [" | ".join(filter(None, facts))]
    lines += [f"summary: {one_line(source.summary, 400)}"] if source.summary else []
    lines += [
        f"{match.role} (around={one_line(match.message_id, 100)}): {one_line(match.snippet.text)}"
        for match in hit.matches
        if match.message_id
    ]
    return "\n  ".join(lines)
