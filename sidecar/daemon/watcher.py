"""File events, as hints about where to look. Content decides; the periodic rescan catches what these miss."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch
from watchdog.observers.polling import PollingObserver

from sidecar.harness.logs import LOG_NAME
from sidecar.history.projects import KEY_FILE, is_linked
from sidecar.memory.layout import GLOBAL, kind_of
from sidecar.operations.parts import Parts

TICK_SECONDS = 2
_GATHER_SECONDS = 0.02
_NAMES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,  # names the watched folder, so it counts as that folder's loss
]
_CHANGES = [*_NAMES, events.FileModifiedEvent]
# The sidecar's own folder is written all the time, through files that stay open.
_SAVES = [*_NAMES, events.FileClosedEvent] if sys.platform == "linux" else _CHANGES


class _Wish(NamedTuple):
    on_path: Callable[[Path, bool], None]  # given a path inside the folder, and whether that is a folder
    on_found: Callable[[], None]  # the folder came or went, so nothing is known of what it holds
    recursive: bool = False


class _Handler(events.FileSystemEventHandler):
    def __init__(self, on_event: Callable[[events.FileSystemEvent], None]) -> None:
        self._on_event = on_event

    def dispatch(self, event: events.FileSystemEvent) -> None:
        self._on_event(event)


class Watcher:
    def __init__(self, parts: Parts, on_tick: Callable[[], None]) -> None:
        self._parts = parts
        self._on_tick = on_tick
        self._kind = ""
        self._observer: BaseObserver | None = None
        self._watches: dict[tuple[Path, str], tuple[ObservedWatch, int]] = {}  # with the folder's inode
        self._wishes: dict[tuple[Path, str], _Wish] = {}
        self._wishes_for: object = None
        self._lost: set[Path] = set()
        self._tasks: set[str] = set()
        self._scopes: set[str] = set()
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def start(self) -> None:
        self._parts.bindings.listeners.append(partial(self._ask, "watch"))
        self.watch()
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._stop_observer()

    def watch(self) -> None:
        """Watch each wanted folder that is there now, and no other."""
        parts, first = self._parts, not self._kind
        if not self._observer or self._kind != parts.config.current.daemon.watcher:
            self._stop_observer()
            self._kind = parts.config.current.daemon.watcher
            self._observer = PollingObserver(timeout=1) if self._kind == "polling" else Observer()
            self._observer.start()
        if self._wishes_for is not (workspaces := parts.history.projects.workspaces):
            self._wishes, self._wishes_for = self._list_wishes(), workspaces
        lost, self._lost = self._lost, set()
        for key in {*self._wishes, *self._watches}:
            folder, wish = key[0], self._wishes.get(key)
            inode = _inode(folder) if wish else None
            watch, watched = self._watches.get(key, (None, None))
            if inode == watched and folder not in lost:
                continue
            if watch:
                del self._watches[key]
                with suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
            if wish and inode is not None and not self._leads_elsewhere(*key):
                self._schedule(self._observer, key, wish, inode)
            if wish and not first:
                wish.on_found()

    def _list_wishes(self) -> dict[tuple[Path, str], _Wish]:
        parts = self._parts
        home, live = parts.home, parts.history.live
        wishes = {
            (parts.logs, "logs"): _Wish(self._on_log, parts.index.rescan, recursive=True),
            (parts.bindings.path.parent, "registry"): self._wish_for(parts.bindings.path.name, "registry"),
            (home.sidecar, "settings"): self._wish_for(home.config.name, "settings"),
            (home.repo / ".git" / "refs" / "heads", "main"): self._wish_for("main", "memory"),
            (home.root, GLOBAL): _Wish(partial(self._on_home, GLOBAL), partial(self._survey, GLOBAL)),
            (home.root / "notes", GLOBAL): _Wish(
                partial(self._on_memory, f"{GLOBAL}/notes", GLOBAL), partial(self._survey, GLOBAL)
            ),
        }
        for scope in parts.history.projects.workspaces:
            with suppress(KeyError):  # it was unregistered just now
                wishes[live.folder(scope), scope] = _Wish(
                    partial(self._on_memory, scope, scope), partial(self._survey, scope), recursive=True
                )
        return wishes

    def _leads_elsewhere(self, folder: Path, scope: str) -> bool:
        """A cloned project's memory folder may be a link to a whole disk."""
        workspace = self._parts.history.projects.workspaces.get(scope)
        return workspace is not None and is_linked(workspace, folder)

    def _wish_for(self, name: str, task: str) -> _Wish:
        return _Wish(lambda path, _: self._ask(task) if path.name == name else None, partial(self._ask, task))

    def _schedule(self, observer: BaseObserver, key: tuple[Path, str], wish: _Wish, inode: int) -> None:
        folder, problems = key[0], self._parts.problems
        kinds = _SAVES if key[1] == "settings" and self._kind == "native" else _CHANGES
        try:
            handler = _Handler(partial(self._on_event, folder, wish))
            self._watches[key] = (
                observer.schedule(handler, str(folder), recursive=wish.recursive, event_filter=kinds),
                inode,
            )
            problems.clear("watch", str(folder))
        except OSError as error:
            problems.report(
                "watch",
                str(folder),
                f"Cannot watch {folder} ({error.strerror}), so it is compared every two seconds instead. "
                "`dsh-sidecar doctor` checks the watch limits.",
            )

    def _stop_observer(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join()
        self._observer, self._watches = None, {}

    def _on_event(self, folder: Path, wish: _Wish, event: events.FileSystemEvent) -> None:
        for name in filter(None, (event.src_path, event.dest_path)):
            if (path := Path(str(name))) == folder:
                self._lost.add(folder)
                self._ask("watch")
            elif path.is_relative_to(folder):
                wish.on_path(path.relative_to(folder), event.is_directory)

    def _on_log(self, path: Path, is_folder: bool) -> None:
        if len(path.parts) == 1 and is_folder:
            self._parts.index.rescan()
        elif len(path.parts) >= 2 and (is_folder or LOG_NAME.fullmatch(path.name)):
            self._parts.index.notice(self._parts.logs.joinpath(*path.parts[:2]))

    def _on_home(self, scope: str, path: Path, is_folder: bool) -> None:
        if is_folder:  # sessions/, storages/ or notes/ may have appeared
            self._ask("watch")
        elif kind_of(f"{scope}/{path.name}"):
            self._on_memory(scope, scope, path, is_folder)

    def _on_memory(self, prefix: str, scope: str, path: Path, is_folder: bool) -> None:
        if kind_of(name := f"{prefix}/{path.as_posix()}"):
            self._parts.history.notice(name)
            self._ask("memory")
            known = self._parts.history.repository.files(scope)
            if not known or self._parts.problems.message("folder", scope):
                self._survey(scope)  # the folder may not be ours yet
        elif is_folder or path.name == KEY_FILE:
            self._survey(scope)

    def _survey(self, scope: str) -> None:
        self._scopes.add(scope)
        self._ask("memory")

    def _ask(self, task: str) -> None:
        self._tasks.add(task)
        self._wake.set()

    def _run(self) -> None:
        """Its clock is monotonic, so it keeps ticking whatever happens to the date."""
        tick = time.monotonic() + TICK_SECONDS
        while not self._closing:
            if self._wake.wait(max(0, tick - time.monotonic())):
                time.sleep(_GATHER_SECONDS)
            self._wake.clear()
            if time.monotonic() >= tick:
                tick = time.monotonic() + TICK_SECONDS
                self._tick()
            self._work()

    def _tick(self) -> None:
        parts = self._parts
        self._tasks.add("watch")
        if parts.history.is_behind() or parts.problems.message("job", "reconcile"):
            self._tasks.add("memory")
        if parts.problems.message("job", "rescan") or parts.problems.message("sections", ""):
            self._tasks.add("rescan")
        with parts.problems.catching("job", "timer"):
            self._on_tick()

    def _work(self) -> None:
        parts = self._parts
        steps: dict[str, tuple[str, Callable[[], None]]] = {
            "settings": ("change of settings", parts.apply_settings),
            "registry": ("change of workspaces", parts.bindings.refresh),
            "watch": ("watcher", self.watch),
            "memory": ("reconcile", self._reconcile),
            "rescan": ("rescan", parts.rescan),
        }
        for task, (name, step) in steps.items():
            if task in self._tasks and not self._closing:
                self._tasks.discard(task)
                with parts.problems.catching("job", name):
                    step()

    def _reconcile(self) -> None:
        scopes = self._scopes.copy()
        self._scopes -= scopes
        try:
            if any(map(self._parts.history.projects.is_displaced, scopes)):
                self._parts.bindings.refresh(force=True)
            self._parts.history.reconcile(scopes)
        except BaseException:
            self._scopes |= scopes
            raise


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None
