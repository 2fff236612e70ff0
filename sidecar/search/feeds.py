"""Brings the store up to date with the session logs and with memory."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sidecar.harness.logs import Batch, LogError, Scrub, Session, find_logs, newest_log, read_log
from sidecar.problems import Problems
from sidecar.search.passages import split, split_memory
from sidecar.search.store import Source, Store
from sidecar.search.table import Document


class MemoryFile(NamedTuple):
    blob: str
    time: int  # milliseconds
    read: Callable[[], str]


class LogFeed:
    def __init__(
        self, store: Store, problems: Problems, admits: Callable[[Session], bool], scrub: Scrub
    ) -> None:
        self.decoded = 0
        self._store = store
        self._problems = problems
        self._admits = admits
        self._scrub = scrub

    def stale(self, logs: Path) -> tuple[list[str], int]:
        """Drops the logs that are gone. Returns the folders to read, newest last, and how many there are."""
        found = {str(path.parent): _stamp(path) for path in find_logs(logs)}
        stale = set(found)
        for source in self._sources():
            if source.key not in found:
                self._drop(source.key)
            elif source.stamp == found[source.key][1] and not self._readmitted(source):
                stale.remove(source.key)
                self._report(source)
        return sorted(stale, key=found.__getitem__), len(found)

    def readmitted(self) -> list[str]:
        return [source.key for source in self._sources() if self._readmitted(source)]

    def read(self, folder: str) -> tuple[Batch | None, bool]:
        """Indexes the log's next batch. Returns it, and whether there may be more."""
        path, known = newest_log(folder), self._store.source(folder)
        if not path:
            self._drop(folder)
            return None, False
        stamp = _stamp(path)[1]
        source = known or Source(folder, session=Session(), admitted=False)
        assert source.session
        if source.session.id and not self._admits(source.session):
            self._exclude(source, stamp)
            return None, False
        if source.stamp == stamp and not self._readmitted(source):
            return None, False
        return self._read(path, source, stamp)

    def _read(self, path: Path, source: Source, stamp: str) -> tuple[Batch | None, bool]:
        # A log that changed and kept its size was overwritten, perhaps only in the middle.
        resumes = source.admitted and not (source.stamp and _size(source.stamp) == _size(stamp))
        try:
            with closing(read_log(path, source.session if resumes else None, self._scrub)) as batches:  # type: ignore[type-var]
                batch = next(batches, None)
        except LogError as error:
            # A log that could not be opened is tried again, though it has not changed.
            self._put(
                replace(source, stamp="" if isinstance(error.__cause__, OSError) else stamp, error=str(error))
            )
            return None, False
        if not batch:
            self._put(replace(source, stamp=stamp, error=""))
            return None, False
        self.decoded += bool(source.stamp or batch.restart)
        session = batch.session
        if not self._admits(session):
            self._exclude(replace(source, session=session), stamp)
            return None, False
        more = session.offset < _size(stamp)
        messages = [message for message in batch.messages if message.role != "result"]
        passages = [
            Document(each.role, each.time, text, each.id) for each in messages for text in split(each.text)
        ]
        with self._store.lock:  # its summary may have changed meanwhile
            summary = (self._store.source(source.key) or source).summary
        count = len(messages) + (0 if batch.restart else source.messages)
        source = Source(
            source.key, "" if more else stamp, session.updated, session.title, session, True, count, summary
        )
        self._store.put(source, passages, restart=batch.restart)
        self._report(source)
        return batch, more

    def _exclude(self, source: Source, stamp: str) -> None:
        """Keeps only what `admits` needs to be asked again."""
        assert source.session
        excluded = Source(source.key, stamp, session=replace(source.session, title=""), admitted=False)
        if excluded != self._store.source(source.key):
            self._store.put(excluded, restart=True)
        self._report(excluded)

    def _readmitted(self, source: Source) -> bool:
        return bool(source.session and source.session.id) and source.admitted != self._admits(source.session)  # type: ignore[arg-type]

    def _sources(self) -> list[Source]:
        with self._store.lock:
            return [source for source in self._store.sources.values() if source.session]

    def _put(self, source: Source) -> None:
        if source != self._store.source(source.key):
            self._store.put(source)
        self._report(source)

    def _drop(self, folder: str) -> None:
        self._store.drop(folder)
        self._problems.clear("logs", folder)

    def _report(self, source: Source) -> None:
        if source.error:
            self._problems.report("logs", source.key, source.error)
        else:
            self._problems.clear("logs", source.key)


def _stamp(log: Path) -> tuple[int, str]:
    """When the log last changed, and a text that starts with its size and changes with it."""
    try:
        stat = log.stat()
    except OSError:
        return 0, "0"
    return stat.st_mtime_ns, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ino} {log.name}"


def _size(stamp: str) -> int:
    return int(stamp.split()[0])


class MemoryFeed:
    """Memory files and summaries. Both the index's thread and a search may bring them up to date."""

    def __init__(
        self,
        store: Store,
        files: Callable[[], Mapping[str, MemoryFile]],
        summaries: Callable[[], Mapping[str, str]],
        scrub: Scrub,
    ) -> None:
        self.stale = True
        self.lock = threading.Lock()
        self._store = store
        self._files = files
        self._summaries = summaries
        self._scrub = scrub
        self._scrubbed: dict[str, tuple[int, int]] = {}  # session id: hashes of its summary before and after

    def catch_up(self) -> None:
        """Raises the first error, once every file was tried."""
        with self.lock:
            if not self.stale:
                return
            self.stale = False
            files, summaries = self._files(), self._summaries()
            with self._store.lock:
                sources = list(self._store.sources.values())
            for source in sources:
                if source.session and source.admitted:
                    self._summarize(source, source.session.id, summaries.get(source.session.id, ""))
                elif not source.session and source.key not in files:
                    self._store.drop(source.key)
            indexed = {source.key: source.stamp for source in sources}
            errors = [
                self._index(path, file) for path, file in files.items() if indexed.get(path) != file.blob
            ]
            if error := next(filter(None, errors), None):
                raise error

    def _summarize(self, source: Source, id: str, summary: str) -> None:
        if (summary or source.summary) and self._scrubbed.get(id) != (hash(summary), hash(source.summary)):
            scrubbed = self._scrub(summary)
            self._scrubbed[id] = hash(summary), hash(scrubbed)
            if scrubbed != source.summary:
                self._store.update(source.key, scrubbed)

    def _index(self, path: str, file: MemoryFile) -> Exception | None:
        try:
            text = self._scrub(file.read())
        except Exception as error:
            return error
        title, texts = split_memory(path, text)
        passages = [Document("memory", file.time, each) for each in texts or [title]]
        self._store.put(Source(path, file.blob, file.time, self._scrub(title)), passages, restart=True)
        return None
