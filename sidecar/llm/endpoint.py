"""Calls to an OpenAI-compatible endpoint."""

import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import Any

from sidecar.llm.calls import Call, CallFailed, Refused, Reply
from sidecar.memory.entries import one_line
from sidecar.memory.redaction import redact
from sidecar.settings.schema import Model

_MAX_BODY = 8 << 20


def call_endpoint(settings: Model, call: Call) -> Reply:
    url = f"{settings.base_url.rstrip('/')}/chat/completions"
    messages = [{"role": "system", "content": call.system}, {"role": "user", "content": call.prompt}]
    body = {"model": call.route.model, "messages": messages, "max_tokens": call.max_tokens, "temperature": 0}
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    if settings.api_key_env:
        if not (key := os.environ.get(settings.api_key_env, "").strip()):
            raise Refused(
                f"{settings.api_key_env} is not set in the sidecar's environment. Set it, then run "
                "`dsh-sidecar stop` and `dsh-sidecar up`."
            )
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        answer = _fetch(request, call.timeout)
    except urllib.error.HTTPError as error:
        with error:
            raise Refused(f"{redact(url)} answered HTTP {error.code}: {_brief(error.read(2000))}") from None
    except TimeoutError:
        raise CallFailed(f"{redact(url)} did not answer within {call.timeout:g} s.") from None
    except (OSError, HTTPException) as error:
        raise Refused(f"Cannot reach {redact(url)}: {getattr(error, 'reason', error)}.") from None
    try:
        return _parse(answer)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Refused(f"{redact(url)} sent no completion: {_brief(answer)}") from None


def _fetch(request: urllib.request.Request, timeout: float) -> bytes:
    loopback = urllib.parse.urlsplit(request.full_url).hostname in ("127.0.0.1", "localhost", "::1")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if loopback else None))
    deadline, answer = time.monotonic() + timeout, bytearray()
    with opener.open(request, timeout=timeout) as response:
        while len(answer) < _MAX_BODY and (chunk := response.read1(1 << 16)):
            answer += chunk
            if time.monotonic() > deadline:  # keep-alive bytes would defeat the socket's own timeout
                raise TimeoutError
    return bytes(answer)


def _parse(answer: bytes) -> Reply:
    """Some gateways stream their answer though they were not asked to."""
    events = [line[5:] for line in answer.splitlines() if line.startswith(b"data:")]
    chunks: list[Any] = [json.loads(each) for each in events or [answer] if each.strip() != b"[DONE]"]
    parts = [choice.get("message") or choice["delta"] for chunk in chunks for choice in chunk["choices"][:1]]
    usage = chunks[-1].get("usage") or {}
    tokens = usage.get("total_tokens") or usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0)
    return Reply("".join(part.get("content") or "" for part in [parts[0], *parts[1:]]), max(0, int(tokens)))


def _brief(body: bytes) -> str:
    return one_line(redact(body[:2000].decode(errors="replace")), 200)
