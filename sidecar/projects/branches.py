"""The git branch that a session was on. DSH does not log it, so it is noted while the session is at work."""

import os
import time
from pathlib import Path

from sidecar.projects.repositories import find_work_tree
from sidecar.sessions.catalogue import Catalogue
from sidecar.sessions.model import Batch, Redact, Session
from sidecar.state import State

_AT_WORK_SECONDS = 60  # for an older message, the branch that is checked out now may be another


class Branches:
    def __init__(self, catalogue: Catalogue, state: State, redact: Redact) -> None:
        self._state = state
        self._redact = redact
        catalogue.batch_read.connect(self._note)

    def of(self, session: Session) -> str:
        """Empty if it is not known."""
        noted = self._state.value("SELECT branch FROM session_branches WHERE session_id = ?", session.id)
        return self._redact(session.branch or noted or "")

    def _note(self, batch: Batch) -> None:
        session, folder = batch.session, Path(batch.session.cwd)
        if session.branch or session.subagent or not batch.messages or not folder.is_absolute():
            return
        is_at_work = time.time() - batch.messages[-1].time / 1000 < _AT_WORK_SECONDS
        if is_at_work and os.path.isdir(folder) and (tree := find_work_tree(folder)):  # noqa: PTH112
            self._state.rows(
                "REPLACE INTO session_branches VALUES (?, ?)", session.id, self._redact(tree.branch)
            )
