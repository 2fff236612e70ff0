"""DSH's session logs, formats v0 to v4, as messages. Logs are only ever opened for reading."""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from sidecar.agents.dsh.rows import read_rows
from sidecar.errors import Invalid, SidecarError
from sidecar.memory.redaction import redact
from sidecar.paths import Home
from sidecar.sessions.excerpts import call_text, shortened
from sidecar.sessions.model import OWN_TOOLS, Batch, LogError, Message, Redact, Role, Session, joined
from sidecar.settings.schema import HarnessSettings

NEWEST_FORMAT = 4
LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")
_ROW_TYPE = re.compile(rb'\{"type": ?"([^"]*)"')
_BATCH_ROWS = 4000
_BATCH_BYTES = 32 << 20  # of rows, so that a log which inflates hugely is still read in steps
# Bytes compared at each end of what was read, to tell a log that grew from one that was overwritten.
_SAMPLE_BYTES = 4096
_MAX_NUMBER = 32_503_680_000_000  # the year 3000 in milliseconds, beyond which Windows has no dates


class _Progress(NamedTuple):
    """What is needed, besides the session's own fields, to read on."""

    inode: int = 0
    checksum: int = 0  # of the first and last bytes before the offset
    inherited: bool = False  # still inside a fork's copy of its parent
    seed_length: int = 0
    own_calls: str = ""  # the ids of this turn's calls to our tools, whose results are not conversation


class DshLogs:
    """DSH as a `LogSource`. A log's key is its session's folder."""

    name = "dsh"

    def __init__(self, home: Home, settings: HarnessSettings) -> None:
        self.folder = home.root / Path(settings.sessions_dir).expanduser()

    def keys(self) -> Iterable[str]:
        return map(str, self.folder.glob("*/*"))

    def key_of(self, changed: Path, *, is_folder: bool) -> str | None:
        if len(changed.parts) >= 2 and (is_folder or LOG_NAME.fullmatch(changed.name)):
            return str(self.folder.joinpath(*changed.parts[:2]))
        return None

    def file_of(self, key: str) -> Path | None:
        return newest_log(key)

    def read(self, file: Path, known: Session | None, redact: Redact) -> Iterator[Batch]:
        return read_log(file, known, redact)


def newest_log(folder: str | Path) -> Path | None:
    """A migration leaves the old log beside the new one. Only the newest format counts."""
    try:
        found = [match for name in os.listdir(folder) if (match := LOG_NAME.fullmatch(name))]  # noqa: PTH208
    except OSError:
        return None
    newest = max(found, key=lambda match: (int(match[1] or 0), match[0]), default=None)
    return Path(folder, newest[0]) if newest else None


def find_logs(sessions: Path) -> Iterator[Path]:
    return filter(None, map(newest_log, sessions.glob("*/*")))


def read_log(path: Path, known: Session | None = None, redact: Redact = redact) -> Iterator[Batch]:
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
                known = Session(path=str(path), reader=_Progress(stat.st_ino)._asdict())
            rows = read_rows(file, known.offset, compressed=path.suffix == ".zstd")
            for batch in _Reader(known, redact).batches(rows):
                batch.session.reader["checksum"] = _checksum(file, batch.session.offset)
                yield batch
    except (SidecarError, OSError) as error:
        raise LogError(f"Cannot read {path}: {error}.") from error


def _checksum(file: BinaryIO, end: int) -> int:
    """Leaves the file's position as it was."""
    position, size, checksum = file.tell(), min(end, _SAMPLE_BYTES), 0
    for start in (0, end - size):
        file.seek(start)
        checksum = zlib.crc32(file.read(size), checksum)
    file.seek(position)
    return checksum


def read_whole(path: Path, redact: Redact = redact) -> Batch:
    return joined(Batch(Session(path=str(path))), read_log(path, redact=redact))


class _Reader:
    """Folds rows into batches. What a frame says counts only once the frame is whole."""

    def __init__(self, session: Session, redact: Redact) -> None:
        self._redact = redact
        self._fields = vars(session) | session.reader
        self._whole = self._fields.copy()
        self._frame = Batch(session)
        self._batch = Batch(session, restart=session.offset == 0)
        self._handlers: dict[str, Callable[[Any, Any], None]] = {
            "turn/start": self._turn_start,
            "turn/end": self._turn_end,
            "user/message": self._user,
            "assistant/message": self._assistant,
            "tool/call": self._call,
            "tool/result": self._result,
            "session/title": self._title,
            "session/end-seed": self._end_seed,
            "request/header": self._route,
            "agent-preset/selected": self._preset,
        }
        self._wanted = {kind.encode() for kind in ("session", *self._handlers)}

    def batches(self, rows: Iterator[bytes | int]) -> Iterator[Batch]:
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
        self._batch.messages.extend(self._frame.messages)
        self._batch.endings.update(self._frame.endings)
        self._batch.starts.update(self._frame.starts)
        self._frame = Batch(self._batch.session)

    def _flush(self) -> Iterator[Batch]:
        if self._whole["id"] and self._whole["offset"] != self._batch.session.offset:
            fields = self._whole.copy()
            fields["reader"] = {name: fields.pop(name) for name in _Progress._fields}
            session = Session(**fields)
            yield replace(self._batch, session=session)
            self._batch = Batch(session)

    def _read(self, row: bytes) -> None:
        kind = _ROW_TYPE.match(row)
        if row.isspace() or (kind and kind[1] not in self._wanted and self._fields["id"]):
            return
        try:
            event = json.loads(row)
            if not self._fields["id"]:
                self._header(event)
            elif handler := self._handlers.get(event["type"]):
                if self._fields["seed_length"]:
                    self._fields["inherited"] = event["seq"] < self._fields["seed_length"]
                if event.get("surfaceOp", "append") == "append":
                    handler(event, event["data"])
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            cause = type(error).__name__
            raise Invalid(f"a row after byte {self._whole['offset']:,} is malformed ({cause})") from None

    def _header(self, header: Any) -> None:
        if header["type"] != "session" or not header["id"]:
            raise Invalid("it does not start with a session header")
        if header["version"] not in range(NEWEST_FORMAT + 1):
            raise Invalid(
                f"it has format v{header['version']}, and this version reads v0 to v{NEWEST_FORMAT}. "
                "Upgrade dsh-memory-sidecar"
            )
        self._fields.update(
            id=_string(header["id"]),
            created=_number(header["createdAt"]),
            updated=_number(header["createdAt"]),
            cwd=_string(header.get("cwd") or ""),
            parent=_string(header.get("parentSession") or ""),
            subagent=bool(header.get("origin")),
            preset=_string(header.get("agentPreset") or ""),
            web=bool(header.get("agentPreset")),
            inherited=bool(header.get("isSeeded")),
            seed_length=_number(header.get("seedLength") or 0),
        )

    def _turn_start(self, event: Any, data: Any) -> None:
        # Older harnesses log no end for a turn that was cancelled while it waited for the model.
        self._fields.update(finished=self._fields["turn"], turn=_number(data["turn"]), own_calls="")
        self._frame.starts[self._fields["turn"]] = _number(event["time"])

    def _turn_end(self, event: Any, data: Any) -> None:
        self._fields["finished"] = turn = _number(data["turn"])
        if not self._fields["inherited"]:
            self._frame.endings[turn] = _string(data["reason"]["kind"])
            self._fields["updated"] = _number(event["time"])

    def _end_seed(self, _: Any, data: Any) -> None:
        if data.get("inherited"):  # a fork of a fork has several, and only the last is its own
            self._frame = Batch(self._frame.session, restart=True)
            self._fields["inherited"] = False

    def _title(self, _: Any, data: Any) -> None:
        self._fields["title"] = self._clean(data["title"])

    def _preset(self, _: Any, data: Any) -> None:
        """The web UI makes a session with the default preset, and logs the person's choice afterwards."""
        self._fields["preset"] = _string(data["agentPreset"])

    def _route(self, _: Any, data: Any) -> None:
        config = data["header"].get("config", {})
        self._fields.update(
            provider=_string(config.get("provider", "")), model=_string(config.get("model", ""))
        )

    def _user(self, event: Any, data: Any) -> None:
        if data["source"]["kind"] == "user":
            self._fields["web"] |= "rpcId" in data["source"]
            self._add(event, data["id"], "task" if self._fields["subagent"] else "user", _text(data))

    def _assistant(self, event: Any, data: Any) -> None:
        self._add(event, data["message"]["id"], "assistant", _text(data["message"]))

    def _call(self, event: Any, data: Any) -> None:
        name, arguments = data["name"], data["arguments"]
        if name in OWN_TOOLS or name == "skill":
            self._fields["own_calls"] = f"{self._fields['own_calls'][-4000:]} {_string(data['callId'])}"
            arguments = "{}"
        parsed = None
        with suppress(ValueError, RecursionError):  # a model can write anything there
            parsed = json.loads(arguments)
        kept = _string(arguments) if ".dsh" in arguments else ""
        self._add(event, data["callId"], "tool", call_text(name, parsed), arguments=kept)

    def _result(self, event: Any, data: Any) -> None:
        message = data["message"]
        if message["source"]["callId"] in self._fields["own_calls"].split():
            return
        result = next((block for block in message["content"] if block["type"] == "tool-result"), message)
        role: Role = "error" if result.get("isError") or data.get("error") else "result"
        self._add(
            event,
            message.get("id", event["seq"]),
            role,
            _text(result),
            call=_string(message["source"]["callId"]),
        )

    def _add(self, event: Any, id: object, role: Role, text: str, **more: str) -> None:
        if text.strip() and not self._fields["inherited"]:
            text = shortened(role, _string(text), self._redact)
            self._fields["updated"] = time = _number(event["time"])
            self._frame.messages.append(Message(_string(id), self._fields["turn"], time, role, text, **more))

    def _clean(self, text: str) -> str:
        return self._redact(_string(text))


def _string(value: object) -> str:
    """JavaScript can cut an emoji in half, and the lone surrogate would fail every later encoding."""
    return str(value).encode(errors="replace").decode()


def _number(value: Any) -> int:
    """A time or a turn, which the index and the database must be able to hold."""
    if not 0 <= value <= _MAX_NUMBER:
        raise OverflowError
    return int(value)


def _text(message: Any) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")
