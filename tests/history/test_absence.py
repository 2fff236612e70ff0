"""A file that is missing, or older than it should be, was not therefore deleted."""

import re
import shutil

import pytest

from tests.edits import add_line, entries, remember, removals, save
from tests.sidecars import InProcess


def test_live_files_come_back_from_a_backup_of_the_store_alone(sidecar, tmp_path):
    remember(sidecar, "周二发布")
    sidecar.call("write_note", name="tips", body="Tag first")
    sidecar.stop()
    with InProcess(tmp_path / "restored") as restored:
        shutil.copytree(sidecar.home.repo, restored.home.repo, dirs_exist_ok=True)
        for name in ("state.db", "config.toml"):
            shutil.copy2(sidecar.root / "sidecar" / name, restored.root / "sidecar")
        restored.start()
        assert (entries(restored), removals(restored)) == (["周二发布"], [])
        assert "Tag first" in restored.text("notes/tips.md")


@pytest.mark.parametrize(
    ("link", "file", "section"), [("USER.md", "USER.md", "memory"), ("notes", "notes/a.md", "notes")]
)
def test_a_link_whose_target_is_away_serves_its_last_version(sidecar, tmp_path, link, file, section):
    sidecar.stop()
    save(tmp_path / "dotfiles" / file, "- Likes tea\n")
    (sidecar.root / link).unlink(missing_ok=True)
    (sidecar.root / link).symlink_to(tmp_path / "dotfiles" / link)
    sidecar.start().stop()
    (tmp_path / "dotfiles").rename(tmp_path / "away")
    sidecar.start()
    assert ("Likes tea" in sidecar.section(section), removals(sidecar)) == (True, [])
    assert "last version stays in use" in sidecar.problems()[0]
    (tmp_path / "away").rename(tmp_path / "dotfiles")
    sidecar.call("refresh")
    assert (sidecar.problems(), removals(sidecar)) == ([], [])


@pytest.mark.parametrize("emptied", [False, True])
def test_an_opt_out_and_a_hold_outlive_the_state_file(sidecar, emptied):
    sidecar.session("s1").turn("My zeppelin is private", "Understood.")
    sidecar.call("slash_command", session={"id": "s1"}, line="off")
    for text in ("Apples", "Cherries"):
        remember(sidecar, text)
    sidecar.call("forget", text="Apples")
    sidecar.stop()
    (state := sidecar.root / "sidecar/state.db").unlink()
    if emptied:
        state.touch()
    sidecar.start().call("refresh")
    assert any("state.db" in each for each in sidecar.problems())
    assert sidecar.call("search", query="zeppelin")["hits"] == []
    assert entries(sidecar) == ["Cherries"]
    assert "Apples" in [hold["text"] for hold in sidecar.call("holds")["holds"]]


@pytest.mark.parametrize(
    ("fact", "own"),
    [
        ("Staging is on 8443", "Likes tea"),
        ("周二发布", "喜欢喝茶"),
        ("Staging uses port 8443", "Redis uses port 6379"),
    ],
)
def test_saving_an_old_buffer_holds_nothing_back_and_offers_the_write_again(sidecar, fact, own):
    remember(sidecar, "Use pnpm")
    buffer = sidecar.text("MEMORY.md")
    sidecar.tool("s1", "memory_remember", target="global", text=fact)
    save(sidecar.root / "MEMORY.md", buffer)
    add_line(sidecar.root / "MEMORY.md", own)
    sidecar.call("refresh")
    assert sidecar.call("holds")["holds"] == []
    (notice,) = sidecar.problems()
    sidecar.call("approve", id=re.search(r"approve (\w+)", notice)[1])
    assert set(entries(sidecar)) == {"Use pnpm", fact, own}
