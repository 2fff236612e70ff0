"""`state.db`: what the sidecar knows besides memory itself."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sidecar.errors import Unavailable

# Migration N takes the store from format N to N + 1. A released one is never edited.
MIGRATIONS = (
    """
    CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE projects (key TEXT PRIMARY KEY, path TEXT NOT NULL UNIQUE, by_directory INTEGER NOT NULL);
    CREATE TABLE bases (path TEXT PRIMARY KEY, blob TEXT NOT NULL);

    CREATE TABLE commits (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
        moment REAL NOT NULL, origin TEXT NOT NULL, session_id TEXT);
    CREATE INDEX commits_by_session ON commits (session_id);
    CREATE TABLE file_changes (path TEXT NOT NULL, seq INTEGER NOT NULL, blob TEXT, PRIMARY KEY (path, seq));
    CREATE INDEX file_changes_by_commit ON file_changes (seq);
    CREATE TABLE entry_changes (
        seq INTEGER NOT NULL, path TEXT NOT NULL, added INTEGER NOT NULL, key TEXT NOT NULL,
        text TEXT NOT NULL, replaces TEXT);
    CREATE INDEX entry_changes_by_commit ON entry_changes (seq);
    CREATE INDEX entry_changes_by_entry ON entry_changes (path, key, seq, added);

    CREATE TABLE note_reads (path TEXT PRIMARY KEY, count INTEGER NOT NULL, last REAL NOT NULL);
    CREATE TABLE private_sessions (session_id TEXT PRIMARY KEY);
    CREATE TABLE summaries (session_id TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE cursors (session_id TEXT PRIMARY KEY, turn INTEGER NOT NULL);
    CREATE TABLE retries (
        session_id TEXT PRIMARY KEY, attempts INTEGER NOT NULL, unusable INTEGER NOT NULL,
        size INTEGER NOT NULL, due REAL NOT NULL, error TEXT NOT NULL);
    CREATE TABLE set_aside (
        session_id TEXT NOT NULL, turn INTEGER NOT NULL, error TEXT NOT NULL, PRIMARY KEY (session_id, turn));
    CREATE TABLE waiting (
        session_id TEXT NOT NULL, turns TEXT NOT NULL, path TEXT NOT NULL, item TEXT NOT NULL,
        PRIMARY KEY (session_id, item));
    CREATE TABLE holds (
        key TEXT PRIMARY KEY, text TEXT NOT NULL, time REAL NOT NULL, lifted INTEGER NOT NULL);
    CREATE TABLE spend (
        day TEXT NOT NULL, purpose TEXT NOT NULL, tokens INTEGER NOT NULL, calls INTEGER NOT NULL,
        PRIMARY KEY (day, purpose));

    CREATE TABLE links (scope TEXT PRIMARY KEY, name TEXT UNIQUE, excluded INTEGER NOT NULL);
    CREATE TABLE purged (salt TEXT NOT NULL, size INTEGER NOT NULL, hint TEXT NOT NULL, digest TEXT NOT NULL);
    """,
)
FORMAT = len(MIGRATIONS)


class State:
    """One connection, shared by the daemon's threads."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._path = path
        self._db = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
        try:
            self._migrate()
        except BaseException:
            self._db.close()
            raise

    def _migrate(self) -> None:
        found = self.value("PRAGMA user_version")
        if found > FORMAT:
            raise Unavailable(
                f"{self._path} has format {found}, and this version reads up to {FORMAT}. "
                "Nothing was changed. Upgrade dsh-memory-sidecar."
            )
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        for number, script in enumerate(MIGRATIONS[found:], found + 1):
            self._db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Run one statement, and return what it selects."""
        try:
            with self._lock:
                return self._db.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses stand for all but damage
                raise
            raise Unavailable(
                f"{self._path} is damaged ({error}). Your memory and its history are not in it. "
                "`dsh-sidecar doctor --fix` sets it aside, and starts a new one."
            ) from error

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing. Every write survives a kill; a durable one also survives a power cut."""
        with self._lock:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._db:
                self._db.execute("BEGIN")
                yield self._db

    def mark(self, name: str, default: Any = None) -> Any:
        """A small named value, such as the time of the last nightly pass."""
        found = self.value("SELECT value FROM marks WHERE name = ?", name)
        return default if found is None else json.loads(found)

    def set_mark(self, name: str, value: object) -> None:
        self.rows("REPLACE INTO marks VALUES (?, ?)", name, json.dumps(value, ensure_ascii=False))

    def compact(self) -> None:
        """Leave no deleted row in the file or its write-ahead log."""
        with self._lock:
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def pages(self) -> bytes:
        """The file's bytes, free pages included."""
        with self._lock:
            return self._db.serialize()

    def close(self) -> None:
        with self._lock:
            self._db.close()
