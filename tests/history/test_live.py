"""The live files as people edit them, with no watcher."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from sidecar import files
from sidecar.errors import Invalid, TooLarge, Unavailable
from sidecar.history.provenance import Provenance
from sidecar.memory.layout import MAX_FILE
from sidecar.memory.markdown import END, START
from tests.edits import add_line, assert_settled, entries, log, remember, removals, rewrite, save

CLEAN = f"# Mine\n\n- Own\n\n{START}\n- First\n- Second\n{END}\n"


@pytest.fixture
def file(sidecar):
    return sidecar.root / "MEMORY.md"


@pytest.fixture
def refusals(monkeypatch):
    """By path, how many more times a file cannot be replaced, as on Windows while it is open."""
    left, replace = {}, Path.replace

    def refusing(source, target):
        if left.get(target):
            left[target] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "_RETRY_DELAYS", (0,) * len(files._RETRY_DELAYS))
    return left


def test_starter_files_are_made_once_in_a_commit_that_names_them(sidecar):
    sidecar.restart()
    assert [commit["subject"] for commit in log(sidecar)] == [
        "Create global/IDENTITY.md, SOUL.md, USER.md, MEMORY.md",
        "Start the memory",
    ]


def test_starter_files_replace_nothing_and_can_be_switched_off(sidecar, file):
    sidecar.configure({"starters.soul": False})
    sidecar.stop()
    (sidecar.root / "SOUL.md").unlink()
    save(file, "- Mine")
    sidecar.start()
    assert sidecar.text("MEMORY.md") == "- Mine"
    assert not (sidecar.root / "SOUL.md").exists()


def test_an_edit_that_keeps_size_and_mtime_is_committed(sidecar, file):
    remember(sidecar, "Port 8080")
    before = file.stat()
    rewrite(file, "8080", "9090")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    sidecar.call("refresh")
    assert (log(sidecar)[0]["origin"], log(sidecar)[0]["added"]) == ("edit", ["Port 9090"])


def test_edits_made_while_it_was_down_get_a_commit_each(sidecar, file):
    sidecar.stop()
    add_line(file, "Offline")
    save(sidecar.root / "notes/release.md", "Tag first\n")
    (sidecar.root / "SOUL.md").unlink()
    sidecar.start()
    assert {commit["subject"] for commit in log(sidecar)} >= {
        "Add to global/MEMORY.md: Offline",
        "Create global/notes/release.md",
        "Delete global/SOUL.md",
    }
    assert "Offline" in sidecar.section("memory")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\n- ", "\n* "),
        CLEAN.replace("- First", "1. First").replace("- Second", "2. Second"),
        CLEAN.replace("# Mine", f"```\n- quoted\n{END}\n```\nThe region ends at {END}."),
    ],
    ids=["windows", "unterminated", "stars", "numbers", "quoted"],
)
def test_a_file_as_editors_save_it_keeps_every_byte_outside_a_change(sidecar, file, text):
    save(file, text)
    commit = remember(sidecar, "Third")
    assert log(sidecar)[1]["added"] == ["Own", "First", "Second"]
    head, _, tail = text.rpartition(END)
    assert sidecar.text("MEMORY.md") == head + "- Third" + ("\r\n" if "\r" in text else "\n") + END + tail
    sidecar.call("revert", commit=commit)
    assert sidecar.text("MEMORY.md") == text
    assert_settled(sidecar)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_another_encoding_is_committed_and_named_and_keeps_the_last_section(sidecar, file, encoding):
    first = remember(sidecar, "周二发布")
    text = sidecar.text("MEMORY.md")
    file.write_bytes(text.encode(encoding))
    sidecar.call("refresh")
    assert (sidecar.home.repo / "global/MEMORY.md").read_bytes() == text.encode(encoding)
    assert "周二发布" in sidecar.restart().section("memory")
    assert [each for each in sidecar.problems() if f"{file}: It is not UTF-8" in each]
    with pytest.raises(Invalid, match="not UTF-8"):
        remember(sidecar, "More")
    save(file, text)
    sidecar.call("refresh")
    assert (sidecar.problems(), removals(sidecar)) == ([], [])
    assert sidecar.call("why", text="周二")["commit"] == first


@pytest.mark.parametrize("size", [MAX_FILE + 1, MAX_FILE << 10])
def test_a_file_over_the_limit_is_named_and_neither_read_nor_replaced(sidecar, file, size):
    commit = remember(sidecar, "Small")
    small = file.stat().st_size
    os.truncate(file, size)
    assert sidecar.call("refresh")["commit"] == commit
    assert sidecar.problems() == [f"{file} is larger than the limit of 1 MiB. Its last version stays in use."]
    with pytest.raises(TooLarge):
        remember(sidecar, "More")
    assert (file.stat().st_size, "Small" in sidecar.section("memory")) == (size, True)
    os.truncate(file, small)
    sidecar.call("refresh")
    assert sidecar.problems() == []


def test_a_file_of_exactly_the_limit_is_committed_and_cannot_grow(sidecar, file):
    save(file, CLEAN.rjust(MAX_FILE, "#"))
    sidecar.call("refresh")
    assert log(sidecar)[0]["added"] == ["Own", "First", "Second"]
    with pytest.raises(TooLarge), sidecar.app.history.writing():
        sidecar.app.history.commit({"global/MEMORY.md": file.read_bytes() + b"\n"}, Provenance("user"))


def test_a_file_that_is_briefly_held_open_is_written_on_a_retry(sidecar, file, refusals):
    refusals[file] = 3
    remember(sidecar, "Saved")
    assert (entries(sidecar), refusals[file]) == (["Saved"], 0)


def test_a_file_that_cannot_be_replaced_gives_a_clear_error_and_loses_no_side(sidecar, file, refusals):
    refusals[file] = 1000
    with pytest.raises(Unavailable, match=r"Saved in the history as \w+\. Cannot write .*Access is denied"):
        remember(sidecar, "Ours")
    for entry in ("Typed once", "Typed twice"):
        add_line(file, entry)
        sidecar.call("refresh")
    assert [each for each in sidecar.problems() if "Cannot write" in each]
    sidecar.stop()
    refusals.clear()
    sidecar.start()
    assert sorted(entries(sidecar)) == ["Ours", "Typed once", "Typed twice"]
    assert (removals(sidecar), list(sidecar.root.glob("*tmp"))) == ([], [])
    assert_settled(sidecar)


@pytest.mark.parametrize("name", ["global/MEMORY.md", ".git/index"])
def test_a_work_tree_that_cannot_be_replaced_catches_up(sidecar, refusals, name):
    refusals[sidecar.home.repo / name] = 1000
    remember(sidecar, "One")
    remember(sidecar, "Two")
    refusals.clear()
    sidecar.call("refresh")
    assert (entries(sidecar), sidecar.problems()) == (["One", "Two"], [])
    assert_settled(sidecar)


@pytest.mark.parametrize("step", ["chmod", "replace"], ids=["before the last check", "after it"])
def test_a_save_in_the_middle_of_our_write_survives(sidecar, file, monkeypatch, step):
    if step == "replace" and sys.platform == "win32":
        pytest.skip("Windows cannot keep a file open while it is replaced")
    real, saves = getattr(Path, step), ["Typed"]

    def racing(path, *arguments):
        if path.parent == file.parent and saves:
            add_line(file, saves.pop())
        return real(path, *arguments)

    monkeypatch.setattr(Path, step, racing)
    remember(sidecar, "Ours")
    assert sorted(entries(sidecar)) == ["Ours", "Typed"]
    assert [(each["origin"], each["added"]) for each in log(sidecar)[:2]] == [
        ("edit", ["Typed"]),
        ("user", ["Ours"]),
    ]


def test_a_save_of_the_version_that_we_just_replaced_deletes_nothing(sidecar, file, monkeypatch):
    replace, saves = Path.replace, [sidecar.text("MEMORY.md") + "- Typed\n"]

    def racing(source, target):
        replace(source, target)
        if target == file and saves:
            save(file, saves.pop())

    monkeypatch.setattr(Path, "replace", racing)
    remember(sidecar, "Ours")
    assert (entries(sidecar), removals(sidecar)) == (["Ours", "Typed"], [])
    assert_settled(sidecar)


@pytest.mark.parametrize("lost", ["repo", "state.db"])
def test_losing_part_of_the_store_erases_no_live_file(sidecar, lost):
    shop = sidecar.workspace("shop")
    remember(sidecar, "Global fact")
    remember(sidecar, "Shop fact", shop)
    sidecar.stop()
    shutil.move(sidecar.home.sidecar / lost, sidecar.root.parent / "lost")
    sidecar.start()
    assert (entries(sidecar), entries(sidecar, shop)) == (["Global fact"], ["Shop fact"])
    assert sidecar.call("why", text="Shop fact")["removed_by"] is None
    assert_settled(sidecar)


def test_a_repository_from_a_backup_does_not_roll_the_live_files_back(sidecar):
    remember(sidecar, "Old")
    backup = shutil.copytree(sidecar.home.repo, sidecar.root.parent / "backup")
    remember(sidecar, "New")
    sidecar.stop()
    sidecar.home.repo.rename(sidecar.root.parent / "lost")
    backup.rename(sidecar.home.repo)
    assert entries(sidecar.start()) == ["Old", "New"]
    assert_settled(sidecar)


@pytest.mark.skipif(sys.platform == "win32", reason="symlinks need a privilege")
def test_a_home_file_that_links_to_dotfiles_stays_a_link(sidecar, file):
    file.symlink_to(file.rename(sidecar.root.parent / "dotfile.md"))
    remember(sidecar, "Linked")
    assert (file.is_symlink(), entries(sidecar)) == (True, ["Linked"])
