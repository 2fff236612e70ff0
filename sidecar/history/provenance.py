"""Who made a change and on what evidence, as a commit's trailers."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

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

    def message(self, subject: str) -> str:
        """Every value is one line, so no text can forge a trailer."""
        trailers = [
            ("Origin", self.origin),
            ("Session", self.session_id),
            ("Cursor", self.cursor),
            *(("Reverts", commit) for commit in self.reverts),
            ("Reason", self.reason),
            ("Holds", {True: "yes", False: "no", None: ""}[self.holds]),
            *(("Evidence", " from ".join(map(_quoted, pair))) for pair in self.evidence.items()),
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
        )


def _quoted(text: str) -> str:
    return json.dumps(one_line(text), ensure_ascii=False)
