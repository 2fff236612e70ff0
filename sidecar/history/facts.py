"""When each learned fact was said, and how often. A fact keeps this when it moves between an entry and a note."""

from typing import NamedTuple

from sidecar.history.provenance import Fact
from sidecar.memory.layout import scope_of
from sidecar.memory.text import identity
from sidecar.state import State


class FactRecord(NamedTuple):
    said: float  # the last time
    topic: str
    by_person: bool
    repeats: int  # how many more times it was said
    seq: int  # the place in the history of the commit that learned it


class FactRecords:
    """They come from the commits' `Fact` trailers. Only repeats, which make no commit, cannot be derived again."""

    def __init__(self, state: State) -> None:
        self._state = state

    def get(self, path: str, text: str) -> FactRecord | None:
        query = "SELECT said, topic, by_person, repeats, seq FROM facts WHERE scope = ? AND key = ?"
        return next(map(FactRecord._make, self._state.rows(query, scope_of(path), identity(text))), None)

    def add(self, path: str, fact: Fact, seq: int) -> None:
        self._state.rows(
            "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET said = max(said, excluded.said), topic = excluded.topic, seq = excluded.seq",
            *(
                scope_of(path),
                identity(fact.text),
                fact.said,
                fact.topic,
                fact.by_person,
                len(fact.sources[1:]),
                seq,
            ),
        )

    def repeat(self, path: str, text: str, said: float) -> None:
        query = "UPDATE facts SET said = max(said, ?), repeats = repeats + 1 WHERE scope = ? AND key = ?"
        self._state.rows(query, said, scope_of(path), identity(text))
