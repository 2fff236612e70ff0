"""What connecting an agent takes: our MCP server and our session-start hook, in that agent's settings."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sidecar.paths import HOOKS, Home
from sidecar.sessions.connections import SERVER, Connection
from sidecar.sessions.model import LogSource
from sidecar.settings.foreign import Edit, plan_edit

HOOK_SCRIPT = HOOKS / "agents" / "dsh_memory_start.py"
HOOK_SECONDS = 5  # after which the agent gives up on the hook; the script's own limit is shorter

Entry = dict[str, Any]


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    program: str
    locate: Callable[[], tuple[Path, Path]]  # its folder and its file of MCP servers, by this environment
    logs: Callable[[Path], LogSource]  # from its folder
    servers_key: str
    hooks_file: str  # in its folder
    server: Callable[[Home], Entry]
    hooks: Callable[[Home], list[Entry]]
    pending_step: Callable[[Connection], str] = lambda _: ""  # what the person has yet to do in the agent

    def edits(self, connection: Connection, home: Home | None) -> list[Edit]:
        """The edits that connect the agent to `home` or, without one, disconnect it."""
        server, hooks = (self.server(home), self.hooks(home)) if home else (None, [])
        planned = (
            plan_edit(
                Path(connection.servers_file), lambda data: _set_server(data, self.servers_key, server)
            ),
            plan_edit(connection.root / self.hooks_file, lambda data: _set_hooks(data, hooks)),
        )
        return [edit for edit in planned if edit]


def server_command(home: Home) -> Entry:
    """The hook gives the memory, so the server's instructions would only repeat it."""
    arguments = ["-P", "-m", "sidecar", "mcp", "--home", str(home.root), "--no-instructions"]
    return {"command": sys.executable, "args": arguments}


def hook_command(home: Home, parts: Sequence[str]) -> list[str]:
    """`-I -S` starts Python fastest, and with nothing from the working folder or the environment."""
    return [sys.executable, "-I", "-S", str(HOOK_SCRIPT), str(home.root), *parts]


def is_our_hook(hook: object) -> bool:
    return HOOK_SCRIPT.name in json.dumps(hook)


def _set_server(data: Any, key: str, server: Entry | None) -> None:
    """Keys that the person added to our entry stay."""
    if server:
        known = data.get(key, {}).get(SERVER, {})
        data.setdefault(key, {})[SERVER] = {**known, **server}
    elif SERVER in data.get(key, {}):
        del data[key][SERVER]
        if not data[key]:
            del data[key]


def _set_hooks(data: Any, hooks: list[Entry]) -> None:
    groups = data.get("hooks", {}).get("SessionStart", [])
    if [hook for group in groups for hook in group.get("hooks", []) if is_our_hook(hook)] == hooks:
        return
    kept = []
    for group in groups:
        if not is_our_hook(group):
            kept.append(group)
        elif others := [hook for hook in group["hooks"] if not is_our_hook(hook)]:
            kept.append(group | {"hooks": others})
    events = data.setdefault("hooks", {})
    events["SessionStart"] = [*kept, {"hooks": hooks}] if hooks else kept
    if not events["SessionStart"]:
        del events["SessionStart"]
    if not events:
        del data["hooks"]
