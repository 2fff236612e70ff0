"""Undoing all that one session taught or proposed, and keeping the rest of it from being learned."""

import time

from sidecar.consolidation.progress import Progress
from sidecar.errors import NotFound
from sidecar.history.proposals import Proposals
from sidecar.history.undo import SessionUndone, revert_session
from sidecar.history.writer import History
from sidecar.sessions.model import Session


def unlearn(
    history: History,
    proposals: Proposals,
    progress: Progress,
    session_id: str,
    session: Session | None,
    *,
    hold: bool | None,
) -> tuple[SessionUndone | None, list[str]]:
    """What was undone, if the session taught anything, and the ids of its dropped proposals."""
    with history.writing():
        dropped = [id for id, record in proposals.all().items() if record.provenance.session_id == session_id]
        has_new_turns = (
            session
            and session.turn > progress.cursor(session_id)
            and session.updated / 1000 > progress.undone_at(session_id)
        )
        progress.undo(session_id, time.time())
        try:
            undone = revert_session(history, session_id, hold=hold)
        except NotFound:
            if not dropped and not has_new_turns:
                raise
            undone = None
        for id in dropped:
            proposals.drop(id)
    return undone, dropped
