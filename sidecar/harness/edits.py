"""Telling the agent's edit of a project memory file from a person's, by the tool call in a session's log."""

import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.harness.logs import Message, Session, read_log
from sidecar.memory.document import parse
from sidecar.memory.layout import MAX_FILE
from sidecar.memory.text import normalise, plain

# DSH logs a call before it runs it. In between may lie a person's approval, or a slow command.
_WINDOW_SECONDS = 600
_SHELL_WRITE = re.compile(r"(?<!2)>|\btee\b|\bsed -i|\b(?:add|set)-content\b|\bout-file\b")


class AgentEdits:
    def __init__(self, logs: Callable[[float], Iterable[Path]]) -> None:
        """`logs` gives the logs that were written since a time."""
        self._logs = logs
        self._tails: dict[Path, tuple[Session | None, list[Message]]] = {}

    def session_of(self, file: Path, before: bytes | None, after: bytes | None) -> str | None:
        """The session whose calls on this file turn `before` into `after`. Doubt means a person."""
        old, new = (plain((data or b"").decode(errors="replace")) for data in (before, after))
        when = file.stat().st_mtime if file.exists() else time.time()
        self._tails = {log: self._tail(log) for log in self._logs(when - _WINDOW_SECONDS)}
        for session, calls in self._tails.values():
            candidates = [
                call
                for call in calls
                if -5 < when - call.time / 1000 < _WINDOW_SECONDS and file.name.lower() in call.text.lower()
            ]
            if session and (used := _explanation(candidates, old, new)):
                # A call counts once: doing the same again by hand is a person's edit.
                calls[:] = [call for call in calls if call not in used]
                return session.id
        return None

    def _tail(self, log: Path) -> tuple[Session | None, list[Message]]:
        session, calls = self._tails.get(log, (None, []))
        with suppress(SidecarError):  # the index reports a log that cannot be read
            for batch in read_log(log, session, scrub=str):
                session = batch.session
                calls = [*calls, *(message for message in batch.messages if message.arguments)][-50:]
        return session, calls


def _explanation(calls: Sequence[Message], old: str, new: str) -> Sequence[Message]:
    """The calls that made this edit. Several in quick succession can reach us as one."""
    for first in reversed(range(len(calls))):
        text = old
        for last in range(first, len(calls)):
            text = _replay(calls[last], text, new)
            if text == old:
                break
            if _keys(text) == _keys(new):
                return calls[first : last + 1]
    return ()


def _replay(call: Message, text: str, outcome: str) -> str:
    """`text` after a call. A command cannot be replayed: it gives the `outcome` if it writes all that differs."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return text
    match arguments:
        case {"content": str(content)}:
            return plain(content)
        case {"old_string": str(was), "new_string": str(now)} if (
            was and text.count(was) * len(now) <= MAX_FILE
        ):
            return text.replace(plain(was), plain(now))
        case {"command": str(command)} if _SHELL_WRITE.search(said := normalise(command)):
            changed = _keys(text) ^ _keys(outcome)
            return outcome if changed and all(key in said for key in changed) else text
    return text


def _keys(text: str) -> set[str]:
    return {block.key for block in parse(text).blocks}
