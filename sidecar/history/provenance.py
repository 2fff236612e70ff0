"""Who made a change and on what evidence, as a commit's trailers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args

from pydantic import BaseModel, ValidationError

from sidecar.memory.text import one_line

Origin = Literal[
    "edit", "user", "agent", "review", "nightly", "revert", "import", "sync", "checkout", "merge"
]
# These only carry text that was written before, so its author is looked for further back.
CARRYING_ORIGINS = ("revert", "checkout", "merge")
# What these wrote, background work may change. Everything else may be a person's own text.
MACHINE_ORIGINS = ("agent", "review", "nightly")

_STOCK_REVERT = re.compile(r"\nThis reverts commit ([0-9a-f]{40})")  # its subject may quote any entry
_EVIDENCE = re.compile(r'("(?:[^"\\]|\\["\\])*") from ("(?:[^"\\]|\\["\\])*")')


class Fact(BaseModel, frozen=True):
    """What background work knows of an entry, or a note's line, that it adds or removes."""

    text: str
    said: int  # when the words that it rests on were said, in seconds
    topic: str = ""  # the note that it moves to when its file is full
    by_person: bool = False  # they said it themselves or, of a removal, asked to forget it
    removed: bool = False
    sources: tuple[tuple[str, str], ...] = ()  # if several sessions said it: each one's id, and a quote


@dataclass(frozen=True)
class Provenance:
    origin: Origin
    session_id: str | None = None
    cursor: int | None = None  # the last turn of that session that the review has seen
    evidence: Mapping[str, str] = field(default_factory=dict)  # entry: the quote that it rests on
    tokens: int = 0
    reverts: tuple[str, ...] = ()
    reason: str = ""
    holds: bool | None = None  # whether its removals are held back, where the origin alone would mislead
    facts: tuple[Fact, ...] = ()
    client: str = ""  # the MCP client through which an agent wrote
    learned: tuple[str, ...] = ()  # of a pull: the notes and logs that no person had written in

    def message(self, subject: str) -> str:
        """Every value is one line, so no text can forge a trailer."""
        trailers = [
            ("Origin", self.origin),
            ("Session", self.session_id),
            ("Client", self.client),
            ("Cursor", self.cursor),
            *(("Reverts", commit) for commit in self.reverts),
            ("Reason", self.reason),
            ("Holds", {True: "yes", False: "no", None: ""}[self.holds]),
            *(("Evidence", " from ".join(map(_quoted, pair))) for pair in self.evidence.items()),
            *(("Fact", fact.model_dump_json(exclude_defaults=True)) for fact in self.facts),
            *(("Learned", path) for path in self.learned),
            ("Tokens", self.tokens),
        ]
        lines = [f"{name}: {one_line(str(value))}\n" for name, value in trailers if value]
        return f"{one_line(subject)}\n\n{''.join(lines)}"

    @classmethod
    def parse(cls, message: str) -> "Provenance":
        """Also reads what stock git writes, which has no trailers."""
        body = message.strip().partition("\n\n")[2]
        lines = [line.partition(": ") for line in body.rpartition("\n\n")[2].split("\n")]
        trailers = {name: value for name, _, value in lines}
        origin = next((each for each in get_args(Origin) if each == trailers.get("Origin")), None)
        if not origin:
            reverts = tuple(_STOCK_REVERT.findall(message))
            return cls("revert" if reverts else "edit", reverts=reverts)
        numbers = {name: int(value) for name, value in trailers.items() if re.fullmatch("[0-9]{1,15}", value)}
        pairs = [_EVIDENCE.fullmatch(value) for name, _, value in lines if name == "Evidence"]
        return cls(
            origin,
            trailers.get("Session"),
            numbers.get("Cursor"),
            {json.loads(pair[1], strict=False): json.loads(pair[2], strict=False) for pair in pairs if pair},
            numbers.get("Tokens", 0),
            tuple(value for name, _, value in lines if name == "Reverts"),
            trailers.get("Reason", ""),
            {"yes": True, "no": False}.get(trailers.get("Holds", "")),
            tuple(_facts(value for name, _, value in lines if name == "Fact")),
            trailers.get("Client", ""),
            tuple(value for name, _, value in lines if name == "Learned"),
        )


def _quoted(text: str) -> str:
    return json.dumps(one_line(text), ensure_ascii=False)


def _facts(values: Iterable[str]) -> Iterator[Fact]:
    for value in values:
        with suppress(ValidationError):  # a purge or a person has changed the message
            yield Fact.model_validate_json(value)
