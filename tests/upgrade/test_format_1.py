"""A home that the first release wrote opens whole. `make_home.py` tells what was done in it."""

import base64
import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.sidecars import InProcess

FIXTURE = Path(__file__).parent / "format_1"
HOLDS = {
    ("The office is in Berlin", "global"),
    ("Came from another machine.", "global"),
    ("Comments are moderated", "blog"),
    ("Skip the tests before deploying", "shop"),
    ("The wiki is on Confluence", None),  # an import did not record its project
}


def git(folder, *arguments, **options):
    return subprocess.run(
        ["git", "-C", folder, *arguments], capture_output=True, check=True, **options
    ).stdout


def unpack(folder):
    def read(name):
        return (FIXTURE / name).read_text(encoding="utf-8").replace("@ROOT@", folder.as_posix())

    repo = folder / "home" / "sidecar" / "repo"
    for name, place, flags in (("repo", repo, ["-b", "main"]), ("remote", folder / "remote.git", ["--bare"])):
        git(folder, "init", *flags, place)
        git(place, "fast-import", input=(FIXTURE / f"{name}.fast-export").read_bytes())
    for ref in git(repo, "for-each-ref", "--format=%(refname)", "refs/unreachable").decode().split():
        git(repo, "update-ref", "-d", ref)
    git(repo, "reset", "--hard")
    git(folder, "init", "blog")
    for name, content in json.loads(read("files.json")).items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            content.encode() if isinstance(content, str) else base64.b64decode(content["base64"])
        )
    with closing(sqlite3.connect(repo.with_name("state.db"))) as db, db:
        db.executescript(read("state.sql"))
        # As if it had run here: format 1 knew the home by its path, and a project by its key file.
        identities = {"global": [str(folder / "home")]}
        for key, path in db.execute("SELECT key, path FROM projects").fetchall():
            status = ((memory := Path(path, ".dsh", "memory")) / ".key").stat()
            identities[f"projects/{key}"] = [str(memory), status.st_ino, status.st_ctime_ns]
        for scope, identity in identities.items():
            db.execute("REPLACE INTO marks VALUES (?, ?)", (f"folder:{scope}", json.dumps(identity)))
    return json.loads(read("seen.json"))


@pytest.fixture
def seen(tmp_path):
    """What that release answered, just before it stopped."""
    return unpack(tmp_path)


@pytest.fixture
def old(tmp_path, seen):
    with InProcess(tmp_path / "home") as home:
        yield home


def holds(home):
    return {
        (each["text"], each["scope"] and each["scope"].removeprefix("projects/").partition("-")[0])
        for each in home.call("holds")["holds"]
    }


def pick(rows, *keys):
    return [[row[key] for key in keys] for row in rows]


def rewrite(file, old, new):
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def test_files_history_and_settings_are_as_they_were(old, seen, tmp_path):
    files = {
        file: file.read_bytes() for file in tmp_path.rglob("*.md") if old.home.sidecar not in file.parents
    }
    old.start().call("refresh")
    assert {file: file.read_bytes() for file in files} == files
    keys = ("id", "origin", "session_id", "subject")
    assert pick(old.call("log", limit=100)["commits"], *keys) == pick(seen["log"]["commits"], *keys)
    assert not old.problems()
    shop, blog = (old.call("prompt", workspace=tmp_path / name) for name in ("shop", "blog"))
    in_shop, in_blog = ("".join(each["sections"].values()) for each in (shop, blog))
    assert all(text in in_shop for text in ("Tuesdays", "用中文回答", "8443", "Tag, then build", "playbook"))
    assert "written in Markdown" in in_blog
    assert "8443" not in in_blog
    assert 5000 in [each["budget"] for each in shop["budgets"]]


def test_each_hold_gets_the_scope_that_it_came_from(old):
    assert holds(old.start()) == HOLDS
    assert holds(old.restart()) == HOLDS


def test_the_pending_proposal_can_be_approved(old, seen, tmp_path):
    (proposal,) = old.start().call("proposals")["proposals"]
    assert pick([proposal], "id", "added") == pick(seen["proposals"]["proposals"], "id", "added")
    old.call("approve", id=proposal["id"])
    assert "Deploy without a review" in old.text("MEMORY.md", tmp_path / "shop")


def test_sessions_keep_their_summaries_cursors_pins_and_privacy(old, endpoint):
    pin = (old.home.pins / "taught.json").read_bytes()
    old.start().configure(endpoint.settings)
    for operation in ("refresh", "consolidate", "upkeep"):
        old.call(operation)
    assert not endpoint.requests
    exported = old.call("export")
    assert exported["summaries"] == {"taught": "Ports of the staging server."}
    assert exported["cursors"]["taught"]["turn"] == 3
    assert pick(old.call("search", query="8443", kind="session")["hits"], "session_id") == [["taught"]]
    assert "orders" in old.call("search", query="orders table")["hits"][0]["snippet"]
    assert not old.call("search", query="salary negotiation")["hits"]
    assert (old.home.pins / "taught.json").read_bytes() == pin


def test_sync_goes_on_with_its_links_its_exclusion_and_the_purge(old, seen, tmp_path):
    keys = ("key", "name", "excluded", "registered")
    assert pick(old.start().call("projects")["projects"], *keys) == pick(seen["projects"]["projects"], *keys)
    old.call("forget", text="Jenkins")
    with (old.root / "USER.md").open("a") as file:
        file.write("- Says swordfish a lot\n")
    done = old.call("sync")
    assert (done["pulled"], done["pushed"], done["held_back"]) == (
        [],
        ["global/MEMORY.md"],
        ["global/USER.md"],
    )
    remote = git(tmp_path / "remote.git", "cat-file", "--batch-all-objects", "--batch")
    assert not [text for text in (b"swordfish", b"Markdown", b"moderated", b"Confluence") if text in remote]


def test_an_import_is_not_repeated(old, tmp_path):
    old.start().call("lift", text="Confluence")
    old.call("lift", text="another machine")
    before = holds(old)
    old.call("import_store", path=tmp_path / "export.json")
    assert holds(old) == before
    assert not (old.root / "notes" / "imported.md").exists()


def test_stock_git_reverts_an_old_commit_through_the_merge_driver(old, seen):
    assert "sidecar.history.driver" in old.git("config", "merge.entries.driver").stdout
    commit = next(each["id"] for each in seen["log"]["commits"] if "Tuesdays" in each["subject"])
    old.start().git("revert", commit)
    old.call("refresh")
    assert "Tuesdays" not in old.text("MEMORY.md")
    assert "Jenkins" in old.text("MEMORY.md")


@pytest.mark.parametrize("new", ["", "- Something else entirely\n"], ids=["deleted", "reworded"])
@pytest.mark.parametrize(
    ("name", "entry", "scope"),
    [
        ("home/MEMORY.md", "CI runs on Jenkins", "global"),
        (
            "home/MEMORY.md",
            "Backups run nightly",
            "global",
        ),  # the last one: without it, the file is an old version
        ("shop/.dsh/memory/MEMORY.md", "Staging listens on port 8443", "shop"),
    ],
)
def test_an_edit_between_the_two_versions_stands(old, tmp_path, name, entry, scope, new):
    rewrite(file := tmp_path / name, f"- {entry}\n", new)
    edited = file.read_bytes()
    old.start()
    assert file.read_bytes() == edited
    # To replace the newest entry with other words is what a save from an editor's old buffer does too.
    offered = [text for each in old.call("proposals")["proposals"] for text in each["added"]]
    assert (entry, scope) in holds(old) or (new and entry in offered)


@pytest.mark.parametrize("left", ["nothing", "a starter file", "another file, in a backup"])
def test_a_home_that_lost_its_files_gets_them_back(old, left):
    (file := old.root / "MEMORY.md").unlink()
    if left == "a starter file":
        first = old.git("rev-list", "--reverse", "main", "--", "global/MEMORY.md").stdout.split()[0]
        file.write_bytes(git(old.home.repo, "show", f"{first}:global/MEMORY.md"))
    elif left != "nothing":
        file.write_text("- From elsewhere\n")
        old.home.manifest.unlink()
    assert "Tuesdays" in old.start().text("MEMORY.md")
    assert holds(old) == HOLDS
