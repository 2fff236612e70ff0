"""One home's sidecar, put together. It has no watcher, scheduler or server: the daemon adds those."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from sidecar.consolidation.backlog import Backlog
from sidecar.consolidation.citations import check_citations
from sidecar.consolidation.landing import Landing
from sidecar.consolidation.nightly import Nightly
from sidecar.consolidation.progress import Progress
from sidecar.consolidation.review import Review
from sidecar.errors import Invalid, SidecarError
from sidecar.harness.edits import AgentEdits
from sidecar.harness.locations import logs_folder, registry_file
from sidecar.harness.logs import log_times
from sidecar.history.bindings import Bindings
from sidecar.history.links import Links
from sidecar.history.proposals import Proposals
from sidecar.history.purging import follow_rewrite, pending_purge
from sidecar.history.repository import HEAD
from sidecar.history.salvage import ensure_sound
from sidecar.history.scrubber import Scrubber
from sidecar.history.shelf import Shelf
from sidecar.history.starters import create_starters
from sidecar.history.sync import Sync
from sidecar.history.writer import History
from sidecar.llm.model import Model
from sidecar.llm.spend import Spend
from sidecar.memory import layout
from sidecar.operations.manifest import Manifest
from sidecar.paths import Home
from sidecar.problems import Problems
from sidecar.search.index import Index, MemoryFile
from sidecar.sections.folder import Sections
from sidecar.settings import ConfigFile
from sidecar.state import State

_STATE_LOST = (
    "{path} was missing or empty, so a new one was started. Your memory, its history and your opt-outs are kept. "
    "Entries that you removed while the sidecar was stopped are back. The sync remote, summaries, rejected "
    "proposals and the token count are lost, and `consolidate --since DATE` reviews turns that were waiting."
)


class Parts:
    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.problems = problems = Problems()
        self.state = state = State(home.state)
        self.config = config = ConfigFile(home.config)
        self._load_settings()
        self.on_settings: Callable[[], None] = lambda: None
        self.scrub = Scrubber(state)
        self.logs = logs_folder(home, config.current.harness)
        registry = registry_file(home, config.current.harness)
        if not state.mark("installed") and (home.repo / ".git" / HEAD).exists():
            state.add_notice(_STATE_LOST.format(path=home.state))
        self.progress = Progress(state)
        self.progress.note_install(time.time(), log_times(self.logs))

        if purge := pending_purge(home):
            follow_rewrite(home, state, purge.ids)
        ensure_sound(home, state, deep=state.mark("check repository", False))
        state.set_mark("check repository", False)
        self.history = history = History(home, state, problems)
        self.bindings = Bindings(registry, history, config, state, problems)
        self.proposals = Proposals(history)
        self.links = Links(history, state)
        self.sync = Sync(home.sync, history, self.proposals, self.links, self.scrub)
        self.holds = history.holds
        self.shelf = Shelf(history, config, state)
        self.sections = Sections(home, history, self.shelf, config, problems)
        self.index = Index(
            home.index,
            self.logs,
            problems,
            admits=self.bindings.admits,
            scrub=self.scrub,
            memory=self._memory_files,
            summaries=self.progress.summaries,
            on_batch=lambda batch: self.backlog.notice(batch),
        )
        self.model = Model(home, config, Spend(state))
        landing = Landing(history, self.proposals, self.shelf, self.holds, config)
        self.review = Review(landing, self.progress, self.bindings, self.model, config, self.scrub)
        self.backlog: Backlog = Backlog(self.review, self.progress, self.index, self.model, config)
        self.nightly = Nightly(landing, self.model, config, state, self.scrub)
        self._manifest = Manifest(home, registry, config)

    def start(self) -> None:
        self.bindings.find_session = self.index.session
        self.history.attribute = self._attribute
        self.sections.describe = self._manifest.describe
        self.review.on_summary = self.index.memory_changed
        self.backlog.on_settled = self._update_notice
        self.proposals.listeners.append(self._update_notice)
        self.model.relay.listeners.append(self.backlog.wake)
        self._edits = AgentEdits(self._logs_since)
        self.index.start()
        with self.problems.catching("job", "rescan"):
            self.history.reconcile()
            self.bindings.refresh(force=True)
            create_starters(self.history, self.config.current.starters)
        self.history.listeners += [self.sections.changed, self._memory_changed]
        self.bindings.listeners.append(self.sections.renew)
        self.sections.renew()
        self.index.memory_changed()
        self.backlog.scan()
        self._update_notice()

    def rescan(self) -> None:
        """Compare everything again. The index goes on in the background."""
        self.apply_settings()
        self.index.rescan()
        self.bindings.refresh(force=True)
        self.history.reconcile()
        with self.history.lock:
            self.sections.renew()
        self.backlog.scan()

    def apply_settings(self, changes: Mapping[str, object] | None = None) -> None:
        """Follow `config.toml`, after making these changes to it."""
        before = self.config.current
        if changes:
            self.config.change(changes)
        self._load_settings()
        if self.config.current != before:
            self.bindings.refresh()
            with self.history.lock:
                self.sections.renew()
            self.index.rescan()
            self.backlog.scan()
            self.backlog.wake()
            self.on_settings()

    def close(self) -> None:
        self.model.close()
        self.index.close()
        with self.history.lock:
            self.sections.flush()
            self.state.close()

    def _load_settings(self) -> None:
        try:
            self.config.reload()
            self.state.set_mark("settings", self.config.current.model_dump(exclude_defaults=True))
            self.problems.clear("settings", "")
        except (Invalid, OSError) as error:
            # Falling back to the defaults would undo exclusions and limits.
            with suppress(ValueError):
                self.config.current = self.config.current.model_validate(self.state.mark("settings", {}))
            self.problems.report("settings", "", f"{error} The last good settings stay in use.")

    def _memory_changed(self, paths: Collection[str]) -> None:
        self.index.memory_changed()
        self.backlog.files_changed()
        for path in paths:
            if layout.kind_of(path) == "list":
                check_citations(layout.scope_of(path), self.history, self.state)

    def _update_notice(self) -> None:
        self._manifest.set_notice(proposals=bool(self.proposals.ids()), failing=self.backlog.is_failing())
        self.sections.flush([])

    def _memory_files(self) -> dict[str, MemoryFile]:
        journal, repository = self.history.journal, self.history.repository
        blobs = {path: blob for files in repository.scopes.values() for path, blob in files.items()}
        return {
            path: MemoryFile(blob, journal.changed.get(path, 0) * 1000, partial(journal.last_text, path))
            for path, blob in {**journal.distilled(), **blobs}.items()
        }

    def _attribute(self, file: Path, before: bytes | None, after: bytes | None) -> str | None:
        with suppress(SidecarError, OSError):
            return self._edits.session_of(file, before, after)
        return None

    def _logs_since(self, when: float) -> list[Path]:
        return [Path(each.path) for each in self.index.sessions().values() if each.updated >= when * 1000]
