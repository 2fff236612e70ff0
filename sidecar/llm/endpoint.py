"""Calls to an OpenAI-compatible endpoint."""

import json
import os
from contextlib import suppress
from typing import Any

from sidecar.llm.calls import Call, Refused, Reply
from sidecar.memory.redaction import redact
from sidecar.memory.text import one_line
from sidecar.settings.schema import ModelSettings


def call_endpoint(settings: ModelSettings, call: Call) -> Reply:
    from sidecar.llm.transport import post_json

    url, key = f"{settings.base_url.rstrip('/')}/chat/completions", _key(settings.api_key_env)
    messages = [{"role": "system", "content": call.system}, {"role": "user", "content": call.prompt}]
    body = {"model": call.route.model, "messages": messages, "max_tokens": call.max_tokens, "temperature": 0}
    status, _, answer = post_json(url, key, json.dumps(body).encode(), call.timeout)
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


def _parse(answer: bytes) -> Reply:
    """Some gateways stream their answer though they were not asked to."""
    events = [line[5:] for line in answer.splitlines() if line.startswith(b"data:")]
    chunks: list[Any] = [json.loads(each) for each in events or [answer] if each.strip() != b"[DONE]"]
    first, *rest = (each.get("message") or each["delta"] for chunk in chunks for each in chunk["choices"][:1])
    usage = chunks[-1].get("usage") or {}
    tokens = usage.get("total_tokens") or usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0)
    return Reply("".join(part.get("content") or "" for part in (first, *rest)), max(0, int(tokens)))
