"""Claude Code's memory outside its usual place."""

import json
from pathlib import Path

import pytest

from tests.importers.stores import claude_project, left, notes_of, write
from tests.importers.test_claude_code import run


def point(place, folder, name="settings.json"):
    write(place / ".claude", {name: "\ufeff" + json.dumps({"autoMemoryDirectory": folder})})


@pytest.mark.parametrize("with_usual", [False, True])
def test_the_folder_in_the_users_settings_is_found_and_waits_for_a_scope(sidecar, with_usual):
    write(Path.home() / "记忆", {"ports.md": "Staging is 8443."})
    point(Path.home(), "~/记忆")
    if with_usual:
        claude_project(sidecar.workspace("shop"), {"usual.md": "A fact."})
    assert [store["source"] for store in sidecar.call("find_stores")["stores"]] == ["claude-code"]
    assert [each["project"] for each in run(sidecar)["unplaced"]] == ["记忆"]
    run(sidecar, projects={"记忆": "user"})
    assert set(notes_of(sidecar)) == ({"ports", "usual"} if with_usual else {"ports"})


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(("file", "inside"), [("settings.local.json", False), ("settings.json", True)])
def test_the_folder_in_a_projects_settings_belongs_to_it(sidecar, tmp_path, file, inside, named):
    shop = sidecar.workspace("shop")
    write(folder := (shop if inside else tmp_path) / "brain", {"ports.md": "Staging is 8443."})
    point(shop, str(folder), file)
    run(sidecar, path=folder if named else None)
    assert (shop / ".dsh/memory/notes/ports.md").exists()


def test_a_cloned_settings_file_cannot_bring_in_a_folder_from_elsewhere(sidecar, tmp_path):
    write(tmp_path / "diary", {"monday.md": "Private."})
    point(sidecar.workspace("shop"), str(tmp_path / "diary"))
    assert "outside the project" in left(run(sidecar)) and not notes_of(sidecar)


@pytest.mark.parametrize("value", ["relative/folder", 7, ["a"], "/a\0b"])
def test_an_unusable_setting_is_named_and_the_rest_imported(sidecar, value):
    claude_project(sidecar.workspace("shop"), {"usual.md": "A fact."})
    point(Path.home(), value)
    assert "autoMemoryDirectory" in left(run(sidecar)) and set(notes_of(sidecar)) == {"usual"}


def test_from_takes_a_folder_of_any_name_and_nothing_else(sidecar, tmp_path):
    shop = sidecar.workspace("shop")
    write(tmp_path / "backup", {"MEMORY.md": "- [Ports](ports.md) - which is which\n", "ports.md": "8443."})
    write(tmp_path / "other", {"other.md": "Another fact."})
    point(Path.home(), str(tmp_path / "other"))
    result = run(sidecar, path=tmp_path / "backup", projects={"backup": shop})
    assert result["unplaced"] == [] and notes_of(sidecar)["ports"]["description"] == "Ports: which is which"
