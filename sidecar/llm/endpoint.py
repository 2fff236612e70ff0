"""Calls to an OpenAI-compatible endpoint."""

import json
import os
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from typing import Any

from sidecar.llm.calls import Call, CallFailed, Refused, Reply
from sidecar.memory.redaction import redact
from sidecar.memory.text import one_line
from sidecar.settings.schema import ModelSettings

_MAX_BODY = 8 << 20
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1")


def call_endpoint(settings: ModelSettings, call: Call) -> Reply:
    url, key = f"{settings.base_url.rstrip('/')}/chat/completions", _key(settings.api_key_env)
    messages = [{"role": "system", "content": call.system}, {"role": "user", "content": call.prompt}]
    body = {"model": call.route.model, "messages": messages, "max_tokens": call.max_tokens, "temperature": 0}
    try:
        status, answer = _post(url, key, json.dumps(body).encode(), call.timeout)
    except TimeoutError:
        raise CallFailed(f"{redact(url)} did not answer within {call.timeout:g} s.") from None
    except (OSError, HTTPException, ValueError) as error:
        raise Refused(f"Cannot reach {redact(url)}: {getattr(error, 'reason', error)}.") from None
    if status < 300:
        with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return _parse(answer)
    said = answer[:2000].decode(errors="replace")
    said = one_line(redact(said.replace(key, "[REDACTED:api-key]") if key else said), 200)
    raise Refused(f"{redact(url)} answered HTTP {status} with no completion: {said}")


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not (key and key.isascii() and key.isprintable()):
        raise Refused(
            f"{redact(variable)} holds no key in the sidecar's environment. Set it, then run "
            "`dsh-sidecar stop` and `dsh-sidecar up`."
        )
    return key


def _post(url: str, key: str, body: bytes, timeout: float) -> tuple[int, bytes]:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    if key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    loopback = _LOOPBACK.fullmatch(urllib.parse.urlsplit(url).hostname or "")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if loopback else None))
    deadline, answer = time.monotonic() + timeout, bytearray()
    try:
        with opener.open(request, timeout=timeout) as response:
            while len(answer) < _MAX_BODY and (chunk := response.read1(1 << 16)):
                answer += chunk
                if time.monotonic() > deadline:  # keep-alive bytes would defeat the socket's own timeout
                    raise TimeoutError
            return response.status, bytes(answer)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read(2000)


def _parse(answer: bytes) -> Reply:
    """Some gateways stream their answer though they were not asked to."""
    events = [line[5:] for line in answer.splitlines() if line.startswith(b"data:")]
    chunks: list[Any] = [json.loads(each) for each in events or [answer] if each.strip() != b"[DONE]"]
    first, *rest = (each.get("message") or each["delta"] for chunk in chunks for each in chunk["choices"][:1])
    usage = chunks[-1].get("usage") or {}
    tokens = usage.get("total_tokens") or usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0)
    return Reply("".join(part.get("content") or "" for part in (first, *rest)), max(0, int(tokens)))
