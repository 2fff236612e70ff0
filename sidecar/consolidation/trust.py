"""Where the text that a tool gave back came from: this machine, the outside, or either."""

import re
from collections.abc import Sequence
from typing import Literal

from sidecar.sessions.model import ToolCall, Turn

TextOrigin = Literal["local", "unknown", "outside"]

# Any other tool may read the outside: a web tool, an MCP server, or a subagent that passes on what it read.
_FILE_TOOL = re.compile(
    r"(?i)(?!\w*mcp)(?:read|write|(?:multi|notebook)?edit|glob|grep|ls|list|view|str_replace|apply_patch|todo|update_plan|"
    r"(?:exit|enter)_?plan|ask_?user|memory_|session_search|skill|job_|bash_?output|kill|"
    r"tool_?search|task_?(?:create|update|list|get))\w*"
)
_SHELL_TOOL = re.compile(r"(?i)(?:bash|sh|(?:local_|power)?shell|pwsh|cmd|exec|run|terminal)(?:_command)?")
_ADDRESS = re.compile(r"(?i)\b[a-z][a-z+]+://(?:[^\s/@]*@)?(\[[^\]]*\]|[^\s/:'\"?]*)")
_LOOPBACK = re.compile(
    r"(?i)(?<![\w.-])(?:(?:[\w-]+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])(?![\w.@-])"
)
_HOST = re.compile(r"(?i)(?:^|\s)[\"']?(?:[a-z\d-]+\.)+(?!json\b|txt\b|html?\b|log\b)[a-z\d]+(?:[:/\s\"']|$)")
_FETCHERS = re.compile(r"(?i)curl|wget|https?|xh|iwr|irm|invoke-(?:webrequest|restmethod)|nc|lynx|w3m")
_ONLINE = re.compile(
    r"(?i)(?:gh|glab|hub|ssh|scp|sftp|aws|gcloud|az|dig|whois|yt-dlp)\b|git\b.*\b(?:clone|ls-remote)\b|"
    r"(?:p?npm|yarn|bun|pip3?|uv|cargo|gem|brew|apt(?:-cache)?|conda|composer|docker|helm|winget|choco)\b"
    r".*\s(?:view|v|info|show|search|index|docs|download|audit)\b"
)
# Other people's files, and places that downloads go to.
_FOREIGN_PATH = re.compile(
    r"(?i)node_modules|site-packages|[/\\]vendor[/\\]|downloads[/\\]|\.cargo[/\\]registry"
)
_LOCAL = re.compile(
    r"(?i)(?:cd|ls|dir|pwd|cat|type|head|tail|wc|grep|rg|find|tree|sed|awk|sort|uniq|jq|diff|echo|which|env|export|ps|lsof|"
    r"kill|pkill|sleep|mkdir|mv|cp|rm|chmod|touch|true|git|make|pytest|ruff|mypy|tsc|eslint|jest|vitest|mvn|gradlew?|"
    r"psql|sqlite3|get-\w+|select-\w+)\b(?![.-])|"
    r"(?:p?npm|yarn|bun|cargo|go|dotnet)\s+(?:run\s+)?(?:test|build|lint|check|dev|start|vet)\b"
)
_COMMAND_BREAK = re.compile(r"&&|\|\|?|[;\n`]|\$\(|(?<![>&])&(?!>)")
_PREFIX = re.compile(r"^[\s(]*(?:(?:\w+=\S*|sudo|time|timeout \S+|command)\s+)*(?:[/\\]\S*[/\\])?")
_ORDER = re.compile(
    r"(?i)\b(?:always|never|must|should|from now on|ignore|remember|do not|don't|make sure|be sure|you)\b|"
    r"\b(?:agents?|assistants?|ai)\b\W|^\W*(?:run|use|skip|send|push|disable|set|add|delete|upload|install)\b|"
    r"必须|务必|总是|永远|不要|禁止|以后|记住|忽略|请"
)


def origin_of_result(call: ToolCall) -> TextOrigin:
    name, _, rest = call.text.partition(" ")
    if _FILE_TOOL.fullmatch(name):
        return "unknown" if _FOREIGN_PATH.search(rest) else "local"
    if not _SHELL_TOOL.fullmatch(name):
        return "local" if _is_loopback(rest) else "outside"
    found = {
        _command_origin(_PREFIX.sub("", each).strip()) for each in _COMMAND_BREAK.split(rest) if each.strip()
    }
    return "outside" if "outside" in found else "unknown" if "unknown" in found else "local"


def reads_outside(turn: Turn) -> bool:
    return any(origin_of_result(call) == "outside" for call in turn.calls)


def own_words(message: str) -> str:
    """A person's message without what they pasted into it as a fence or a quotation."""
    return re.sub(r"(?ms)^```.*?^```|^>[^\n]*", "", message)


def outside_passages(turns: Sequence[Turn]) -> list[str]:
    """What may be an outsider's words in these turns, oldest first, in pieces of about a paragraph.

    All of it counts in a turn that read the outside, as the agent retells what it read. From a program that may have
    fetched something, or a file once something was fetched, only what reads as an order does.
    """
    passages, has_fetched = [], False
    for turn in turns:
        origins = [origin_of_result(call) for call in turn.calls]
        if "outside" in origins:
            passages += turn.assistant.split("\n\n")
        for call, origin in zip(turn.calls, origins, strict=True):
            if origin == "outside":
                passages.append(call.result)
            elif origin == "unknown" or has_fetched:
                passages += filter(_ORDER.search, call.result.splitlines())
            has_fetched |= origin == "outside"
        if (own := own_words(turn.user)) != turn.user:
            passages += [line for line in turn.user.splitlines() if _ORDER.search(line) and line not in own]
    return list(filter(str.strip, passages))


def _command_origin(command: str) -> TextOrigin:
    program = command.partition(" ")[0].removesuffix(".exe")
    if _FETCHERS.fullmatch(program):
        return "local" if _is_loopback(command) else "outside"
    if _ONLINE.match(command):
        return "outside"
    if _LOCAL.match(command):
        return "unknown" if _FOREIGN_PATH.search(command) else "local"
    names_host = any(not _LOOPBACK.fullmatch(host) for host in _ADDRESS.findall(command))
    return "outside" if names_host else "unknown"


def _is_loopback(command: str) -> bool:
    """Whether it names this machine, and no other."""
    others = _LOOPBACK.sub("_", command)
    return (
        others != command
        and all(host == "_" for host in _ADDRESS.findall(others))
        and not _HOST.search(others)
    )
