"""Which sessions are due for a review, and working them off. One review runs at a time."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sidecar.consolidation.intent import request_in
from sidecar.consolidation.progress import Progress, Retry
from sidecar.consolidation.review import Review, Run
from sidecar.consolidation.review_writer import Outcome
from sidecar.errors import SidecarError
from sidecar.llm.calls import MustWait, group_by_cause
from sidecar.llm.model import Model
from sidecar.sessions.catalogue import Catalogue
from sidecar.sessions.model import Batch, Session
from sidecar.settings.config import Config
from sidecar.signals import Signal

_FAILING_AFTER = 3  # attempts
_CLOCK_SLACK = 60  # seconds by which two readings of a sound clock may be out of order


class Backlog:
    def __init__(
        self,
        review: Review,
        progress: Progress,
        catalogue: Catalogue,
        model: Model,
        config: Config,
    ) -> None:
        self.lock = threading.Lock()  # the nightly pass takes it too
        self.due = Signal[[]]()
        self.settled = Signal[[]]()  # a run has ended
        self._review = review
        self._progress = progress
        self._catalogue = catalogue
        self._model = model
        self._config = config
        self._installed = progress.installed(time.time())
        self._waiting: set[str] = set()  # sessions that may have turns past their cursor
        self._asked: dict[str, int] = {}  # by session: the last turn with a remember or forget request
        self._repaired = False
        self._pause = (0.0, "")  # until when, and why
        catalogue.batch_read.connect(self.notice)
        model.relay.connected.connect(self.wake)
        config.changed.connect(self.scan, self.wake)

    def notice(self, batch: Batch) -> None:
        """Follows each read of a log."""
        session = batch.session
        self._follow_clock()
        if self._is_candidate(session):
            if batch.starts:
                self._progress.note_turns(session.id, batch.starts)
            for message in batch.messages:
                if (
                    message.role == "user"
                    and message.time / 1000 >= self._installed
                    and request_in(message.text)
                ):
                    self._asked[session.id] = message.turn
            self._waiting.add(session.id)
            if batch.endings and self._is_ready(session.id, time.time()):
                self.due.emit()

    def scan(self) -> None:
        self._progress.note_model_settings(self._model.settings_digest())
        self._follow_clock()
        self._waiting |= {session.id for session in self._unreviewed()}
        self._repaired = True

    def files_changed(self) -> None:
        self._repaired = True

    def wake(self) -> None:
        """A route to a model may have appeared, or the limit been raised."""
        self._pause = (0.0, "")
        self.due.emit()

    def is_due(self, now: float) -> bool:
        if not self._config.current.consolidation.enabled:
            return False
        self._follow_clock()
        self._repaired = self._repaired and bool(self._progress.waiting())
        return self._repaired or any(self._is_ready(id, now) for id in self._waiting.copy())

    def run_due(self, now: float) -> Outcome:
        with self.lock:
            due = {id for id in self._waiting.copy() if self._is_ready(id, now)}
            if not self._config.current.consolidation.enabled:
                return Outcome()
            self._waiting -= due  # a turn that ends meanwhile puts its session back
            sessions = [session for session in self._unreviewed() if session.id in due]
            return self._work(sessions, Run(self._installed, scheduled=True))

    def run_now(self, since: float | None = None, *, dry_run: bool = False) -> Outcome:
        """Everything that is pending, whatever the back-off. `since` also takes older and set-aside turns."""
        with self.lock:
            return self._work(self._sessions(since), self._run(since, dry_run))

    def estimate(self, since: float | None) -> dict[str, int]:
        found = []
        for session in self._sessions(since):
            with suppress(SidecarError):  # the index reports a log that cannot be read
                found.append(self._review.estimate(session, self._run(since, dry_run=True)))
        return {
            "sessions": sum(bool(turns) for turns, _ in found),
            "turns": sum(turns for turns, _ in found),
            "tokens": sum(tokens for _, tokens in found),
        }

    def is_failing(self) -> bool:
        attempts = (retry.attempts for retry in self._retries().values())
        return max([self._progress.streak(), *attempts]) >= _FAILING_AFTER

    def status(self) -> dict[str, Any]:
        cursors, sessions = self._progress.cursors(), self._unreviewed()
        return {
            "enabled": self._config.current.consolidation.enabled,
            "sessions": len(sessions),
            "turns": sum(session.finished - cursors.get(session.id, 0) for session in sessions),
            "last_failure": self._progress.last_failure(),
        }

    def problems(self) -> list[tuple[str, str]]:
        """Subject and message."""
        found, retries = [], self._retries()
        for id, *others in group_by_cause({id: retry.error for id, retry in retries.items()}):
            more = f", like that of {len(others)} more session(s)," if others else ""
            failed = f"The review of session {id}{more} has failed {retries[id].attempts} time(s)"
            found.append((id, f"{failed}, and will be tried again. {retries[id].error}"))
        aside = {
            id: (turns, error) for id, turns, error in self._progress.given_up() if self._catalogue.get(id)
        }
        for id, *others in group_by_cause({id: error for id, (_, error) in aside.items()}):
            turns, error = aside[id]
            more = f", as were turns of {len(others)} more session(s)" if others else ""
            again = (
                "A change of the model settings, or `dsh-sidecar consolidate --since DATE`, tries them again."
            )
            found.append((id, f"In session {id}, turn(s) {turns} were set aside{more}. {error} {again}"))
        paths = [path for _, _, path, _ in self._progress.waiting()]
        found += [
            (path, f"{paths.count(path)} learned change(s) wait until {path} is repaired.")
            for path in set(paths)
        ]
        return found + ([("", f"Reviews wait. {self._pause[1]}")] if self._pause[1] and self._waiting else [])

    def _retries(self) -> dict[str, Retry]:
        return {id: retry for id, retry in self._progress.retries().items() if self._catalogue.get(id)}

    def _follow_clock(self) -> None:
        """The clock may have been ahead at the first start, and been corrected since."""
        before, now = self._installed, time.time()
        if before > now:
            self._installed = self._progress.installed(now)
            if self._installed != before:
                self._waiting |= {session.id for session in self._unreviewed()}

    def _is_candidate(self, session: Session) -> bool:
        return not session.subagent and session.updated / 1000 >= self._installed

    def _unreviewed(self) -> list[Session]:
        cursors, reopened = self._progress.cursors(), self._progress.reopened()
        sessions = filter(self._is_candidate, self._catalogue.all())
        return [each for each in sessions if each.finished > cursors.get(each.id, 0) or each.id in reopened]

    def _sessions(self, since: float | None) -> list[Session]:
        if since is None:
            return self._unreviewed()
        sessions = self._catalogue.all()
        return [each for each in sessions if not each.subagent and each.updated / 1000 >= since]

    def _run(self, since: float | None, dry_run: bool) -> Run:
        # A later start would move the cursor past turns that are pending.
        start = self._installed if since is None else min(since, self._installed)
        return Run(start, revisits=since is not None, dry_run=dry_run)

    def _is_ready(self, id: str, now: float) -> bool:
        settings, session = self._config.current.consolidation, self._catalogue.get(id)
        if not session:
            return True
        cursor, retry = self._progress.cursor(id), self._progress.retry(id)
        urgent = (
            retry.attempts
            or cursor < self._asked.get(id, math.inf) <= session.finished
            or session.finished - cursor >= settings.max_turns
        )
        quiet = 0 if urgent else session.updated / 1000 + settings.quiet_seconds
        waits = [
            (quiet, settings.quiet_seconds),
            (retry.due, settings.retry_max_seconds),
            (self._pause[0], settings.retry_max_seconds),
        ]
        # An end that is further off than its wait is long was set by a clock that was ahead.
        return not any(now < end <= now + longest + _CLOCK_SLACK for end, longest in waits)

    def _work(self, sessions: list[Session], run: Run) -> Outcome:
        outcome = Outcome()
        try:
            with self._model.working():
                if not run.dry_run:
                    self._resume(outcome)
                for session in sorted(sessions, key=lambda session: session.updated):
                    failures = len(outcome.failures)
                    if session.id in self._progress.reopened() and not run.dry_run:
                        self._review.run(session, replace(run, revisits=True, scheduled=False), outcome)
                        if not self._progress.retry(session.id).attempts:  # done, or set aside again
                            self._progress.end_reopening(session.id)
                    else:
                        self._review.run(session, run, outcome)
                    if len(outcome.failures) > failures:
                        self._waiting.add(session.id)
                    elif self._asked.get(session.id, math.inf) <= self._progress.cursor(session.id):
                        del self._asked[session.id]
            self._pause = (0.0, "")
        except MustWait as error:
            self._waiting |= {session.id for session in sessions}
            latest = time.time() + self._config.current.consolidation.retry_max_seconds
            self._pause = (min(error.until, latest), str(error))
            outcome.failures.append(str(error))
        finally:
            self.settled.emit()
        return outcome

    def _resume(self, outcome: Outcome) -> None:
        self._repaired = False
        for id, turns, _, item in self._progress.waiting():
            if session := self._catalogue.get(id):
                with suppress(SidecarError):  # it goes on waiting
                    self._review.resume(session, turns, item, outcome)
            else:
                self._progress.stop_waiting(id, item)
