"""Ranking sessions by meaning. The model sees a fixed number of excerpts, however many sessions there are."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from sidecar.consolidation.replies import Unusable
from sidecar.memory.text import one_line
from sidecar.operations.moments import minute
from sidecar.search.hits import Hit, Match
from sidecar.search.snippets import Snippet
from sidecar.search.store import Source

BATCHES = 3
_REPHRASINGS = 4
_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 300
_CONTEXT = 60

T = TypeVar("T")
Ask = Callable[[str, dict[str, Any]], str]  # a prompt's name and its data, to the model's reply


class Candidate(NamedTuple):
    source: Source
    passages: list[Match]  # all that the model sees of it, each on one line


def rephrase(ask: Ask, query: str) -> list[str]:
    queries = _listed(ask("search_rephrase", {"query": query}), "queries")
    return [one_line(each, 200) for each in queries if isinstance(each, str) and each.strip()][:_REPHRASINGS]


def rank(ask: Ask, query: str, candidates: Sequence[Candidate], batch_size: int, limit: int) -> list[Hit]:
    """Batches side by side, then a final among their winners. The likeliest candidates are dealt out evenly."""
    count = -(-len(candidates) // batch_size)
    batches = [candidates[start::count] for start in range(count)]
    with ThreadPoolExecutor(BATCHES, "search") as pool:
        rounds = list(filter(None, pool.map(lambda batch: _judge(ask, query, batch, limit), batches)))
    winners = in_turn(rounds)[:batch_size]
    if len(rounds) > 1:
        winners = _judge(ask, query, [candidate for candidate, _ in winners], limit)
    return [Hit(candidate.source, [evidence]) for candidate, evidence in winners]


def in_turn(rankings: Iterable[Sequence[T]]) -> list[T]:
    """The first of each, then the second of each, and so on."""
    return [each for row in zip_longest(*rankings) for each in row if each is not None]


def _judge(ask: Ask, query: str, batch: Sequence[Candidate], limit: int) -> list[tuple[Candidate, Match]]:
    numbered = {str(number): candidate for number, candidate in enumerate(batch, 1)}
    shown = [
        {
            "id": number,
            "time": minute(candidate.source.time / 1000),
            "excerpts": [{passage.role: passage.snippet.text} for passage in candidate.passages],
        }
        for number, candidate in numbered.items()
    ]
    named = _listed(ask("search_rank", {"query": query, "limit": limit, "sessions": shown}), "hits")
    winners: dict[str, tuple[Candidate, Match]] = {}
    for hit in named:
        number = str(hit.get("id")) if isinstance(hit, dict) else ""
        if number in numbered and (evidence := _quoted(numbered[number], hit.get("evidence"))):
            winners.setdefault(number, (numbered[number], evidence))
    if named and not winners:
        raise Unusable("The model named sessions, but gave no real quote from any of them.")
    return list(winners.values())[:limit]


def _quoted(candidate: Candidate, evidence: object) -> Match | None:
    """The passage that really holds the quote, with the quote highlighted."""
    quote = one_line(evidence) if isinstance(evidence, str) else ""
    for passage in sorted(candidate.passages, key=lambda each: not each.message_id):
        text = passage.snippet.text
        if quote and quote in text and len(quote) >= min(_SHORTEST_QUOTE, len(text)):
            start = text.index(quote)
            end = start + min(len(quote), _LONGEST_QUOTE)
            lead = "…" * (start > _CONTEXT) + text[max(0, start - _CONTEXT) : start]
            shown = lead + text[start : end + _CONTEXT] + "…" * (end + _CONTEXT < len(text))
            return passage._replace(snippet=Snippet(shown, [(len(lead), len(lead) + end - start)]))
    return None


def _listed(reply: str, key: str) -> list[Any]:
    answer = reply.rpartition("</think>")[2]
    try:
        listed = json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))[0].get(key)
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list):
        raise Unusable("The model's reply is not the JSON that was asked for.")
    return listed
