"""Stored times that lie in the future, because the clock was ahead."""

import os
import time

import pytest

from tests.reviews import ANSWER, add
from tests.sidecars import InProcess

HOUR, YEAR = 3600, 365 * 86400
OLD, NEW = "The staging port was 8080", "The staging port is 8443"


@pytest.fixture
def home(tmp_path):
    """Not started yet. It has one session, from three days ago."""
    with InProcess(tmp_path / "home") as each:
        then = time.time() - 72 * HOUR
        log = each.session("old", created=int(then * 1000))
        log.turn(OLD, ANSWER)
        os.utime(log.path, (then, then))
        yield each


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time
    return lambda ahead: monkeypatch.setattr(time, "time", lambda: real() + ahead)


def work(sidecar):
    sidecar.call("refresh")
    if sidecar.app.backlog.is_due(time.time()):
        sidecar.app.backlog.run_due(time.time())


@pytest.mark.parametrize("ahead", [8 * HOUR, YEAR])
@pytest.mark.parametrize("stopped", [False, True])
def test_turns_are_learned_after_a_first_start_with_the_clock_ahead(
    home, endpoint, set_clock, ahead, stopped
):
    set_clock(ahead)
    home.start().configure(endpoint.settings)
    if stopped:
        home.stop()
    set_clock(0)
    home.session("new", created=int((time.time() - HOUR) * 1000)).turn(NEW, ANSWER)
    if stopped:
        home.start()
    home.call("refresh")
    assert home.call("status")["backlog"]["turns"] == 1
    endpoint.learn(add(NEW))
    work(home)
    assert NEW in home.text("MEMORY.md") and len(endpoint.requests) == 1


def test_a_clock_that_is_years_behind_starts_no_review_of_old_sessions(home, set_clock):
    home.session("recent").turn(OLD, ANSWER)
    home.start().stop()
    set_clock(-20 * YEAR)
    home.start().stop()
    set_clock(0)
    home.start().call("refresh")
    assert home.call("status")["backlog"]["sessions"] == 1  # only the one of the day before the install


def test_a_retry_that_was_planned_with_the_clock_ahead_is_due(home, endpoint, set_clock):
    home.start().configure(endpoint.settings)
    home.session("new").turn(NEW, ANSWER)
    set_clock(8 * HOUR)
    endpoint.replies.append(500)
    work(home)
    work(home)
    assert len(endpoint.requests) == 1
    set_clock(0)
    endpoint.learn(add(NEW))
    work(home)
    assert NEW in home.text("MEMORY.md")


def test_a_turn_that_is_dated_in_the_future_does_not_wait_for_that_time(home, endpoint):
    home.start().configure(endpoint.settings)
    home.session("new", created=int((time.time() + 8 * HOUR) * 1000)).turn(NEW, ANSWER)
    endpoint.learn(add(NEW))
    work(home)
    assert NEW in home.text("MEMORY.md")
