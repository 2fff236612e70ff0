"""A log that is written over in place, as by `cp`, `rsync --inplace` or an editor."""

import pytest

from tests.reviews import ANSWER, Learner
from tests.session_logs import SessionLog


def found(sidecar, word):
    sidecar.call("refresh")
    return bool(sidecar.call("search", query=word, kind="session")["hits"])


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("stopped", [True, False])
@pytest.mark.parametrize("id", ["s1", "s2"])
def test_a_longer_log_in_its_place_is_read_afresh(sidecar, tmp_path, compressed, stopped, id):
    log, other = sidecar.session("s1", compressed=compressed), SessionLog(tmp_path, id, compressed=compressed)
    log.turn("About walruses", ANSWER)
    other.turn("A longer question, about pelicans this time", ANSWER)
    other.turn("And about herons", ANSWER)
    assert found(sidecar, "walruses")
    if stopped:
        sidecar.stop()
    log.path.write_bytes(other.path.read_bytes())
    if stopped:
        sidecar.start()
    assert [found(sidecar, word) for word in ("walruses", "pelicans", "herons")] == [False, True, True]
    assert sidecar.problems() == [] and [each.id for each in sidecar.app.catalogue.all()] == [id]


def test_a_word_replaced_in_the_middle_of_a_long_log_is_read_afresh(sidecar):
    log = sidecar.session("s1", compressed=False)
    for number in range(41):
        log.turn("About walruses" if number == 20 else "About nothing", ANSWER)
    assert found(sidecar, "walruses")
    log.path.write_bytes(log.path.read_bytes().replace(b"walruses", b"pelicans"))
    assert found(sidecar, "pelicans") and not found(sidecar, "walruses")


@pytest.mark.parametrize("in_steps", [True, False])
def test_only_the_turns_that_took_the_place_of_reviewed_ones_are_reviewed(sidecar, endpoint, in_steps):
    learner = Learner(sidecar, endpoint)
    log = learner.log
    learner.review("The staging port is 8443")
    backup = log.path.read_bytes()
    learner.review("The cache port is 6379")
    whole = log.path.read_bytes()
    for data in (backup, whole):  # the same turns, caught half copied
        log.path.write_bytes(data)
        assert sidecar.call("refresh") and sidecar.call("status")["backlog"]["turns"] == 0

    log.path.write_bytes(backup)
    log.turns = 1
    if in_steps:
        sidecar.call("refresh")
    log.turn("Releases go out on Tuesdays, after the weekly planning meeting", ANSWER)
    learner.review("Backups run every night")
    assert learner.said()[2:] == [
        ["Releases go out on Tuesdays, after the weekly planning meeting", "Backups run every night"]
    ]
