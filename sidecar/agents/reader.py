"""Reading a log of JSON rows that grows, from where the last read stopped. Each agent says what its rows mean."""

import json
import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from pydantic_core import from_json

from sidecar.agents.rows import read_rows
from sidecar.errors import Invalid, SidecarError
from sidecar.memory.text import one_line
from sidecar.sessions.excerpts import call_text, shortened
from sidecar.sessions.model import OWN_TOOLS, Batch, LogError, Message, Redact, Role, Session

ROW_TYPE = re.compile(rb'\{"type": ?"([^"]*)"')
# What code raises on a row that does not have the shape that it expects.
SHAPE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
_BATCH_ROWS = 4000
_BATCH_BYTES = 32 << 20  # of rows, so that a log which inflates hugely is still read in steps
# Bytes compared at each end of what was read, to tell a log that grew from one that was overwritten.
_SAMPLE_BYTES = 4096
_MAX_NUMBER = 32_503_680_000_000  # the year 3000 in milliseconds, beyond which Windows has no dates
_OWN_CALLS_CHARS = 4000  # of call ids: about a hundred calls that may still wait for their results
_TITLE_CHARS = 80  # of the first message, for a session that has no title


class Reader(ABC):
    """Folds rows into batches. What a frame or a line says counts only once it is whole."""

    agent: ClassVar[str]
    progress: ClassVar[
        Mapping[str, object]
    ]  # what it keeps in `Session.reader` to read on, with first values

    def __init__(self, session: Session, redact: Redact) -> None:
        self._redact = redact
        self._fields: dict[str, Any] = vars(session) | session.reader
        self._whole = self._fields.copy()
        self._frame = Batch(session)
        self._batch = Batch(session, restart=session.offset == 0)

    @classmethod
    def read(cls, path: Path, known: Session | None, redact: Redact) -> Iterator[Batch]:
        """What `path` holds beyond `known`, with all text redacted. Raises after the last good batch."""
        try:
            with path.open("rb") as file:
                stat = os.fstat(file.fileno())
                if (
                    not known
                    or (known.path, known.reader["inode"]) != (str(path), stat.st_ino)
                    or known.offset > stat.st_size
                    or known.reader["checksum"] != _checksum(file, known.offset)
                ):
                    progress = {"inode": stat.st_ino, "checksum": 0, "own_calls": "", **cls.progress}
                    known = Session(agent=cls.agent, path=str(path), reader=progress)
                rows = read_rows(file, known.offset, compressed=path.suffix == ".zstd")
                for batch in cls(known, redact)._batches(rows):
                    batch.session.reader["checksum"] = _checksum(file, batch.session.offset)
                    yield batch
        except (SidecarError, OSError) as error:
            raise LogError(f"Cannot read {path}: {error}.") from error

    @abstractmethod
    def _read(self, row: bytes) -> None:
        """Adds what a row says to `_frame`, and to the session's `_fields`."""

    def _message(self, id: object, time: int, role: Role, text: str, **more: str) -> None:
        if text.strip():
            text = shortened(role, string(text), self._redact)
            self._fields["updated"] = time
            self._frame.messages.append(Message(string(id), self._fields["turn"], time, role, text, **more))

    def _hide_result(self, call: object) -> None:
        """For a call to one of our tools, whose result is memory and not conversation."""
        self._fields["own_calls"] = f"{self._fields['own_calls'][-_OWN_CALLS_CHARS:]} {string(call)}"

    def _is_hidden(self, call: object) -> bool:
        return call in self._fields["own_calls"].split()

    def _batches(self, rows: Iterator[bytes | int]) -> Iterator[Batch]:
        size = 0
        try:
            for row in rows:
                if not isinstance(row, int):
                    size += len(row)
                    self._read(row)
                    continue
                self._accept(row)
                if len(self._batch.messages) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                    size = 0
                    yield from self._flush()
        except SidecarError:
            yield from self._flush()
            raise
        yield from self._flush()

    def _accept(self, offset: int) -> None:
        self._fields["offset"] = offset
        self._whole = self._fields.copy()
        if self._frame.restart:
            self._batch = Batch(self._batch.session, restart=True)
            self._frame = replace(self._frame, restart=False)
        self._batch.messages.extend(self._frame.messages)
        self._batch.endings.update(self._frame.endings)
        self._batch.starts.update(self._frame.starts)
        for collected in (self._frame.messages, self._frame.endings, self._frame.starts):
            collected.clear()

    def _flush(self) -> Iterator[Batch]:
        if self._whole["id"] and self._whole["offset"] != self._batch.session.offset:
            fields = self._whole.copy()
            fields["reader"] = {name: fields.pop(name) for name in self._batch.session.reader}
            session = Session(**fields)
            yield replace(self._batch, session=session)
            self._batch = Batch(session)


class LenientReader(Reader):
    """For a log whose format has no version and no turn numbers. A row of an unknown type or shape is skipped.

    A line that is not JSON is skipped too, and reported: an agent that crashed while writing goes on after it.
    """

    @abstractmethod
    def _handle(self, row: Any) -> None: ...

    def _read(self, row: bytes) -> None:
        try:
            parsed = None if row.isspace() else parse_row(row)
        except (ValueError, RecursionError):
            fault = f"the line at byte {self._whole['offset']:,} is not JSON"
            if not self._whole["offset"]:
                raise Invalid(fault) from None
            self._fields["fault"] = f"In {self._fields['path']}, {fault}. The rest of that log was read."
            return
        with suppress(*SHAPE_ERRORS):
            self._handle(parsed)

    def _start_turn(self, time: int) -> None:
        if self._fields["finished"] < self._fields["turn"]:
            self._end_turn("interrupted")
        self._fields["turn"] += 1
        self._frame.starts[self._fields["turn"]] = time

    def _end_turn(self, reason: str) -> None:
        self._fields["finished"] = self._fields["turn"]
        self._frame.endings[self._fields["turn"]] = reason

    def _prompt(self, id: object, time: int, text: str) -> None:
        """What the person said or, in a subagent's log, its parent."""
        self._message(id, time, "task" if self._fields["subagent"] else "user", text)
        if not self._fields["title"]:
            self._fields["title"] = one_line(self._redact(string(text)), _TITLE_CHARS)

    def _call(self, id: object, time: int, name: str, arguments: object) -> None:
        """A client puts the server's name before that of an MCP tool: `mcp__dsh-memory__memory_read`."""
        if (tool := name.rpartition("__")[2]) in OWN_TOOLS:
            self._hide_result(id)
            name, arguments = tool, {}
        whole = string(json.dumps(arguments, ensure_ascii=False))
        self._message(
            id, time, "tool", call_text(name, arguments), arguments=whole if ".dsh" in whole else ""
        )

    def _result(self, call: object, time: int, text: str, *, failed: bool) -> None:
        if not self._is_hidden(call):
            self._message(f"{call}-result", time, "error" if failed else "result", text, call=string(call))


def parse_row(row: bytes) -> Any:
    """`from_json` is several times faster, but refuses a BOM and half of an emoji, which `json` takes."""
    try:
        return from_json(row)
    except ValueError:
        return json.loads(row)


def string(value: object) -> str:
    """JavaScript can cut an emoji in half, and the lone surrogate would fail every later encoding."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def number(value: Any) -> int:
    """A time or a turn, which the index and the database must be able to hold."""
    if not 0 <= value <= _MAX_NUMBER:
        raise OverflowError
    return int(value)


def milliseconds(iso: str) -> int:
    return number(round(datetime.fromisoformat(iso).timestamp() * 1000))


def texts(content: Any) -> list[str]:
    """The text blocks of a message's content, without its images and tool calls."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block["type"].lower().endswith("text")]


def _checksum(file: BinaryIO, end: int) -> int:
    """Leaves the file's position as it was."""
    position, size, checksum = file.tell(), min(end, _SAMPLE_BYTES), 0
    for start in (0, end - size):
        file.seek(start)
        checksum = zlib.crc32(file.read(size), checksum)
    file.seek(position)
    return checksum
