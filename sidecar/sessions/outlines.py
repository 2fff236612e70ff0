"""Each turn in brief: what the person asked, which tools ran, what the agent concluded, and how it ended.

Outlines are kept in `state.db`, so that no question has to read a whole log. They are derived from the logs,
and are made again after a crash or a purge.
"""

import re
import sqlite3
import threading
from contextlib import suppress
from typing import Literal, NamedTuple

from sidecar.memory.text import one_line
from sidecar.sessions.calls import changed_paths, runs_program
from sidecar.sessions.catalogue import Catalogue
from sidecar.sessions.excerpts import EXIT_CODE, error_lines
from sidecar.sessions.model import Batch, LogError, Message
from sidecar.sessions.signatures import signatures
from sidecar.state import State

_KEPT_CHARS = 400  # of a request, and of a reply
_TABLES = ("outlined", "turns", "calls", "call_errors")
_EMPHASIS = re.compile(
    r"^#{1,6} |(?<![A-Za-z\d])\*\*([^\s*/][^*\n]*)\*\*", re.MULTILINE
)  # Markdown's headings and bold


class TurnOutline(NamedTuple):
    session_id: str
    turn: int
    time: int  # of its first message, in milliseconds
    request_id: str  # empty if no person or parent agent started the turn
    request: str
    reply_id: str  # of the agent's last message
    reply: str
    ending: str  # as in `Batch.endings`, or empty if none was logged


class CallOutline(NamedTuple):
    seq: int  # orders a session's calls
    session_id: str
    turn: int
    id: str
    text: str
    paths: str  # of the files that it writes, one a line
    # `errors`: it succeeded, but its result shows an error. `exited`: a command ran, and failed. `failed`: the tool
    # itself failed or refused, and so changed nothing. Empty: no result, or a blank one.
    outcome: Literal["", "ok", "errors", "exited", "failed"]
    comment: str  # after an error: what the agent said next


class Outlines:
    def __init__(self, catalogue: Catalogue, state: State) -> None:
        self._catalogue = catalogue
        self._state = state
        self._lock = threading.RLock()
        self._offsets: dict[str, int] = dict(state.rows("SELECT * FROM outlined"))  # by session id
        catalogue.batch_read.connect(self._add)
        catalogue.admission_changed.connect(self._drop_unlisted)

    def turn(self, session_id: str, turn: int) -> TurnOutline | None:
        return self._last("session_id = ? AND turn = ?", session_id, turn)

    def last_request(self, session_id: str, until: float) -> TurnOutline | None:
        """The last turn with a request that began by `until`, in milliseconds."""
        return self._last("session_id = ? AND time <= ? AND request != ''", session_id, until)

    def turn_of_call(self, session_id: str, call_id: str) -> TurnOutline | None:
        calls = self._calls("WHERE session_id = ? AND id = ?", session_id, call_id)
        return self.turn(session_id, calls[0].turn) if calls else None

    def writes(self, name: str) -> list[CallOutline]:
        """The calls that did not fail, and have `name` in a path that they write. ASCII case is ignored."""
        where = "paths != '' AND instr(lower(paths), lower(?)) AND outcome != 'failed'"
        return self._calls(f"INDEXED BY calls_that_write WHERE {where}", name)

    def last_failures(self, signature: str) -> list[CallOutline]:
        """Each session's last call that gave this error, newest first."""
        return self._calls(
            "JOIN call_errors USING (seq, session_id) JOIN turns USING (session_id, turn) "
            "WHERE signature = ? ORDER BY time DESC",
            signature,
        )

    def calls_after(self, call: CallOutline, limit: int) -> list[CallOutline]:
        return self._calls(
            "WHERE session_id = ? AND seq > ? ORDER BY seq LIMIT ?", call.session_id, call.seq, limit
        )

    def catch_up(self) -> None:
        """Reads the logs in which the catalogue is further, as it is after a crash."""
        self._drop_unlisted()
        for session in self._catalogue.all():
            if self._offsets.get(session.id, 0) < session.offset:
                with self._lock, suppress(LogError):  # the index reports it
                    whole = self._catalogue.whole(session)
                    self._add(Batch(whole.session, whole.messages, whole.endings, restart=True))

    def rebuild(self) -> None:
        """For a purge. Erasing the text in place would miss a part of it at the end of a shortened message."""
        with self._lock:
            self._drop(set(self._offsets))
        self.catch_up()

    def _last(self, where: str, *values: object) -> TurnOutline | None:
        rows = self._state.rows(f"SELECT * FROM turns WHERE {where} ORDER BY turn DESC LIMIT 1", *values)
        return TurnOutline(*rows[0]) if rows else None

    def _calls(self, clauses: str, *values: object) -> list[CallOutline]:
        return [
            CallOutline(*row) for row in self._state.rows(f"SELECT calls.* FROM calls {clauses}", *values)
        ]

    def _drop_unlisted(self) -> None:
        with self._lock:
            self._drop({id for id in self._offsets if not self._catalogue.get(id)})

    def _drop(self, ids: set[str]) -> None:
        for id in ids:
            with self._state.transaction() as db:
                _delete(db, id)
            del self._offsets[id]

    def _add(self, batch: Batch) -> None:
        """Adding a message twice changes nothing. A session whose start is missing is left to `catch_up`."""
        id = batch.session.id
        with self._lock:
            if not batch.restart and id not in self._offsets:
                return
            with self._state.transaction() as db:
                if batch.restart:
                    _delete(db, id)
                _add_turns(db, batch)
                _add_calls(db, batch)
                db.execute("REPLACE INTO outlined VALUES (?, ?)", (id, batch.session.offset))
            self._offsets[id] = batch.session.offset


def _delete(db: sqlite3.Connection, session_id: str) -> None:
    for table in _TABLES:
        db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))


def _add_turns(db: sqlite3.Connection, batch: Batch) -> None:
    """A turn keeps its first time and request, and its last reply."""
    id, messages, nothing = batch.session.id, batch.messages, Message("", 0, 0, "user", "")
    starts = {each.turn: each.time for each in reversed(messages)}
    requests = {each.turn: each for each in reversed(messages) if each.role in ("user", "task")}
    replies = {each.turn: each for each in messages if each.role == "assistant"}
    rows = []
    for turn, time in reversed(starts.items()):
        request, reply = requests.get(turn, nothing), replies.get(turn, nothing)
        said = request.id, _brief(request.text), reply.id, _brief(reply.text)
        rows.append((id, turn, time, *said, batch.endings.get(turn, "")))
    db.executemany(
        "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (session_id, turn) DO UPDATE SET "
        "request_id = iif(request = '' AND ?4 != '', ?4, request_id), request = iif(request = '', ?5, request), "
        "reply_id = iif(?6 = '', reply_id, ?6), reply = iif(?6 = '', reply, ?7), ending = iif(?8 = '', ending, ?8)",
        rows,
    )
    db.executemany(
        "UPDATE turns SET ending = ? WHERE session_id = ? AND turn = ?",
        [(ending, id, turn) for turn, ending in batch.endings.items() if turn not in starts],
    )


def _add_calls(db: sqlite3.Connection, batch: Batch) -> None:
    id = batch.session.id
    has_result = not batch.restart  # an earlier batch may have ended with one
    for each in batch.messages:
        if each.role == "tool":
            row = (id, each.turn, each.id, each.text, "\n".join(changed_paths(each.text)))
            db.execute("INSERT OR IGNORE INTO calls VALUES (NULL, ?, ?, ?, ?, ?, '', '')", row)
        elif each.role == "assistant" and has_result:
            has_result = False
            db.execute(
                "UPDATE calls SET comment = ? WHERE seq = (SELECT max(seq) FROM calls WHERE session_id = ?) "
                "AND turn = ? AND outcome NOT IN ('', 'ok') AND comment = ''",
                (_brief(each.text), id, each.turn),
            )
        elif each.call:
            has_result = True
            find = "SELECT seq, text FROM calls WHERE session_id = ? AND id = ? AND turn = ?"
            for seq, text in db.execute(find, (id, each.call, each.turn)).fetchall():
                _add_result(db, id, seq, text, each)


def _add_result(db: sqlite3.Connection, session_id: str, seq: int, call: str, result: Message) -> None:
    failed = result.role == "error"
    if EXIT_CODE.search(result.text):
        outcome = "exited"
    else:
        outcome = "failed" if failed else "errors" if error_lines(result.text) else "ok"
    db.execute("UPDATE calls SET outcome = ? WHERE seq = ?", (outcome, seq))
    if outcome != "ok" and runs_program(call):
        rows = [(session_id, signature, seq) for signature in signatures(result.text, failed=failed)]
        db.executemany("REPLACE INTO call_errors VALUES (?, ?, ?)", rows)


def _brief(text: str) -> str:
    text = text[: _KEPT_CHARS * 4]
    return one_line(_EMPHASIS.sub(r"\1", text) if "# " in text or "**" in text else text, _KEPT_CHARS)
