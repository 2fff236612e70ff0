"""The model's reply. It is unusable only as a whole; a bad item is set apart, and the others go on."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from sidecar.errors import Unavailable
from sidecar.memory.entries import one_line, visible

MAX_ITEMS = 60
_SUMMARY_CHARS = 800


class Unusable(Unavailable):
    code = "unusable_reply"


class Item(BaseModel, frozen=True):
    op: Literal["add", "replace", "remove", "note"]
    quote: str
    target: Literal["user", "global", "project", "daily"] | None = None
    text: str = ""
    old: str = ""
    scope: Literal["user", "project"] | None = None
    name: str = ""
    type: str = ""
    description: str = ""
    body: str = ""

    @property
    def gist(self) -> str:
        return one_line(self.text or self.description or self.old or self.body, 200)


class Answer(NamedTuple):
    summary: str
    items: list[Item]
    refused: list[str]


def parse_reply(text: str, scrub: Callable[[str], str]) -> Answer:
    answer = text.rpartition("</think>")[2]
    try:
        reply, _ = json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict) or not isinstance(reply.get("operations"), list):
        raise Unusable(
            f"The model's reply is not the JSON that was asked for: {one_line(scrub(text), 80)!r}."
        )
    items, refused = [], []
    for raw in reply["operations"][:MAX_ITEMS]:
        given = raw.items() if isinstance(raw, dict) else ()
        try:
            fields = {key: scrub(visible(value)) for key, value in given if isinstance(value, str) and value}
            items.append(Item.model_validate(fields))
        except ValidationError as error:
            first = error.errors()[0]
            refused.append(f"An operation's {first['loc'][0]} is wrong: {first['msg']}.")
    if len(reply["operations"]) > MAX_ITEMS:
        refused.append(f"Only the first {MAX_ITEMS} operations were looked at.")
    summary = reply.get("summary")
    return Answer(
        one_line(scrub(visible(summary)), _SUMMARY_CHARS) if isinstance(summary, str) else "", items, refused
    )
