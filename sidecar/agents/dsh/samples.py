"""Made-up sessions and workspaces in DSH's formats, for a scratch home that no harness has written."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sidecar.agents.dsh.logs import NEWEST_FORMAT
from sidecar.files import write_file

_ROW_MILLISECONDS = 20_000


def write_session(
    root: Path, id: str, cwd: Path, start: int, title: str, turns: Sequence[Mapping[str, str]]
) -> None:
    """A turn has `user` and `assistant`, and may have a `command` that ran between them."""
    rows: list[object] = [
        {"type": "session", "version": NEWEST_FORMAT, "id": id, "createdAt": start, "cwd": str(cwd)}
    ]
    rows += [
        {"type": kind, "seq": seq, "time": start + seq * _ROW_MILLISECONDS, "data": data}
        for seq, (kind, data) in enumerate([("session/title", {"title": title}), *_events(turns)])
    ]
    log = root / "sessions" / cwd.name / id / f"session.v{NEWEST_FORMAT}.jsonl"
    write_file(log, "".join(f"{json.dumps(row)}\n" for row in rows).encode(), durable=False)


def write_registry(root: Path, workspaces: Mapping[Path, Sequence[str]]) -> None:
    table = {
        path.name: {"path": str(path), "title": path.name, "sessionIds": ids}
        for path, ids in workspaces.items()
    }
    registry = json.dumps({"tables": {"workspaces": table}}).encode()
    write_file(root / "storages" / "workspace.json", registry, durable=False)


def _events(turns: Sequence[Mapping[str, str]]) -> Iterator[tuple[str, Any]]:
    for number, turn in enumerate(turns, 1):
        yield "turn/start", {"turn": number}
        yield "user/message", _message(turn["user"], "user")
        if "command" in turn:
            arguments = json.dumps({"command": turn["command"]})
            yield "tool/call", {"callId": f"call_{number}", "name": "bash", "arguments": arguments}
        yield "assistant/message", {"message": _message(turn["assistant"], "model")}
        yield "turn/end", {"turn": number, "reason": {"kind": "completed"}}


def _message(text: str, source: str) -> dict[str, Any]:
    return {"id": str(uuid.uuid4()), "source": {"kind": source}, "content": [{"type": "text", "text": text}]}
