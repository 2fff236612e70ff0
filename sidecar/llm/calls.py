"""A model call and its answer, whichever way they travel."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from sidecar.errors import Unavailable

_OBJECT = re.compile(r'\{\s*"')
_MOST_OBJECTS = 10  # that are tried in one reply


class Route(NamedTuple):
    """A DSH provider and one of its models. An empty route is DSH's default."""

    provider: str = ""
    model: str = ""


class Call(NamedTuple):
    system: str
    prompt: str
    route: Route
    max_tokens: int
    timeout: float
    reasoning_effort: str


class Reply(NamedTuple):
    text: str
    tokens: int  # in and out; 0 if the provider did not say


class CallFailed(Unavailable):
    code = "model_failed"


class Refused(CallFailed):
    """The call failed before any model worked on it, so it cost nothing."""


class MustWait(Unavailable):
    """No call can be made for now: there is no route, or the day's tokens are spent."""

    code = "model_unavailable"


class NoRoute(MustWait):
    def __init__(self) -> None:
        super().__init__("There is no route to a model. Start DSH, or set model.base_url and model.name.")


def estimate_tokens(text: str) -> int:
    """On the high side: three bytes to a token is about right for Chinese, and generous for English."""
    return len(text.encode(errors="replace")) // 3 + 1


def find_json(reply: str, key: str) -> dict[str, Any] | None:
    """The first object in a reply that has a list, or null, under `key`. Prose or a code fence may surround it."""
    for text in (reply.partition("</think>")[2], reply):
        for start in islice(_OBJECT.finditer(text), _MOST_OBJECTS):
            with suppress(ValueError, RecursionError):
                found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
                if isinstance(found.get(key, ""), list | None):
                    return found
    return None
