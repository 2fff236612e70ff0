import json
import socket
import threading
from contextlib import suppress

import pytest

from sidecar.llm.calls import Call, CallFailed, Completion, Refused, Route
from sidecar.llm.endpoint import Endpoint
from sidecar.settings.schema import ModelSettings
from tests.scripted_endpoint import ScriptedEndpoint


def ask(endpoint, timeout=30, **settings):
    model = ModelSettings(**{"base_url": endpoint.settings["model.base_url"]} | settings)
    return Endpoint().call(model, Call("Rules", "你好", Route("", "small"), 100, timeout, ""))


def test_a_call_carries_the_model_both_messages_and_the_cap(endpoint):
    endpoint.replies.append("回答")
    assert ask(endpoint).text == "回答"
    (request,) = endpoint.requests
    assert (request["model"], request["max_tokens"]) == ("small", 100)
    assert [each["content"] for each in request["messages"]] == ["Rules", "你好"]


def test_an_answer_that_is_streamed_unasked_is_put_together(endpoint):
    chunks = [{"choices": [{"delta": {"content": text}}]} for text in ("a", None, "b")]
    chunks.append({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}})
    endpoint.replies.append(
        "".join(f"data: {json.dumps(c)}\n\n" for c in chunks).encode() + b"data: [DONE]\n"
    )
    assert ask(endpoint) == Completion("ab", 7, 3)


@pytest.mark.parametrize(
    "reply", [400, 401, 500, b"", b"<html>\x1b[2J", b"[]", b'{"choices": []}', b'{"error": "busy"}', b"\xff"]
)
def test_what_is_no_completion_is_refused_in_one_line(endpoint, reply):
    endpoint.replies.append(reply)
    with pytest.raises(Refused, match=f"HTTP {reply if isinstance(reply, int) else 200}") as caught:
        ask(endpoint)
    assert str(caught.value).isprintable()


def test_a_closed_port_is_named(endpoint):
    with socket.socket() as unheard, pytest.raises(Refused, match="Cannot reach"):
        unheard.bind(("127.0.0.1", 0))
        ask(endpoint, base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")


def test_silence_times_out(endpoint):
    endpoint.replies.append(lambda _: endpoint.closing.wait() and 500)
    with pytest.raises(CallFailed, match=r"within 0\.1 s"):
        ask(endpoint, timeout=0.1)


def test_keep_alive_bytes_do_not_defeat_the_timeout(endpoint):
    done = threading.Event()

    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            while not done.wait(0.01):
                connection.sendall(b"\n")

    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(CallFailed, match="did not answer"):
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        ask(endpoint, timeout=0.3, base_url=f"http://127.0.0.1:{server.getsockname()[1]}")
    done.set()


def test_the_key_comes_only_from_the_named_variable_and_is_never_shown(endpoint, monkeypatch):
    for name in ("OPENAI_API_KEY", "DEEPSEEK_API_KEY", "MY_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    ask(endpoint)
    endpoint.replies.append(b"Wrong: value-of-MY_KEY")
    with pytest.raises(Refused, match=r"Wrong: \[REDACTED"):
        ask(endpoint, api_key_env="MY_KEY")
    assert [each["authorization"] for each in endpoint.requests] == [None, "Bearer value-of-MY_KEY"]


@pytest.mark.parametrize("value", ["", "two\nlines", "密钥"])
def test_a_variable_without_a_usable_key_is_named(endpoint, monkeypatch, value):
    monkeypatch.setenv("MY_KEY", value)
    with pytest.raises(Refused, match="MY_KEY holds no key"):
        ask(endpoint, api_key_env="MY_KEY")
    assert endpoint.requests == []


def test_loopback_calls_ignore_the_proxy(endpoint, monkeypatch):
    with ScriptedEndpoint() as proxy:
        monkeypatch.setenv("http_proxy", proxy.settings["model.base_url"].removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        ask(endpoint)
    assert (len(endpoint.requests), proxy.requests) == (1, [])
