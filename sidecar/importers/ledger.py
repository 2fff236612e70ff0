"""What earlier imports brought, so that a second run neither repeats it nor undoes what was done to it since."""

import hashlib

from sidecar.state import State


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:20]


class Ledger:
    """Holds digests and no text, so that a purge leaves nothing here."""

    def __init__(self, state: State, source: str, *, again: bool = False) -> None:
        self._state = state
        self._name = f"import:{source}"
        self._saved: dict[str, str] = state.mark(self._name, {})
        self._earlier = {} if again else self._saved
        self._new: dict[str, str] = {}
        self.again = again

    def get(self, *item: object) -> str | None:
        return self._earlier.get(digest(*item))

    def has(self, *item: object) -> bool:
        return self.get(*item) is not None

    def add(self, *item: object, value: str = "") -> None:
        self._new[digest(*item)] = value

    def save(self) -> None:
        with self._state.transaction(durable=True):
            self._state.set_mark(self._name, self._saved | self._new)
