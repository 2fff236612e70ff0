"""Stored text inside the tags that set it apart in a prompt."""

import re

_TAG = re.compile(r"<(?=[\s/\\\u200b-\u200f]{0,20}(?:memory_|system[-_]reminder))", re.IGNORECASE)


def inert(text: str) -> str:
    """`text`, unable to close or forge a wrapper. The names of all of ours start with `memory_`."""
    return _TAG.sub("&lt;", text)


def wrap(tag: str, text: str, label: str = "") -> str:
    """`text` inside `<memory_TAG label>`. The label is ours, never stored text."""
    return f"<memory_{tag}{label and ' ' + label}>\n{inert(text)}\n</memory_{tag}>"
