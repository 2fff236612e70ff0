import json
import os
import shutil
from unittest.mock import Mock

import pytest

from sidecar.history import packing, salvage
from sidecar.history.objects import remove_git_file, remove_git_folder

FACTS = ["Releases go out on Tuesdays", "The port is 8443", "数据库用 PostgreSQL"]


def object_file(sidecar, name):
    id = sidecar.git("rev-parse", name).stdout.strip()
    return sidecar.home.repo / ".git" / "objects" / id[:2] / id[2:]


def garble(file, data=b"garbage"):
    remove_git_file(file)
    file.write_bytes(data)


DAMAGE = {
    "the newest commit is empty": (lambda s: garble(object_file(s, "main"), b""), 2),
    "the newest blob is garbled": (lambda s: garble(object_file(s, "main:global/MEMORY.md")), 3),
    "the newest tree is gone": (lambda s: remove_git_file(object_file(s, "main:global")), 2),
    "the private ref is garbled": (lambda s: garble(s.home.repo / ".git/refs/sidecar/head", b"\0" * 41), 3),
    "HEAD is garbled": (lambda s: garble(s.home.repo / ".git/HEAD"), 3),
    "the index is garbled": (lambda s: garble(s.home.repo / ".git/index"), 3),
    "all objects are gone": (lambda s: remove_git_folder(s.home.repo / ".git/objects"), 0),
    ".git is gone": (lambda s: remove_git_folder(s.home.repo / ".git"), 0),
}


@pytest.mark.parametrize(("damage", "saved"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_repository_is_set_aside_and_the_live_files_carry_on(sidecar, damage, saved):
    commits = [sidecar.call("remember", text=text)["commit"] for text in FACTS]
    before = sidecar.text("MEMORY.md")
    sidecar.stop()
    damage(sidecar)
    sidecar.start()

    assert sidecar.text("MEMORY.md") == before == sidecar.git("show", "main:global/MEMORY.md").stdout
    assert all(text in sidecar.section("memory") for text in FACTS)
    assert sidecar.git("fsck", "--strict").returncode == 0
    assert sidecar.git("status", "--porcelain").stdout == ""
    assert set(commits[:saved]) <= {commit["id"] for commit in sidecar.call("log")["commits"]}
    assert sidecar.call("holds")["holds"] == []
    (aside,) = sidecar.home.set_aside.iterdir()
    (notice,) = sidecar.restart().problems()
    assert str(aside) in notice
    sidecar.call("dismiss")
    assert sidecar.problems() == []


@pytest.mark.parametrize("replacement", ["nothing", "an older copy"])
def test_a_deleted_or_rolled_back_repository_takes_no_memory_with_it(sidecar, tmp_path, replacement):
    older = shutil.copytree(sidecar.home.repo, tmp_path / "older")
    sidecar.call("remember", text=FACTS[0])
    sidecar.call("write_note", name="steps", body="Tag, then build.")
    sidecar.stop()
    remove_git_folder(sidecar.home.repo)
    if replacement == "an older copy":
        older.rename(sidecar.home.repo)
    sidecar.start()
    assert FACTS[0] in sidecar.text("MEMORY.md") and FACTS[0] in sidecar.section("memory")
    assert sidecar.call("note", name="steps")["body"] == "Tag, then build."


def test_damage_deep_in_the_history_is_found_while_running_and_bridged(sidecar):
    commits = [sidecar.call("remember", text=text)["commit"] for text in FACTS]
    assert not sidecar.call("check_repository")["replaced"]
    garble(object_file(sidecar, commits[1]))
    assert sidecar.call("check_repository")["replaced"]
    assert sidecar.call("why", text="Tuesdays")["commit"] == commits[0]
    sidecar.call("remember", text="And it goes on")
    assert all(text in sidecar.text("MEMORY.md") for text in FACTS)
    assert sidecar.git("fsck", "--strict").returncode == 0


def test_a_damaged_repository_that_could_not_be_moved_at_first_keeps_its_later_commits(sidecar, monkeypatch):
    commits = [sidecar.call("remember", text=text)["commit"] for text in FACTS]
    garble(object_file(sidecar, commits[1]))
    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(salvage, "replace", Mock(side_effect=PermissionError))
        sidecar.call("check_repository")
    sidecar.call("remember", text="And it goes on")
    assert sidecar.restart().call("why", text="it goes on")["origin"] == "user"


def test_packing_keeps_every_commit_and_bounds_the_packs(sidecar, monkeypatch):
    monkeypatch.setattr(packing, "_ENOUGH_LOOSE", 4)
    monkeypatch.setattr(packing, "_MOST_PACKS", 3)
    commits = []
    for number in range(8):
        commits.append(sidecar.call("remember", text=f"Fact {number}")["commit"])
        assert sidecar.call("upkeep")["packed"]
        counts = dict(line.split(": ") for line in sidecar.git("count-objects", "-v").stdout.splitlines())
        assert counts["count"] == counts["garbage"] == "0" and int(counts["packs"]) <= 3
    assert sidecar.call("revert", commit=commits[0])["removed"] == ["Fact 0"]
    assert sidecar.git("fsck", "--strict").returncode == 0


def test_a_pin_is_pruned_once_its_log_is_gone(sidecar):
    logs = {
        id: sidecar.session(id, preset="qqbot" if id == "excluded" else "standard")
        for id in ("kept", "excluded", "gone")
    }
    sidecar.home.pins.mkdir(exist_ok=True)
    for id in [*logs, "starting"]:
        file = sidecar.home.pins / f"{id}.json"
        file.write_text(json.dumps({"session": id, "texts": {}}))
        if id in logs:
            os.utime(file, (1, 1))
    shutil.rmtree(logs["gone"].folder)
    sidecar.call("refresh")
    assert sidecar.call("upkeep")["pruned_pins"] == 1
    assert {file.stem for file in sidecar.home.pins.iterdir()} == {"kept", "excluded", "starting"}
