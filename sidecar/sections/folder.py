"""Keeps `sections/` current. Its files are disposable, so they are replaced atomically but not fsynced."""

import json
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from sidecar.files import read_file, write_file
from sidecar.history.shelf import Shelf
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.paths import Home
from sidecar.problems import Problems
from sidecar.sections import render
from sidecar.sections.ranking import Ranking
from sidecar.settings import ConfigFile

NAMES = ("persona", "memory", "notes", "scope")
# A write waits for this much rendering. The rest follows in the background, or when a session asks for it.
_SCOPES_AT_ONCE = 4
_FILES_AT_ONCE = 1000


class Sections:
    def __init__(
        self, home: Home, history: History, shelf: Shelf, config: ConfigFile, problems: Problems
    ) -> None:
        self.describe: Callable[[], Mapping[str, Any]] = dict  # the manifest's part that is not about memory
        self.on_backlog: Callable[[], None] = lambda: None
        self._home = home
        self._history = history
        self._shelf = shelf
        self._ranking = Ranking(shelf)
        self._config = config
        self._problems = problems
        self._lock = threading.RLock()
        self._stale: set[tuple[str, str]] = set()  # scope, name
        self._written: dict[Path, bytes] = {}
        self._listed: dict[str, frozenset[str]] = {}
        self._head = history.repository.head  # the last commit whose stale sections are known
        self._commit: str | None = None  # no section is older than this

    def changed(self, paths: Collection[str]) -> None:
        """Follows a commit, on the writer's thread."""
        self._ranking.changed(path for path in paths if layout.kind_of(path) == "note")
        for scope, name in {(layout.scope_of(path), _section_of(path)) for path in paths}:
            scopes = self._history.live.scopes()
            self._stale.update((each, name) for each in scopes if name and scope in (each, layout.GLOBAL))
        self._head = self._history.repository.head
        files = self._history.repository.files
        stale = self._stale.copy()
        scopes = list({scope for scope, _ in stale})
        cheap = len(scopes) <= _SCOPES_AT_ONCE and all(
            len(files(scope)) + len(files(layout.GLOBAL)) <= _FILES_AT_ONCE
            for scope, name in stale
            if name == "notes"
        )
        self.flush(scopes if cheap else [])
        if self._stale:
            self.on_backlog()

    def renew(self) -> None:
        """Render everything again: the settings, the workspaces or the time may have changed."""
        with self._lock:
            self._written.clear()
            self._ranking.clear()
            self._stale = {(scope, name) for scope in self._history.live.scopes() for name in NAMES}
            self._head = self._history.repository.head
            self.flush()
            keys = set(map(layout.key_of, self._history.live.scopes()))
            for folder in self._home.sections.glob("*/"):
                if folder.name not in keys:
                    shutil.rmtree(folder, ignore_errors=True)

    def flush(self, scopes: Iterable[str] | None = None) -> None:
        """Render what is stale in these scopes, or in all, and then the manifest."""
        with self._lock:
            head, wanted = self._head, None if scopes is None else set(scopes)
            try:
                for scope, name in sorted(self._stale.copy()):
                    if wanted is None or scope in wanted:
                        self._write_section(scope, name)
                self._commit = self._commit if self._stale else head
                self._write(self._home.manifest, json.dumps(self._manifest(head), ensure_ascii=False))
                self._problems.clear("sections", "")
            except OSError as error:
                message = f"Cannot write {self._home.sections}: {error.strerror}. Sessions see older memory."
                self._problems.report("sections", "", message)

    def text(self, scope: str, name: str) -> str:
        """A section as a new session would be given it."""
        read, settings = self._history.journal.good_text, self._config.current
        project = None if scope == layout.GLOBAL else scope
        if name == "persona":
            return render.persona(read, settings.budgets)
        if name == "memory":
            return render.memory(read, project, settings.budgets)
        if name == "scope":
            workspace = self._history.projects.workspaces.get(scope)
            reminder = settings.agent.reminder and settings.agent.tools
            return render.scope(str(workspace) if workspace else None, reminder=reminder)
        index = self.notes_index(self._shelf.scopes(project))
        self._listed[scope] = index.listed
        return index.text

    def notes_index(self, scopes: Iterable[str]) -> render.NotesIndex:
        ranked = sorted(row for scope in scopes for row in self._ranking.rows(scope))
        return render.notes_index(ranked, self._config.current.budgets.notes_bytes)

    def listed(self, scope: str) -> frozenset[str]:
        """The paths of the notes that a scope's index had room for."""
        return self._listed.get(scope, frozenset())

    def _write_section(self, scope: str, name: str) -> None:
        self._stale.discard((scope, name))  # first, so that a commit meanwhile makes it stale again
        try:
            self._write(self._home.sections / layout.key_of(scope) / f"{name}.md", self.text(scope, name))
        except BaseException:
            self._stale.add((scope, name))
            raise

    def _write(self, file: Path, text: str) -> None:
        data = text.encode(errors="replace")
        if data != (self._written[file] if file in self._written else read_file(file)):
            write_file(file, data, durable=False)
        self._written[file] = data

    def _manifest(self, head: str) -> dict[str, Any]:
        workspaces = {path: layout.key_of(scope) for path, scope in self._history.projects.scopes.items()}
        return {"head": head, "commit": self._commit, "workspaces": workspaces, **self.describe()}


def _section_of(path: str) -> str:
    return {"persona": "persona", "list": "memory", "note": "notes"}.get(layout.kind_of(path) or "", "")
