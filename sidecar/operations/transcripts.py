"""Reading a past session."""

from pathlib import Path

from sidecar.errors import NotFound
from sidecar.harness.logs import read_whole
from sidecar.history.bindings import Caller
from sidecar.memory.wrapping import wrap
from sidecar.operations.parts import Parts
from sidecar.sections.texts import TEXTS


def read_session(parts: Parts, caller: Caller, session_id: str, around: str | None, page: int) -> str:
    session = parts.index.session(session_id)
    if not session:
        raise NotFound(f"There is no session {session_id[:80]!r}. Take its id from a search hit.")
    messages = read_whole(Path(session.path), parts.scrub).messages
    lines = [f"{message.role}: {message.text[:600]}" for message in messages[(page - 1) * 20 : page * 20]]
    return wrap("record", "\n".join(lines), TEXTS["record_label"])
