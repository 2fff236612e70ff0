"""An entry that has moved to a topic note can still be traced, corrected, forgotten and undone."""

import pytest

from tests.reviews import add

FIRST, SECOND, THIRD = (
    "Builds use Bazel's remote cache",
    "构建之前必须先清理缓存目录",
    "Warnings count as errors",
)


def teach(learner, session, fact):
    log = learner.sidecar.session(session, "shop")
    return learner.review(f"Remember: {fact}", add(fact, target="project") | {"topic": "build"}, log=log)[
        "commits"
    ]


@pytest.fixture
def commits(learner):
    """The file has room for one entry, so each review moves the one before to the note `build`."""
    learner.sidecar.configure({"budgets.project": 160})
    made = [teach(learner, f"t{number}", fact)[0] for number, fact in enumerate([FIRST, SECOND])]
    assert learner.entries("project") == [SECOND] and FIRST in learner.notes("project")["build"]
    return made


def everything(learner):
    return "\n".join([*learner.entries("project"), *learner.notes("project").values()])


def held(learner):
    return [each["text"] for each in learner.call("holds")["holds"]]


def test_undoing_a_move_holds_only_what_was_added(learner, commits):
    learner.call("revert", commit=commits[1])
    assert (everything(learner), held(learner)) == (FIRST, [SECOND])


@pytest.mark.parametrize("by_session", [False, True])
def test_an_undo_reaches_the_note_and_undoing_the_move_brings_nothing_back(learner, commits, by_session):
    teach(learner, "t2", THIRD)
    learner.call("revert", **{"session_id": "t0"} if by_session else {"commit": commits[0]})
    assert "Bazel" not in everything(learner) and SECOND in everything(learner)
    learner.call("revert", session_id="t1")
    assert (everything(learner), sorted(held(learner))) == (THIRD, [FIRST, SECOND])


def test_a_moved_entry_that_another_session_said_too_stays(learner, commits):
    teach(learner, "again", FIRST)
    assert learner.call("revert", session_id="t0")["confirmed"] == [FIRST]
    assert FIRST in everything(learner)


def test_a_notes_row_follows_the_line_that_it_repeats(learner, commits):
    teach(learner, "t2", THIRD)
    assert learner.call("why", text="Bazel")["session_id"] == "t0"
    learner.call("replace", old="Bazel", text="Buck")
    assert "Bazel" not in everything(learner)
    assert learner.call("forget", text="Buck")["also"] == []
    assert "Buck" not in everything(learner) and FIRST.replace("Bazel", "Buck") in held(learner)
