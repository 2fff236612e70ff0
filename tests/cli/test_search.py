import click
import pytest
from click.testing import CliRunner

from sidecar.cli import commands
from sidecar.cli.output import OPTIONS


@pytest.fixture
def run(daemon):
    def invoke(*arguments, color=False):
        try:
            arguments = [*arguments, "--home", str(daemon.root)]
            return CliRunner().invoke(commands(), arguments, color=color, catch_exceptions=False).output
        finally:
            OPTIONS.clear()

    return invoke


def test_a_person_goes_from_a_search_to_a_transcript(daemon, run):
    log = daemon.session("session-4f2a", "shop")
    log.title("Ports \x1b]0;pwned\x07")
    log.turn("Good morning", "Hello.")
    log.turn("Anything new?", "No.")
    asked, _ = log.turn("端口用哪个？\x1b[2J", "Staging uses port 8443.")
    daemon.session("untitled").turn("Rename the helper")
    assert "7 messages in 2 sessions" in run("reindex")

    coloured = run("search", "staging", "端口", color=True)
    assert click.style("端口", fg="magenta", bold=True) in coloured
    assert "assistant: Staging uses port 8443." in run("search", "staging")
    assert daemon.json("search", "端口") == daemon.call("search", query="端口")
    assert "Nothing found" in run("search", "staging", "-w", str(daemon.workspace("blog")))
    assert "no route to a model" in run("search", "staging", "--semantic")

    listed = run("sessions", "-n", "1")
    assert "Rename the helper" in listed
    assert "--offset 1" in listed
    whole, near = run("session", "4f2a", color=True), run("session", "4f2a", "--around", asked)
    assert "Good morning" in whole
    assert "Good morning" not in near
    assert "> user      端口用哪个？" in near
    assert not any(escape in coloured + whole for escape in ("\x1b]", "\x1b[2J", "\x07"))
