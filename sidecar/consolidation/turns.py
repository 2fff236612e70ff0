"""A session's finished turns, which of them are worth a review, and what the model sees of them."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sidecar.consolidation.intent import request_in
from sidecar.memory.likeness import weight
from sidecar.sessions.model import Turn
from sidecar.settings.schema import Consolidation

_GREETING = re.compile(
    r"(?:(?:hello|hi|hey|there|thanks|thank you|a lot|very much|ok|okay|bye|how are you|today|good (?:morning|"
    r"afternoon|evening|night)|[你您]好[呀啊]?|哈[喽啰罗]|嗨|(?:早上|[上中下]午|晚上)好|谢谢你?|好的|再见|在吗)\W*+)++",
    re.IGNORECASE,
)
# A subagent's report may pass on anything that it read.
_OUTSIDE = re.compile(
    r"(?i)(?:web|fetch|brows|http|mcp_|search|deepseek_search|subagent)|"
    r".*\b(?:curl|wget|iwr|irm|invoke-(?:web|rest)\w+|gh (?:issue|pr|api)|https?(?=://(?!localhost\b|127\.)))\b"
)
_TOOL_LINES = 12
_TOOL_CHARS = 160


def reads_outside(turn: Turn) -> bool:
    """Whether text from the web or from an MCP server may have got into it."""
    return any(_OUTSIDE.match(call.text.replace("\n", " ")) for call in turn.calls)


def is_worth(turn: Turn, settings: Consolidation) -> bool:
    if request_in(turn.user):
        return True
    if not turn.completed or not turn.user or _GREETING.fullmatch(turn.user.strip()):
        return False
    said, answered = weight(turn.user), weight(turn.assistant)
    asked, needed = settings.min_user_chars, settings.min_assistant_chars
    # A long statement counts though the answer is a bare "OK".
    return bool(turn.calls) or (said >= asked and (answered >= needed or said >= asked + needed))


def first_batch(turns: Sequence[Turn], size: int, chars: int) -> list[Turn]:
    """The first turns that fit one review. Each long turn is given a sixth of the room, at least."""
    batch: list[Turn] = []
    room = chars
    for turn in turns[:size]:
        room -= min(sum(map(len, _fields(turn).values())), chars // 6)
        if batch and room < 0:
            break
        batch.append(turn)
    return batch


def transcript(turns: Sequence[Turn], chars: int) -> list[dict[str, Any]]:
    """The turns within `chars` characters of text. The longest texts are clipped first, the person's last."""
    fields = [_fields(turn) for turn in turns]
    shares = {"user": 4, "assistant": 2, "tools": 1, "results": 1}
    sizes = sorted((len(text) / shares[name], shares[name]) for each in fields for name, text in each.items())
    room, left, cap = float(chars), sum(share for _, share in sizes), float(chars)
    for size, share in sizes:
        if size * left > room:
            cap = room / left
            break
        room, left = room - size * share, left - share
    return [
        {"date": f"{datetime.fromtimestamp(turn.time):%Y-%m-%d %a}"}
        | {name: _clip(text, int(cap * shares[name])) for name, text in each.items()}
        for turn, each in zip(turns, fields, strict=True)
    ]


def _fields(turn: Turn) -> dict[str, str]:
    tools, results = (
        "\n".join(line[:_TOOL_CHARS] for line in list(dict.fromkeys(lines))[-_TOOL_LINES:])
        for lines in ([call.text for call in turn.calls], [call.result for call in turn.calls if call.result])
    )
    fields = {"user": turn.user, "assistant": turn.assistant, "tools": tools, "results": results}
    return {name: text for name, text in fields.items() if text}


def _clip(text: str, chars: int) -> str:
    """Keeps both ends: the question is at the start, and the conclusion at the end."""
    half = max(0, chars - 1) // 2
    return text if len(text) <= chars else f"{text[:half]}…{text[len(text) - half :]}"
