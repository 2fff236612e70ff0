"""Codex's session logs, as messages. Logs are only ever opened for reading."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from sidecar.agents.reader import SHAPE_ERRORS, LenientReader, milliseconds, string, texts
from sidecar.sessions.connections import SERVER
from sidecar.sessions.model import Batch, Redact, Session

NAME = "codex"
_LOG_NAME = "rollout-*.jsonl"
_OWN_PREFIX = f"mcp__{SERVER.replace('-', '_')}__"
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)\r?$", re.MULTILINE)
_SHELL_PATCH = re.compile(r"\s*apply_patch\s")  # models also run it as a command
_PATCH_REFUSED = ("apply_patch verification failed", "patch rejected")
# A command's output follows lines of Codex's own, such as its wall time and its exit code.
_OUTPUT_HEAD = re.compile(
    r"(?:Command|Chunk ID|Exit code|Wall time):.*?^Output:\n?", re.DOTALL | re.MULTILINE
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
# The editor extension puts the open files before what the person typed.
_EDITOR_CONTEXT = re.compile(
    r"\A\s*# (?:Context from my IDE|Files mentioned).*?^## My request[^\n]*\n", re.S | re.M
)


class CodexLogs:
    """Codex as a `LogSource`. A log's key is its file."""

    name = NAME

    def __init__(self, root: Path) -> None:
        self.folder = root / "sessions"
        self._names = root / "session_index.jsonl"

    def keys(self) -> Iterable[str]:
        return map(str, self.folder.rglob(_LOG_NAME))

    def key_of(self, changed: Path, *, is_folder: bool) -> str | None:
        return str(self.folder / changed) if changed.match(_LOG_NAME) and not is_folder else None

    def file_of(self, key: str) -> Path | None:
        return Path(key) if Path(key).is_file() else None

    def read(self, file: Path, known: Session | None, redact: Redact) -> Iterator[Batch]:
        names: dict[str, str] = {}
        with suppress(OSError):  # Codex makes the file when a session first gets a name
            names = _session_names(self._names, self._names.stat().st_mtime_ns)
        for batch in _Reader.read(file, known, redact):
            name = names.get(batch.session.id)
            yield replace(batch, session=replace(batch.session, title=redact(name))) if name else batch


@lru_cache(maxsize=1)
def _session_names(file: Path, _changed: int) -> dict[str, str]:
    names = {}
    for line in file.read_bytes().splitlines():
        with suppress(*SHAPE_ERRORS):
            row = json.loads(line)
            names[row["id"]] = string(row["thread_name"])
    return names


class _Reader(LenientReader):
    """What was said comes from the events that Codex shows. Its `message` items also hold injected context."""

    agent = NAME
    progress: ClassVar = {"inherited": False}  # still inside a fork's copy of its parent

    def _handle(self, row: Any) -> None:
        payload, time = row["payload"], milliseconds(row["timestamp"])
        if row["type"] == "session_meta":
            self._header(payload, time)
        elif row["type"] == "event_msg" and payload["type"] == "task_started":
            # A copy has new timestamps, but keeps its ids. These are UUIDv7, which sort by time.
            self._fields["inherited"] &= payload["turn_id"] < self._fields["id"]
            if self._is_open():
                self._end_turn("interrupted")
        elif self._fields["id"] and not self._fields["inherited"]:
            if row["type"] == "event_msg":
                self._event(payload, time)
            elif row["type"] == "response_item" and self._fields["turn"]:
                self._item(payload, time)

    def _header(self, header: Any, time: int) -> None:
        if self._fields["id"]:
            self._fields["inherited"] |= header["id"] != self._fields["id"]
            return
        # A person's session names its interface, such as "cli". Any other was started by Codex itself.
        source = header.get("source")
        kind = source.get("subagent") if isinstance(source, dict) else None
        spawn = kind.get("thread_spawn", {}) if isinstance(kind, dict) else {}
        parent = (
            header.get("parent_thread_id") or spawn.get("parent_thread_id") or header.get("forked_from_id")
        )
        self._fields.update(
            id=string(header["id"]),
            created=time,
            updated=time,
            cwd=string(header["cwd"]),
            branch=string((header.get("git") or {}).get("branch") or ""),
            parent=string(parent or ""),
            subagent=isinstance(source, dict) and "custom" not in source,
        )

    def _event(self, event: Any, time: int) -> None:
        id = f"m{self._fields['offset']}"
        match event:
            case {"type": "user_message", "message": content} | {
                "item": {"type": "UserMessage", "content": content}
            }:
                if not self._is_open():
                    self._start_turn(time)
                self._prompt(id, time, _EDITOR_CONTEXT.sub("", "\n".join(texts(content))))
            case {"type": "agent_message", "message": content} | {
                "item": {"type": "AgentMessage", "content": content}
            }:
                self._message(id, time, "assistant", "\n".join(texts(content)))
            case {"type": "task_complete"} if self._is_open():
                self._end_turn("error" if event.get("error") else "completed")
            case {"type": "turn_aborted"} if self._is_open():
                self._end_turn("interrupted")

    def _item(self, item: Any, time: int) -> None:
        match item["type"]:
            case "function_call" | "custom_tool_call":
                name, arguments = _name_and_arguments(item)
                # It reads our resource, or is a script that calls our tools.
                if arguments.get("server") == SERVER or _OWN_PREFIX in item.get("input", ""):
                    self._hide_result(item["call_id"])
                self._call(item["call_id"], time, name, arguments)
            case "web_search_call":  # the provider runs it, so no result is logged
                self._call(f"m{self._fields['offset']}", time, "web_search", {})
            case "function_call_output" | "custom_tool_call_output":
                text = "\n".join(texts(item["output"]))
                head = found[0] if (found := _OUTPUT_HEAD.match(text)) else ""
                code = next(iter(_EXIT_CODE.findall(head)), "0")
                output = text.removeprefix(head).strip()
                output = output if code == "0" else f"Exit code {code}\n{output}"
                self._result(
                    item["call_id"], time, output, failed=code != "0" or output.startswith(_PATCH_REFUSED)
                )

    def _is_open(self) -> bool:
        return bool(self._fields["finished"] < self._fields["turn"])


def _tool_name(call: Any) -> str:
    """With its namespace, or a server's `read_page` would pass for a tool that reads local files."""
    namespace = string(call.get("namespace") or "functions").removesuffix("__")
    return string(call["name"]) if namespace == "functions" else f"{namespace}__{call['name']}"


def _name_and_arguments(call: Any) -> tuple[str, dict[str, Any]]:
    """The arguments go under the names that DSH's tools use. A patch is known by the files that it changes."""
    given: dict[str, Any] = {"command": call.get("input")}  # a custom tool takes free text
    with suppress(*SHAPE_ERRORS):  # a model can write anything there
        given = dict(json.loads(call["arguments"]))
    command = given.pop("cmd", None) or given.get("command") or given.get("input") or ""
    if isinstance(command, list):
        command = command[-1] if command[-2:-1] in (["-lc"], ["-c"], ["-Command"]) else shlex.join(command)
    if call["name"] == "apply_patch" or _SHELL_PATCH.match(str(command)):
        return "apply_patch", {"path": "\n".join(_PATCHED_FILE.findall(command))}
    return _tool_name(call), given | {"command": command} if command else given
