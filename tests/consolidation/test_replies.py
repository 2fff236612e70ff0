import json

import pytest

from sidecar.consolidation.replies import MAX_ITEMS, parse_reply
from sidecar.errors import Unusable
from sidecar.memory.redaction import redact
from tests.reviews import add

GOOD = json.dumps({"summary": "Tabs.", "operations": [add("Prefers tabs, even in </think> tags")]})


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f'Here is the {{result}} for {{"turns": 1}}:\n{GOOD}\nAnything else?',
        f'<think>Perhaps {{"operations": []}}</think>\n{GOOD}',
        f"\ufeff{GOOD}",
    ],
)
def test_the_json_is_found_in_its_wrapping(text):
    answer = parse_reply(text, redact)
    assert (answer.summary, len(answer.items)) == ("Tabs.", 1)


@pytest.mark.parametrize(
    "text", ["", "NONE", "[]", GOOD[:-9], '{"operations": "none"}', '{"a":' * 100_000], ids=range(6)
)
def test_anything_else_is_unusable(text):
    with pytest.raises(Unusable):
        parse_reply(text, redact)


def test_a_bad_item_does_not_sink_the_others():
    bad = [None, "add", [], {"op": "explode"}, add("x") | {"target": "soul"}, {"op": 3}]
    answer = parse_reply(json.dumps({"operations": [*bad, add("Prefers tabs") | {"old": None}]}), redact)
    assert [item.text for item in answer.items] == ["Prefers tabs"]
    assert len(answer.refused) == len(bad)


def test_an_endless_reply_is_cut_and_says_so():
    answer = parse_reply(json.dumps({"operations": [add(f"Fact {n}") for n in range(500)]}), redact)
    assert (len(answer.items), len(answer.refused)) == (MAX_ITEMS, 1)
