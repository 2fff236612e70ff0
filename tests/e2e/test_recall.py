"""What a session is told unasked about the project's earlier ones."""

from pathlib import Path

import pytest

from tests.e2e.rig import plugin_row
from tests.e2e.scripted_model import use
from tests.repositories import repository
from tests.sidecars import until


@pytest.mark.core
def test_a_new_session_learns_where_we_stopped_and_how_an_error_was_resolved(fresh):
    shop = repository(fresh.folder("shop"))
    fresh.set({"consolidation.enabled": False})
    build = use("build")
    broken = f"Error: no license key in {shop}/vendor.lic\n"
    with fresh.up().sdk([plugin_row("test-build", Path(__file__).with_name("build_tool.js"))], shop) as sdk:
        (shop / "build.out").write_text(broken)

        def repair(_):
            (shop / "build.out").write_text("Built\n")
            return build

        first = sdk.say(sdk.session(), "Build the shop.", build, repair, "Renewed the license.")
        assert "no license key" in first.results[0]
        until(
            lambda: [each["ending"] for each in fresh.call("recent", cwd=shop)["sessions"]] == ["completed"]
        )
        (shop / "build.out").write_text(broken)
        request = sdk.say(sdk.session(), "Again, please.", build, build, "Seen.")
    assert 'on main asked "Build the shop." completed "Renewed the license."' in request.context
    assert request.system == first.system
    [pointer] = [text for text in request.said if "was resolved" in text]
    assert "Renewed the license." in pointer
    assert pointer in fresh.model.chats[-2].said  # the step right after the error
