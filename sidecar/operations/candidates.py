"""The sessions that the model is asked to rank, and the excerpts that it sees of each."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sidecar.harness.logs import LogError, read_whole
from sidecar.memory.text import one_line
from sidecar.operations.parts import Parts
from sidecar.operations.tournament import Candidate, in_turn
from sidecar.search.hits import Hit, Match
from sidecar.search.snippets import Snippet
from sidecar.search.store import Source

_LOG_BYTES = 4 << 20  # read in one search; past that, the index's snippets must do
_SHORTEST_EXCERPT = 100


def gather(parts: Parts, rankings: Sequence[Sequence[Hit]], most: int) -> list[Candidate]:
    """The best of each ranking in turn."""
    found: dict[str, list[Hit]] = {}
    for hit in in_turn(rankings):
        found.setdefault(hit.source.key, []).append(hit)
    candidates, unread = [], _LOG_BYTES
    for hits in list(found.values())[:most]:
        source, said = hits[0].source, []
        if source.session and source.session.offset <= unread:
            unread -= source.session.offset
            with suppress(LogError):  # `status` reports it
                said = [
                    Match(each.id, each.role, each.time, Snippet(each.text, []))
                    for each in read_whole(Path(source.session.path), parts.scrub).messages
                    if each.role in ("user", "task", "assistant")
                ]
        matches = [match for match in in_turn(hit.matches for hit in hits) if match.message_id]
        room = parts.config.current.search.candidate_chars
        candidates.append(Candidate(source, _excerpts(source, matches, said, room)))
    return candidates


def _excerpts(source: Source, matches: Sequence[Match], said: Sequence[Match], room: int) -> list[Match]:
    """Title and summary, what the words matched, then messages from start to end, in `room` characters."""
    head = [
        _cut(Match("", role, source.time, Snippet(text, [])), room // share)
        for role, text, share in (("title", source.title, 10), ("summary", source.summary, 4))
        if text
    ]
    room -= _size(head)
    if said and _size(said) + len(said) * 10 <= room:
        return head + [_cut(each, room) for each in said]
    chosen: dict[str, Match] = {}
    for match in matches:
        if (left := (room * 2 // 3 if said else room) - _size(list(chosen.values()))) >= _SHORTEST_EXCERPT:
            chosen.setdefault(match.message_id, _cut(match, left))
    room -= _size(list(chosen.values()))
    rest = [each for each in said if each.message_id not in chosen]
    count = min(len(rest), room // _SHORTEST_EXCERPT)
    spread = [rest[step * (len(rest) - 1) // max(1, count - 1)] for step in range(count)]
    for done, each in enumerate(sorted(spread, key=lambda each: len(each.snippet.text))):
        chosen[each.message_id] = cut = _cut(each, room // (count - done))
        room -= len(cut.snippet.text)
    order = {each.message_id: place for place, each in enumerate(said)}
    return head + sorted(chosen.values(), key=lambda each: (each.time, order.get(each.message_id, 0)))


def _cut(match: Match, most: int) -> Match:
    return match._replace(snippet=Snippet(one_line(match.snippet.text[: most * 4], most), []))


def _size(matches: Sequence[Match]) -> int:
    return sum(len(each.snippet.text) for each in matches)
