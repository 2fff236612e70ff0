"""What was removed, and so is not learned again. The history is the record; `holds` has the exceptions."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sidecar.history.journal import Journal
from sidecar.memory.document import normalise
from sidecar.memory.entries import one_line
from sidecar.memory.layout import GLOBAL, kind_of
from sidecar.memory.likeness import is_restated
from sidecar.state import State

# A review that replaces a fact works in the order of events, so the old fact may rightly come back.
# One that only removes does so on the person's word.
_REMOVED = """
    SELECT DISTINCT path, key, text, moment, origin FROM entry_changes AS gone CROSS JOIN commits USING (seq)
    WHERE NOT added AND origin != 'nightly' AND NOT EXISTS (
        SELECT 1 FROM entry_changes WHERE path = gone.path AND key = gone.key AND seq + added > gone.seq
    ) AND NOT (
        origin = 'review' AND EXISTS (SELECT 1 FROM entry_changes WHERE seq = gone.seq AND replaces = gone.text))
"""


class Hold(NamedTuple):
    text: str
    path: str  # empty for a rejected proposal, or a deletion that was imported
    time: float  # only what was said after this can bring it back
    by_person: bool  # then it must be the person who says it

    @property
    def fact(self) -> str:
        """Without a note's name."""
        return self.text.partition(": ")[2] if kind_of(self.path) == "note" else self.text

    def covers(self, text: str) -> bool:
        return is_restated(self.fact, text)


class Holds:
    def __init__(self, journal: Journal, state: State) -> None:
        self._journal = journal
        self._state = state

    def all(self, scopes: Collection[str] = (GLOBAL, "projects"), *, by_person: bool = False) -> list[Hold]:
        """Newest first. `by_person` leaves out the agent's own removals, which pile up far faster."""
        query = f"{_REMOVED} AND path > ? AND path < ?"
        if by_person:
            query += " AND gone.seq IN (SELECT seq FROM commits WHERE origin != 'agent')"
        return self._with_exceptions(
            row for scope in set(scopes) for row in self._state.rows(query, f"{scope}/", f"{scope}0")
        )

    def latest(self, limit: int) -> list[Hold]:
        """The newest that a person caused."""
        lifts = self._state.value("SELECT count(*) FROM holds WHERE lifted")
        query = f"{_REMOVED} AND origin != 'agent' ORDER BY gone.seq DESC LIMIT ?"
        return self._with_exceptions(self._state.rows(query, limit + lifts))[:limit]

    def quote_of(self, hold: Hold) -> str:
        """The words that the removed entry rested on. They are no ground for learning it in other words."""
        arrival = self._journal.arrival(hold.path, normalise(hold.text))
        evidence = self._journal.record(arrival.commit).provenance.evidence if arrival else {}
        return evidence.get(one_line(hold.text), "")

    def add(self, text: str, time: float) -> None:
        self._set(text, time, lifted=False)

    def lift(self, text: str, time: float) -> None:
        self._set(text, time, lifted=True)

    def decline(self, proposal: str) -> None:
        self._state.set_mark(f"declined:{proposal}", True)

    def is_declined(self, proposal: str) -> bool:
        return bool(self._state.mark(f"declined:{proposal}"))

    def _with_exceptions(self, removed: Iterable[Any]) -> list[Hold]:
        extra = self._state.rows("SELECT key, text, time, lifted FROM holds")
        lifts = {key: time for key, _, time, lifted in extra if lifted}
        holds = [Hold(text, "", time, True) for _, text, time, lifted in extra if not lifted] + [
            Hold(text, path, time, origin != "agent")
            for path, key, text, time, origin in removed
            if time > lifts.get(key, 0)
        ]
        return sorted(holds, key=lambda hold: -hold.time)

    def _set(self, text: str, time: float, *, lifted: bool) -> None:
        with self._state.transaction(durable=True) as db:
            db.execute("REPLACE INTO holds VALUES (?, ?, ?, ?)", (normalise(text), text, time, lifted))
