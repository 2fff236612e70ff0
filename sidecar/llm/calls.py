"""A model call and its answer, whichever way they travel."""

from typing import NamedTuple

from sidecar.errors import Unavailable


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
