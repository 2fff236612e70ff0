"""Claude Code's session logs, as messages. Logs are only ever opened for reading."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from sidecar.agents.reader import ROW_TYPE, LenientReader, milliseconds, string, texts
from sidecar.sessions.model import Batch, Redact, Session

NAME = "claude-code"
_TITLES = {"ai-title": "aiTitle", "custom-title": "customTitle"}  # by row type: its field
# Claude Code writes these in the person's role: the output of commands, editor state, and other agents' messages.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-\w+|command-name|bash-\w+|ide_\w+|task-notification|teammate-message|"
    r"user-prompt-submit-hook)[ >]|Stop hook feedback:)"
)
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_COMMAND_PARTS = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_INTERRUPTED = "[Request interrupted by user"


class ClaudeCodeLogs:
    """Claude Code as a `LogSource`. A log's key is its file."""

    name = NAME

    def __init__(self, root: Path) -> None:
        self.folder = root / "projects"

    def keys(self) -> Iterable[str]:
        patterns = ("*/*.jsonl", "*/*/subagents/**/agent-*.jsonl")
        return (str(file) for pattern in patterns for file in self.folder.glob(pattern))

    def key_of(self, changed: Path, *, is_folder: bool) -> str | None:
        is_subagent = changed.parts[2:3] == ("subagents",) and changed.name.startswith("agent-")
        is_log = changed.suffix == ".jsonl" and (len(changed.parts) == 2 or is_subagent)
        return str(self.folder / changed) if is_log and not is_folder else None

    def file_of(self, key: str) -> Path | None:
        return Path(key) if Path(key).is_file() else None

    def read(self, file: Path, known: Session | None, redact: Redact) -> Iterator[Batch]:
        return _Reader.read(file, known, redact)


class _Reader(LenientReader):
    agent = NAME
    progress: ClassVar = {"renamed": False}  # the person has chosen the title

    def _read(self, row: bytes) -> None:
        kind = ROW_TYPE.match(row)
        if not (
            kind and kind[1].startswith(b"api-request")
        ):  # these repeat the prompts, and are most of a log
            super()._read(row)

    def _handle(self, row: Any) -> None:
        kind = row["type"]
        if kind in _TITLES and (kind == "custom-title" or not self._fields["renamed"]):
            self._fields.update(
                title=self._redact(string(row[_TITLES[kind]])), renamed=kind == "custom-title"
            )
        if kind not in ("user", "assistant", "attachment"):
            return
        if not self._fields["id"]:
            self._open(row)
        if not self._fields["id"] or (row.get("isSidechain") and not self._fields["subagent"]):
            return
        if branch := row.get("gitBranch"):
            self._fields["branch"] = "" if branch == "HEAD" else string(branch)
        time = milliseconds(row["timestamp"])
        if kind == "user":
            self._user(row, time)
        elif kind == "assistant":
            self._assistant(row, time)
        else:
            self._attachment(row, time)

    def _open(self, row: Any) -> None:
        """A session begins with its first own prompt. Before that, a fork has a copy of its parent's rows."""
        name, owner = Path(self._fields["path"]).stem, string(row["sessionId"])
        subagent = name.startswith("agent-")
        is_copy = (
            owner != name or "forkedFrom" in row or row.get("turnPromptId") not in (None, row.get("promptId"))
        )
        if row["type"] == "user" and _typed(row, row["message"]["content"]) and (subagent or not is_copy):
            self._fields.update(
                id=f"{name}-{owner[:8]}"
                if subagent
                else name,  # a subagent's name is unique only in its session
                created=milliseconds(row["timestamp"]),
                cwd=string(row["cwd"]),
                parent=owner if subagent else "",
                subagent=subagent,
            )

    def _user(self, row: Any, time: int) -> None:
        content = row["message"]["content"]
        for block in [] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                text = _REMINDER.sub("", "\n".join(texts(block.get("content", ""))))
                self._result(block["tool_use_id"], time, text, failed=bool(block.get("is_error")))
        if any(text.startswith(_INTERRUPTED) for text in texts(content)):
            self._end_turn("interrupted")
        if typed := _typed(row, content):
            self._start_turn(time)
            self._prompt(row["uuid"], time, typed)

    def _assistant(self, row: Any, time: int) -> None:
        message = row["message"]
        if message.get("model") == "<synthetic>":  # Claude Code's own words, such as an API error
            if row.get("isApiErrorMessage"):
                self._end_turn("error")
            return
        said, stop = "\n".join(texts(message["content"])), message.get("stop_reason")
        self._message(row["uuid"], time, "assistant", said)
        calls = [block for block in message["content"] if block["type"] == "tool_use"]
        for call in calls:
            arguments = {"path": call["input"].get("notebook_path"), **call["input"]}
            self._call(call["id"], time, call["name"], arguments)
        # Older versions log no reason, so there any text ends the turn, until a call shows that it goes on.
        if calls and not stop:
            self._fields["finished"] = self._fields["turn"] - 1
        elif said and stop != "tool_use":
            self._end_turn("completed")

    def _attachment(self, row: Any, time: int) -> None:
        """What the person types while the agent works joins that turn. Other attachments are context."""
        attached = row["attachment"]
        is_prompt = attached["type"] == "queued_command" and attached.get("commandMode", "prompt") == "prompt"
        if is_prompt and (typed := _typed(attached, attached["prompt"])):
            self._prompt(row["uuid"], time, typed)


def _typed(row: Any, content: Any) -> str:
    """The words in a row that the person typed. For a custom command, that is its name and arguments."""
    origin = (row.get("origin") or {}).get("kind", "human")
    if (
        row.get("isMeta")
        or row.get("isCompactSummary")
        or origin != "human"
        or row.get("promptSource") == "system"
    ):
        return ""
    kept = []
    for text in (_REMINDER.sub("", each).strip() for each in texts(content)):
        if text.startswith("<command-message>"):
            kept.append(" ".join(part for _, part in _COMMAND_PARTS.findall(text)))
        elif not _NOT_TYPED.match(text) and not text.startswith(_INTERRUPTED):
            kept.append(text)
    return "\n".join(kept).strip()
