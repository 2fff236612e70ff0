"""What an item rests on: whether its quote is real, whose words those are, and whether to trust them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sidecar.consolidation.requests import request_in
from sidecar.consolidation.turns import Turn
from sidecar.errors import Invalid
from sidecar.history.holds import Hold
from sidecar.memory.document import normalise
from sidecar.memory.entries import visible
from sidecar.memory.likeness import overlap, support, weight

_SHORTEST_QUOTE = 4
_MOSTLY = 0.6


class Ground(NamedTuple):
    turn: Turn
    by_person: bool


@dataclass(frozen=True)
class Evidence:
    turns: Sequence[Turn]  # those under review
    earlier: Sequence[Turn] = ()  # of the same session
    holds: Sequence[Hold] = ()
    quote_of: Callable[[Hold], str] = lambda _: ""

    def ground(self, quote: str) -> Ground:
        """The last turn that holds the quote, in the person's words if any does."""
        key = normalise(quote).strip("…\"'“”‘’ ").removesuffix("...")
        if weight(key) >= _SHORTEST_QUOTE:
            for by_person in (True, False):
                for turn in reversed(self.turns):
                    if key in normalise(visible(turn.user if by_person else "\n".join(turn.others))):
                        return Ground(turn, by_person)
        raise Invalid("its quote is not in the transcript")

    def is_from_outside(self, text: str, ground: Ground) -> bool:
        """Whether `text` may come from the web. Quoting the person does not make it the person's words."""
        said = support(text, ground.turn.user)
        if ground.by_person and said >= _MOSTLY:
            return False
        if ground.turn.read_outside:
            return True
        outside = [each for turn in (*self.earlier, *self.turns) if turn.read_outside for each in turn.others]
        return any(support(text, each) >= _MOSTLY for each in outside)

    def hold_on(self, text: str, quote: str, ground: Ground, path: str = "") -> Hold | None:
        """What keeps `text`, or the note at `path`, from being learned again on this ground."""
        turn = ground.turn
        for hold in self.holds:
            later = turn.time >= hold.time
            if later and not hold.by_person:
                continue
            if later and ground.by_person and request_in(turn.user) != "forget":
                said = max(support(text, turn.user), support(hold.text, turn.user))
                if said >= 0.3 or request_in(turn.user):
                    continue
            if hold.covers(text) or (path and hold.path == path):
                return hold
            if not later and overlap(hold.text, text) >= 0.3 and _same_words(self.quote_of(hold), quote):
                return hold
        return None


def _same_words(one: str, other: str) -> bool:
    shorter, longer = sorted((normalise(one), normalise(other)), key=len)
    return bool(shorter) and shorter in longer and len(shorter) * 2 > len(longer)
