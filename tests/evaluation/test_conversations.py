import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sidecar.errors import Invalid
from sidecar.evaluation import conversations
from sidecar.evaluation.calls import CallFolder
from tests.reviews import ANSWER, add
from tests.sidecars import until

FACT = "测试一律在容器里跑，不在本机跑。"
STEPS = [{"tool": "bash", "args": {"command": "make test"}, "result": "12 passed"}, {"text": ANSWER}]
LINE = json.dumps(
    {"id": "one", "turns": [{"time": 1757015460, "user": FACT, "steps": STEPS}]}, ensure_ascii=False
)
LABELS = {"facts": [{"text": "Tests run in a container."}, {"text": "Uses tabs."}]}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "conversations.jsonl"
    path.write_text(f"{LINE}\r\n\r\n", encoding="utf-8-sig")
    return path


def test_answers_are_recorded_and_replay_with_no_model(daemon, endpoint, file, tmp_path):
    (labels := tmp_path / "labels.json").write_text(json.dumps(LABELS))
    endpoint.learn(add(FACT, target="project"), add("Likes cake", "never said"))
    endpoint.replies.append('{"found": [1], "bad_lines": []}')
    command = "evaluate", str(file), "--labels", str(labels), "--calls", str(tmp_path / "calls")
    first = daemon.json(*command, "--base-url", endpoint.settings["model.base_url"], "--model", "any")
    assert (first["lines"], len(first["refused"]), first["score"]["missed"]) == ([FACT], 1, ["Uses tabs."])
    assert "12 passed" in endpoint.prompts[0]
    replay = daemon.cli(*command)
    assert "50% (1 of 2 facts)" in replay.stdout
    assert (len(endpoint.requests), replay.stderr, daemon.home.repo.exists()) == (2, "", False)


def test_a_call_waits_in_the_folder_for_its_answer(file, tmp_path):
    waiting = []
    folder = CallFolder(tmp_path / "calls", {}, waiting.append)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(conversations.evaluate, conversations.read_conversations(file), None, {}, folder)
        until(lambda: waiting)
        waiting[0].write_text(json.dumps({"operations": [add(FACT)]}), encoding="utf-8-sig")
        assert run.result()["lines"] == [FACT]
    assert FACT in json.loads((tmp_path / "calls" / "0001.call.json").read_bytes())["prompt"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{LINE}\n{{".encode(), "Line 2 of"),
        (f"{LINE}\n{LINE}".encode(), "an id of its own"),
        (LINE.replace('"one"', '"../up"').encode(), "id: "),
        (LINE.encode("gbk"), "not UTF-8"),
    ],
    ids=["cut off", "twice", "path", "GBK"],
)
def test_a_wrong_file_is_refused_with_the_cause(file, content, message):
    file.write_bytes(content)
    with pytest.raises(Invalid, match=message):
        conversations.read_conversations(file)
