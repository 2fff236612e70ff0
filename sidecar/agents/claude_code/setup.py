"""Where Claude Code keeps its settings, and our entries in them."""

import os
import shlex
import sys
from pathlib import Path

from sidecar.agents.claude_code.logs import NAME, ClaudeCodeLogs
from sidecar.agents.setup import HOOK_SECONDS, Agent, Entry, hook_command, server_command
from sidecar.paths import Home


def _locate() -> tuple[Path, Path]:
    if chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
        folder = Path(chosen).expanduser().resolve()
        return folder, folder / ".claude.json"
    return Path.home().resolve() / ".claude", Path.home().resolve() / ".claude.json"


def _hooks(home: Home) -> list[Entry]:
    """One for each part, as Claude Code shows only a preview of a hook's text beyond 10,000 characters."""
    commands = [hook_command(home, [part]) for part in ("memory", "context")]
    return [{"type": "command", **_spelled(command), "timeout": HOOK_SECONDS} for command in commands]


def _spelled(command: list[str]) -> Entry:
    """On Windows the shell may be Git Bash or PowerShell, so none is used. Older versions know only a shell line."""
    if sys.platform == "win32":
        return {"command": command[0], "args": command[1:]}
    return {"command": shlex.join(command)}


CLAUDE_CODE = Agent(
    name=NAME,
    title="Claude Code",
    program="claude",
    locate=_locate,
    logs=ClaudeCodeLogs,
    servers_key="mcpServers",
    hooks_file="settings.json",
    server=lambda home: {"type": "stdio", **server_command(home)},
    hooks=_hooks,
)
