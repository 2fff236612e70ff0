"""The model behind a real harness: it streams in both of DSH's wire protocols, and keeps what it was sent."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.scripted_endpoint import NOTHING_LEARNED

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 70, 30, 11


class Use(NamedTuple):
    tool: str
    arguments: dict


class CutOff(str):
    """Text that ran into the token limit."""


def use(tool, /, **arguments):
    return Use(tool, arguments)


class Request:
    """One request, the same in either protocol."""

    def __init__(self, body, headers):
        self.body = body
        self.key = headers["x-api-key"] or headers["authorization"].removeprefix("Bearer ")
        self.tools = {
            tool["name"]: tool for tool in (each.get("function", each) for each in body.get("tools", []))
        }
        texts = [("system", text) for _, text in _texts("system", body.get("system"))]
        texts += [
            each for message in body["messages"] for each in _texts(message["role"], message["content"])
        ]
        self.system = "\n".join(text for role, text in texts if role == "system")
        self.said = [text for role, text in texts if role == "user"]
        self.results = [text for role, text in texts if role == "tool"]
        self.text = "\n".join(text for _, text in texts)

    @property
    def context(self):
        """The newest copy of the live context."""
        return [text for text in self.said if "<memory_scope>" in text][-1]


def _texts(role, content):
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content or []:
        if block["type"] == "text":
            yield role, block["text"]
        elif block["type"] == "tool_result":
            yield "tool", "\n".join(text for _, text in _texts("tool", block["content"]))


class ScriptedModel:
    """A reply is text, a `Use`, a dict to send as text, an HTTP status, or a function that gives one of those."""

    def __init__(self):
        self.scripts = {}  # by prompt: the agent's replies that are still to come
        self.chats = []
        self.compactions = []
        self.relayed = []  # the sidecar's own calls
        self.relay_replies = []
        choose = self._choose

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = choose(Request(body, self.headers))
                with suppress(ConnectionError):
                    self.send_response(reply if isinstance(reply, int) else 200)
                    self.send_header("Content-Type", "text/event-stream")
                    if reply == 429:
                        self.send_header("Retry-After", "600")
                    self.end_headers()
                    if not isinstance(reply, int):
                        stream = _messages if self.path.endswith("/messages") else _completions
                        self.wfile.write("".join(stream(reply)).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def learn(self, *operations):
        self.relay_replies.append({"summary": "A scripted summary.", "operations": list(operations)})

    def _choose(self, request):
        if "## Next Step" in request.said[-1]:
            self.compactions.append(request)
            return "## Current Work\n- Talking."
        if request.tools:
            self.chats.append(request)
            scripts = (
                each for prompt, each in list(self.scripts.items()) if prompt in "\n".join(request.said)
            )
            reply = next(
                (script.pop(0) for script in scripts if script), "Understood, I will keep that in mind."
            )
        else:
            self.relayed.append(request)
            reply = self.relay_replies.pop(0) if self.relay_replies else NOTHING_LEARNED
        reply = reply(request) if callable(reply) else reply
        return json.dumps(reply) if isinstance(reply, dict) else reply


def _messages(reply):
    if isinstance(reply, Use):
        block = {"type": "tool_use", "id": uuid.uuid4().hex, "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 0}
    stop = {Use: "tool_use", CutOff: "max_tokens", str: "end_turn"}[type(reply)]
    events = {
        "message_start": {"message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        "message_stop": {},
    }
    return [f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n" for name, data in events.items()]


def _completions(reply):
    delta = {"content": reply}
    if isinstance(reply, Use):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta = {
            "tool_calls": [{"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}]
        }
    stop = {Use: "tool_calls", CutOff: "length", str: "stop"}[type(reply)]
    usage = {
        "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "prompt_cache_hit_tokens": CACHED_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
    }
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": stop}], "usage": usage}
    return [f"data: {json.dumps(chunk)}\n\n", "data: [DONE]\n\n"]
