"""Connecting and disconnecting the agents besides DSH. None of this needs the daemon."""

import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sidecar.agents.claude_code.setup import CLAUDE_CODE
from sidecar.agents.codex.setup import CODEX
from sidecar.agents.setup import Agent
from sidecar.paths import Home
from sidecar.sessions.connections import Connection, read_connections, write_connections
from sidecar.sessions.model import LogSource
from sidecar.settings.foreign import Edit

AGENTS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX)}


def connect(home: Home, agent: Agent, *, learn: bool | None, dry_run: bool) -> tuple[Connection, list[Edit]]:
    """With `learn` None, a connected agent keeps its choice, and a new one is learned from."""
    connections = read_connections(home.connections)
    old, new = connections.get(agent.name), _located(agent)
    moved = old is not None and old.folder != new.folder
    if learn is None:
        learn = not old or old.learning_since is not None
    if learn:
        new = new._replace(learning_since=(old and not moved and old.learning_since) or time.time())
    edits = [*(agent.edits(old, None) if old and moved else []), *agent.edits(new, home)]
    if not dry_run:
        home.create()
        for edit in edits:
            edit.apply()
        write_connections(home.connections, connections | {agent.name: new})
        home.uninstalled.unlink(missing_ok=True)
    return new, edits


def disconnect(home: Home, agent: Agent, *, dry_run: bool) -> tuple[bool, list[Edit]]:
    """Whether it was connected. The reading stops first, so that a faulty settings file cannot keep it going."""
    connections = read_connections(home.connections)
    old = connections.pop(agent.name, None)
    if old and not dry_run:
        write_connections(home.connections, connections)
    edits = agent.edits(old or _located(agent), None)
    for edit in [] if dry_run else edits:
        edit.apply()
    return bool(old or edits), edits


def describe_agents(connections: Mapping[str, Connection]) -> list[dict[str, Any]]:
    described = []
    for name, agent in AGENTS.items():
        connection = connections.get(name)
        folder = (connection or _located(agent)).folder
        described.append(
            {
                "name": name,
                "title": agent.title,
                "installed": Path(folder).is_dir() or bool(shutil.which(agent.program)),
                "connected": bool(connection),
                "learning": bool(connection and connection.learning_since is not None),
                "folder": folder,
                "pending_step": agent.pending_step(connection) if connection else "",
            }
        )
    return described


def log_sources(connections: Mapping[str, Connection]) -> list[LogSource]:
    return [agent.logs(connections[name].root) for name, agent in AGENTS.items() if name in connections]


def _located(agent: Agent) -> Connection:
    folder, servers_file = agent.locate()
    return Connection(str(folder), str(servers_file), None)
