import pytest

from sidecar.errors import Invalid, NotFound


def slash(sidecar, line):
    return sidecar.call("slash_command", session={"id": "s"}, line=line)["text"]


def test_it_shows_the_sessions_own_scopes_with_no_model_call(sidecar, endpoint):
    sidecar.configure(endpoint.settings)
    shop, blog = sidecar.workspace("shop", "s"), sidecar.workspace("blog")
    commit = sidecar.call("remember", text="The shop's cache is Redis", target="project", workspace=shop)[
        "commit"
    ]
    sidecar.call("remember", text="The blog's cache is Varnish", target="project", workspace=blog)
    sidecar.call("refresh")
    assert f"Project: {shop}" in slash(sidecar, "") and "of 3,000 characters" in slash(sidecar, "Status")
    for line in ("log", "search  cache", "why cache"):
        assert "Redis" in slash(sidecar, line) and "Varnish" not in slash(sidecar, line)
    assert slash(sidecar, "proposals") == "No proposals wait."
    assert f"Undid {commit[:8]}" in slash(sidecar, "undo")
    assert "Varnish" in sidecar.text("MEMORY.md", blog) and not endpoint.requests


def test_undo_takes_back_the_very_last_change(sidecar):
    with pytest.raises(NotFound, match="no recent change"):
        slash(sidecar, "undo")
    commit = sidecar.call("remember", text="Uses zsh")["commit"]
    sidecar.call("write_note", name="tips", description="Tips", body="Old")
    sidecar.call("write_note", name="tips", body="New")
    slash(sidecar, "undo")
    assert sidecar.call("note", name="tips")["body"] == "Old"
    slash(sidecar, f"undo {commit[:8]}")
    assert "zsh" not in sidecar.text("MEMORY.md")


def test_proposals_are_listed_and_settled(sidecar, endpoint):
    sidecar.configure(endpoint.settings | {"consolidation.mode": "proposal"})
    for verb, fact in (("reject", "Backups run on Sundays"), ("approve", "Staging listens on port 8443")):
        sidecar.session(verb).turn(f"Please note this: {fact}.", "Understood, I will keep that in mind.")
        endpoint.learn({"op": "add", "target": "global", "text": fact, "quote": fact})
        sidecar.call("consolidate")
        listed = slash(sidecar, "proposals")
        assert f"+ {fact}" in listed
        slash(sidecar, f"{verb} {listed.partition(':')[0]}")
        assert (fact in sidecar.text("MEMORY.md")) == (verb == "approve")


def test_anything_else_shows_the_usage(sidecar):
    for line in ("help", "search", "why", "off now"):
        with pytest.raises(Invalid, match="Usage: /memory"):
            slash(sidecar, line)


def test_a_session_with_no_message_can_only_be_switched_off_or_on(sidecar):
    sidecar.call("remember", text="Uses zsh")
    with pytest.raises(Invalid, match="nothing was done"):
        sidecar.call("slash_command", session={"id": "s"}, line="undo", blank=True)
    sidecar.call("slash_command", session={"id": "s"}, line="off", blank=True)
    assert "zsh" in sidecar.text("MEMORY.md") and "is not indexed" in slash(sidecar, "status")
