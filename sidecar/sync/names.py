"""Under which name each project is synced. Machines match projects by that name, never by a path."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from sidecar.errors import Conflict, Invalid
from sidecar.history.origins import origin_of
from sidecar.history.writer import History
from sidecar.memory.layout import is_key, key_of
from sidecar.memory.notes import slug
from sidecar.state import State

_ADDRESS = re.compile(
    r"(?:[a-z+]+://(?:[^/@]*@)?([^/:]*)(?::\d+)?|(?:[^/@]*@)?([^/:]{2,}):)?/*(.*?)(?:\.git)?/*"
)


class SyncNames:
    def __init__(self, history: History, state: State) -> None:
        self._history = history
        self._state = state

    def names(self) -> dict[str, str]:
        """By scope: the linked name, else one from the git origin, else the project's own key.

        Of two clones on one machine only the first gets their origin's name, so they stay apart.
        """
        names: dict[str, str] = dict(self._state.rows("SELECT scope, name FROM links WHERE name IS NOT NULL"))
        known, repository = self._history.projects.known(), self._history.repository
        for scope in sorted(
            known.keys() - names.keys(), key=lambda scope: (not repository.files(scope), scope)
        ):
            name = origin_name(Path(known[scope]))
            names[scope] = name if name and name not in names.values() else key_of(scope)
        return names

    def excluded(self) -> set[str]:
        return {scope for (scope,) in self._state.rows("SELECT scope FROM links WHERE excluded")}

    def link(self, scope: str, name: str) -> None:
        if not is_key(name):
            raise Invalid(
                f"{name[:80]!r} cannot be a project's name. Use lower-case letters, digits and dashes."
            )
        if other := self._state.value("SELECT scope FROM links WHERE name = ? AND scope != ?", name, scope):
            raise Conflict(
                f"Project {key_of(other)} is synced as {name} already. Link that one to another name first."
            )
        self._state.rows(
            "INSERT INTO links VALUES (?, ?, 0) ON CONFLICT DO UPDATE SET name = excluded.name", scope, name
        )

    def set_excluded(self, scope: str, excluded: bool) -> None:
        with self._state.transaction(durable=True) as db:
            db.execute(
                "INSERT INTO links VALUES (?1, NULL, ?2) ON CONFLICT DO UPDATE SET excluded = ?2",
                (scope, excluded),
            )
        self._state.save_opt_outs()


def origin_name(workspace: Path) -> str | None:
    """The same for the ssh and the https address of one repository, and different for its subfolders."""
    with suppress(ValueError, OSError):
        origin = origin_of(workspace)
        if origin and (found := _ADDRESS.fullmatch(origin[0].lower())):
            inside = workspace.resolve().relative_to(origin[1].resolve()).parts
            address = "/".join([found[1] or found[2] or "", found[3], *inside])
            label = slug(address.rpartition("/")[2])[:40] or "project"
            return f"{label}-{hashlib.sha256(address.encode()).hexdigest()[:8]}"
    return None
