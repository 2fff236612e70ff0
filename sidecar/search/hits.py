"""What a search finds."""

from typing import NamedTuple

from sidecar.search.snippets import Snippet
from sidecar.search.store import Source


class Match(NamedTuple):
    message_id: str  # empty in a memory file, a title or a summary
    role: str
    time: int
    snippet: Snippet


class Hit(NamedTuple):
    source: Source
    matches: list[Match]  # best first, and never empty
    terms: frozenset[str] = frozenset()  # the query's that its matches hold
