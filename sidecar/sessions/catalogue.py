"""Every agent's sessions, with their summaries. It is kept in `state.db`, so it does not depend on the index."""

import json
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sidecar.errors import Invalid, NotFound
from sidecar.sessions.connections import Connection
from sidecar.sessions.excerpts import verbatim
from sidecar.sessions.model import Batch, LogError, LogSource, Redact, Session, joined
from sidecar.sessions.privacy import Caller, Privacy
from sidecar.signals import Signal
from sidecar.state import State

_CACHED_CHARS = 1 << 20  # of whole sessions kept in memory, so that a review reads only what is new in a log


class Position(NamedTuple):
    """How far a reader has got in a log."""

    session: Session | None = None  # None starts from the beginning
    stamp: str = ""  # the log's, if it was read to its end


class Stamp(NamedTuple):
    changed: int  # nanoseconds
    text: str  # starts with the log's size, and changes whenever the log does


class Catalogue:
    def __init__(self, sources: Sequence[LogSource], privacy: Privacy, state: State, redact: Redact) -> None:
        self.sources = sources
        self.connections: Mapping[str, Connection] = {}
        self.batch_read = Signal[[Batch]]()  # once for each new stretch of an admitted session's log
        self.admission_changed = Signal[[]]()
        self.summary_changed = Signal[[]]()
        self._privacy = privacy
        self._state = state
        self._redact = redact
        self._lock = threading.RLock()
        self._whole: dict[str, Batch] = {}  # by session id, the most recently used last
        rows = state.rows("SELECT log, stamp, session FROM sessions")
        self._positions = {key: Position(Session(**json.loads(text)), stamp) for key, stamp, text in rows}
        self._known = {each.session.id: each.session for each in self._positions.values() if each.session}
        self._parents = {session.parent for session in self._known.values()}
        self.check_privacy()
        privacy.changed.connect(self.check_privacy, self.admission_changed.emit)

    def get(self, id: str) -> Session | None:
        """Only a session that may be indexed and learned from."""
        return self._admitted.get(id)

    def all(self) -> list[Session]:
        return list(self._admitted.values())

    def find(self, id: str) -> Session:
        """By its id, or by enough of its start."""
        if exact := self.get(id):
            return exact
        near = [each for each in self.all() if id and each.id.startswith((id, f"session-{id}"))]
        if len(near) > 1:
            raise Invalid(f"{len(near)} sessions start with {id[:80]!r}. Give more of the id.")
        if not near:
            raise NotFound(f"There is no session {id[:80]!r}. `dsh-sidecar sessions` lists them.")
        return near[0]

    def caller(self, session: Session) -> Caller:
        root, passed = session, {session.id}
        while root.subagent and root.parent not in passed and (parent := self._known.get(root.parent)):
            passed.add(parent.id)
            root = parent
        root_id = root.parent if root.subagent else root.id
        return Caller(
            id=session.id,
            root=root_id,
            cwd=root.cwd,
            preset=root.preset,
            web=root.web,
            subagent=session.subagent,
        )

    def admits(self, session: Session) -> bool:
        """Whether a session may be indexed and learned from."""
        caller = self.caller(session)
        return not self._privacy.is_excluded(caller) and not self._privacy.is_private(caller)

    def may_learn(self, session: Session) -> bool:
        """Whether a session may go to a model, to be reviewed or summed up."""
        return self.learns_from(session) < math.inf and self.admits(session)

    def learns_from(self, session: Session) -> float:
        """The time before which its turns are reviewed only on request: when its agent was connected."""
        if session.agent == self.sources[0].name:
            return 0
        connection = self.connections.get(session.agent)
        return (connection and connection.learning_since) or math.inf

    def connect(self, connections: Mapping[str, Connection], sources: Sequence[LogSource]) -> None:
        """Sets the sources after the first. The sessions of an agent that is no longer among them go at once."""
        with self._lock:
            self.connections, self.sources = connections, [self.sources[0], *sources]
            for key, (session, _) in list(self._positions.items()):
                if session and session.agent != self._source(key).name:
                    self._put(key, Position())

    def check_privacy(self) -> None:
        """Call after a change of the settings, or `/memory off`."""
        with self._lock:
            self._admitted = {id: each for id, each in self._known.items() if self.admits(each)}
            for key, position in list(self._positions.items()):
                if position.session and position.session.offset and position.session.id not in self._admitted:
                    self._put(key, position)

    def whole(self, session: Session) -> Batch:
        """All of a session's messages, as its log has them now."""
        if not (source := next((each for each in self.sources if each.name == session.agent), None)):
            raise LogError(f"Cannot read {session.path}, as {session.agent} was disconnected.")
        cached = self._whole.pop(session.id, None)
        batches = source.read(Path(session.path), cached.session if cached else None, self._redact)
        whole = joined(cached or Batch(session), batches)
        with self._lock:
            self._whole[session.id] = whole
            while sum(each.size for each in list(self._whole.values())) > _CACHED_CHARS:
                self._whole.pop(next(iter(self._whole)), None)
        return whole

    def uncut(self, session: Session, message_id: str) -> str:
        """All of a tool call or result, of which `whole` has only an excerpt. The log is read again for it."""
        source = next(each for each in self.sources if each.name == session.agent)
        for batch in source.read(Path(session.path), None, verbatim):
            for message in batch.messages:
                if message.id == message_id:
                    return self._redact(message.text)
        raise NotFound(f"That session has no message {message_id[:80]!r}.")

    def summary(self, session_id: str) -> str:
        return self._redact(
            self._state.value("SELECT text FROM summaries WHERE session_id = ?", session_id) or ""
        )

    def summaries(self) -> Mapping[str, str]:
        return dict(self._state.rows("SELECT session_id, text FROM summaries"))

    def set_summary(self, session_id: str, text: str) -> None:
        if text:
            self._state.rows("REPLACE INTO summaries VALUES (?, ?)", session_id, text)
            self.summary_changed.emit()

    def redact_again(self) -> None:
        """Call after a purge."""
        with self._lock:
            self._whole.clear()
            for key, (session, stamp) in list(self._positions.items()):
                if session and (title := self._redact(session.title)) != session.title:
                    self._put(key, Position(replace(session, title=title), stamp))

    def scan(self) -> tuple[dict[str, Stamp], set[str]]:
        """Drops the logs that are gone. Returns every log's stamp, and the logs that `follow` has yet to read."""
        stamps = {key: _stamp(file) for key, file in self._files()}
        with self._lock:
            for key in self._positions.keys() - stamps.keys():
                self._put(key, Position())
        return stamps, {key for key, stamp in stamps.items() if self._is_behind(key, stamp.text)}

    def follow(self, key: str) -> None:
        """Read what is new in a log. That costs nothing if another reader has just been there."""
        file = self._source(key).file_of(key)
        while file and self._is_behind(key, stamp := _stamp(file).text):
            before = self._positions.get(key, Position())
            with suppress(LogError):  # the index reports it
                if self.read_next(key, before)[0]:
                    continue
            with self._lock:
                if before.session and self._positions.get(key) == before:
                    self._put(key, Position(before.session, stamp))
            return
        if not file:
            self._put(key, Position())

    def follow_since(self, seconds: float) -> None:
        """Catch up with the sessions that were active at that time, or later."""
        for key, (session, _) in list(self._positions.items()):
            if session and session.updated >= seconds * 1000:
                self.follow(key)

    def log_times(self) -> Iterator[float]:
        """When each log was last written, in seconds."""
        return (_stamp(file).changed / 1e9 for _, file in self._files())

    def stamp(self, key: str) -> str | None:
        """None if the log is gone."""
        file = self._source(key).file_of(key)
        return _stamp(file).text if file else None

    def read_next(self, key: str, position: Position) -> tuple[Batch | None, str]:
        """The batch after a reader's position, and the log's stamp if that is its last batch.

        If the reader is at the catalogue's own position, the catalogue advances too, so a log is decoded once.
        """
        source = self._source(key)
        if not (file := source.file_of(key)):
            return None, ""
        stamp = _stamp(file).text
        # A log that changed and kept its size was overwritten, perhaps only in the middle.
        overwritten = position.stamp not in ("", stamp) and _size(position.stamp) == _size(stamp)
        known = position.session if position.session and position.session.offset and not overwritten else None
        with closing(source.read(file, known, self._redact)) as batches:  # type: ignore[type-var]
            batch = next(batches, None)
        if not batch:
            return None, stamp
        stamp = "" if batch.session.offset < _size(stamp) else stamp
        with self._lock:
            is_new = self._positions.get(key, Position()).session == position.session
            if is_new:
                self._put(key, Position(batch.session, stamp))
            if overwritten:
                self._whole.pop(batch.session.id, None)
        if is_new and self.get(batch.session.id):
            self.batch_read.emit(batch)
        return batch, stamp

    def _files(self) -> Iterator[tuple[str, Path]]:
        return ((key, file) for each in self.sources for key in each.keys() if (file := each.file_of(key)))  # noqa: SIM118

    def _source(self, key: str) -> LogSource:
        inside = (each for each in self.sources if f"{key}{os.sep}".startswith(f"{each.folder}{os.sep}"))
        return next(inside, self.sources[0])

    def _is_behind(self, key: str, stamp: str) -> bool:
        session, known = self._positions.get(key, Position())
        if session and not session.offset:
            return session.id in self._admitted
        return known != stamp

    def _put(self, key: str, position: Position) -> None:
        """Stores a position. A session that is not admitted keeps only the fields that `admits` needs."""
        with self._lock:
            old, session = self._positions.pop(key, Position()).session, position.session
            if old and (not session or session.id != old.id) and self._known.get(old.id) == old:
                for each in (self._known, self._admitted, self._whole):
                    each.pop(old.id, None)
            if not session:
                self._state.rows("DELETE FROM sessions WHERE log = ?", key)
                return
            if self.admits(session):
                self._admitted[session.id] = session
            else:
                session = replace(session, title="", offset=0, reader={})
                self._admitted.pop(session.id, None)
                self._whole.pop(session.id, None)
            self._positions[key], self._known[session.id] = Position(session, position.stamp), session
            self._parents.add(session.parent)
            self._state.rows(
                "REPLACE INTO sessions VALUES (?, ?, ?)",
                key,
                position.stamp,
                json.dumps(vars(session), ensure_ascii=False),
            )
            if session.id in self._parents and session.id not in self._admitted and (not old or old.offset):
                self.check_privacy()  # its subagents are excluded too


def _stamp(log: Path) -> Stamp:
    try:
        stat = log.stat()
    except OSError:
        return Stamp(0, "0")
    return Stamp(stat.st_mtime_ns, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ino} {log.name}")


def _size(stamp: str) -> int:
    return int(stamp.split()[0])
