"""Telling the agent's edit of a project memory file from a person's, by the tool call in a session's log."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.harness.logs import Message, Session, read_log
from sidecar.memory.document import normalise, parse

# DSH logs a call before it runs it. In between may lie a person's approval, or a slow command.
_WINDOW_SECONDS = 600


class AgentEdits:
    def __init__(self, logs: Callable[[float], Iterable[Path]]) -> None:
        """`logs` gives the logs that were written since a time."""
        self._logs = logs
        self._tails: dict[Path, tuple[Session | None, list[Message]]] = {}

    def session_of(self, file: Path, before: bytes | None, after: bytes | None) -> str | None:
        """The session whose call names this file and holds all the changed text. Doubt means a person."""
        old, new = (
            {b.key for b in parse((d or b"").decode(errors="replace")).blocks} for d in (before, after)
        )
        when = file.stat().st_mtime if file.exists() else time.time()
        self._tails = {log: self._tail(log) for log in self._logs(when - _WINDOW_SECONDS)}
        for session, calls in self._tails.values():
            for call in reversed(calls):
                if (
                    session
                    and -5 < when - call.time / 1000 < _WINDOW_SECONDS
                    and _explains(call, file, old, new)
                ):
                    calls.remove(call)  # one call is one edit: doing the same again by hand is a person's
                    return session.id
        return None

    def _tail(self, log: Path) -> tuple[Session | None, list[Message]]:
        session, calls = self._tails.get(log, (None, []))
        with suppress(SidecarError):  # the index reports a log that cannot be read
            for batch in read_log(log, session, scrub=str):
                session = batch.session
                calls = [*calls, *(message for message in batch.messages if message.arguments)][-50:]
        return session, calls


def _explains(call: Message, file: Path, old: set[str], new: set[str]) -> bool:
    try:
        arguments = {
            key: value for key, value in json.loads(call.arguments).items() if isinstance(value, str)
        }
    except (ValueError, AttributeError, RecursionError):
        return False
    if normalise(file.name) not in normalise(call.text):
        return False
    if "content" in arguments:  # a whole file
        return {block.key for block in parse(arguments["content"]).blocks} == new
    said = normalise(" ".join(arguments.get(key, "") for key in ("old_string", "new_string", "command")))
    was, now = (normalise(arguments.get(key, "")) for key in ("old_string", "new_string"))
    added = {key for key in new - old if key not in said and not (was and key.replace(now, was, 1) in old)}
    removed = {key for key in old - new if key not in said and not (was and was in key)}
    return old != new and not added and not removed
