"""Calls that a running harness makes for us, with its own routes and keys."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sidecar.llm.calls import Call, CallFailed, Refused, Reply
from sidecar.signals import Signal


class HarnessLeft(CallFailed):
    pass


@dataclass(eq=False)
class Harness:
    """One connected plugin."""

    send: Callable[[dict[str, Any]], None]
    version: str = ""  # the plugin's
    model_only: bool = False
    jobs: dict[str, Future[Reply]] = field(default_factory=dict)


class Relay:
    def __init__(self) -> None:
        self.harnesses: list[Harness] = []
        self.connected = Signal[[]]()  # a person's harness has
        self._changed = threading.Condition()

    def connect(self, harness: Harness) -> None:
        with self._changed:
            self.harnesses = [*self.harnesses, harness]
            self._changed.notify_all()
        if not harness.model_only:
            self.connected.emit()

    def disconnect(self, harness: Harness) -> None:
        with self._changed:
            self.harnesses = [each for each in self.harnesses if each is not harness]
            for id in list(harness.jobs):
                _settle(harness.jobs.get(id), HarnessLeft("DSH exited during the model call."))

    def wait(self, seconds: float) -> Harness | None:
        """The harness to use: the one that has been up longest, which is the least likely to exit."""
        with self._changed:
            self._changed.wait_for(lambda: self.harnesses, seconds)
            return min(self.harnesses, key=lambda harness: harness.model_only, default=None)

    def call(self, harness: Harness, call: Call) -> Reply:
        id, future = secrets.token_hex(8), Future[Reply]()
        with self._changed:
            if harness not in self.harnesses:
                raise HarnessLeft("DSH exited before the model call.")
            harness.jobs[id] = future
        try:
            harness.send({"id": id, **call._asdict(), "route": call.route._asdict()})
            return future.result(call.timeout)
        except TimeoutError:
            raise CallFailed(f"The model did not answer within {call.timeout:g} s.") from None
        finally:
            del harness.jobs[id]

    def answer(self, id: str, text: str, tokens: int, error: str) -> None:
        failure = (CallFailed if text or tokens else Refused)(f"The model call through DSH failed: {error}")
        for harness in self.harnesses:
            _settle(harness.jobs.get(id), failure if error else Reply(text, tokens))


def _settle(future: Future[Reply] | None, outcome: Reply | Exception) -> None:
    if not future:
        return
    with suppress(InvalidStateError):  # it was settled already
        if isinstance(outcome, Reply):
            future.set_result(outcome)
        else:
            future.set_exception(outcome)
