"""The check of the connected agents: their settings, and what the person has yet to do in them."""

from collections.abc import Iterator, Sequence
from functools import partial

from sidecar.agents.connect import AGENTS
from sidecar.doctor.findings import CheckContext, Finding
from sidecar.sessions.connections import read_connections
from sidecar.settings.foreign import Edit


def connected(context: CheckContext) -> Iterator[Finding]:
    connections = read_connections(context.home.connections)
    for name in sorted(connections.keys() & AGENTS.keys()):
        agent, connection = AGENTS[name], connections[name]
        if not connection.root.is_dir():
            advice = f"Run `dsh-sidecar connect {name}` if it has moved, or `dsh-sidecar disconnect {name}`."
            yield Finding("problem", f"{agent.title} is connected, but {connection.folder} is gone.", advice)
        elif edits := agent.edits(connection, context.home):
            files = " and ".join(str(edit.file) for edit in edits)
            message = f"Our entries in {files} are missing or not this installation's."
            yield Finding("problem", message, f"Run `dsh-sidecar connect {name}`.", partial(_apply, edits))
        elif step := agent.pending_step(connection):
            yield Finding("warning", f"{agent.title} gets no memory at the start of a session yet.", step)
        yield Finding(
            "ok", f"{agent.title}, {'search only' if connection.learning_since is None else 'learning'}"
        )
    if not connections:
        yield Finding("ok", "No other agent is connected")


def _apply(edits: Sequence[Edit]) -> None:
    for edit in edits:
        edit.apply()
