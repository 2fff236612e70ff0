"""What holds for every kind of store."""

import pytest

from sidecar.errors import Invalid, NotFound
from tests.importers.stores import (
    auto_scope,
    claude_project,
    entries_of,
    inject_store,
    items,
    left,
    memory,
    notes_of,
    region,
    write,
)

INJECT, AUTO, CLAUDE = (
    {"source": "dsh-memory-inject"},
    {"source": "dsh-auto-memory"},
    {"source": "claude-code"},
)


@pytest.fixture
def store(sidecar):
    more = {
        "wiki/ci.md": "How CI works.\n",
        ".rejected.json": items("Drinks oolong."),
        ".settings.json": {"limits": {"USER.md": 2000}},
    }
    return inject_store(
        sidecar, more, user=["Prefers tabs.", "Lives in Xiamen."], memory=["The port is 8123."]
    )


def everything(sidecar):
    return sidecar.call("export") | {"exported": sidecar.call("log")}


def test_a_preview_changes_nothing_and_tells_what_the_import_does(sidecar, store):
    before = everything(sidecar)
    preview = sidecar.call("import_store", **INJECT, dry_run=True)
    assert everything(sidecar) == before
    result = sidecar.call("import_store", **INJECT)
    assert result == preview | {"dry_run": False, "commit": result["commit"]}
    assert len(result["entries"]) == 3


def test_an_import_is_one_commit_that_can_be_reverted_and_brought_again(sidecar, store):
    before, commits = sidecar.call("export")["files"], len(sidecar.call("log")["commits"])
    commit = sidecar.call("import_store", **INJECT)["commit"]
    log = sidecar.call("log")["commits"]
    assert (len(log), log[0]["id"], log[0]["origin"]) == (commits + 1, commit, "import")
    imported = sidecar.call("export")["files"]
    sidecar.call("revert", commit=commit)
    assert sidecar.call("import_store", **INJECT)["commit"] is None
    assert sidecar.call("export")["files"] == before
    sidecar.call("import_store", **INJECT, again=True)
    assert sidecar.call("export")["files"] == imported


def test_a_second_run_leaves_removals_and_edits_alone_and_takes_only_what_is_new(sidecar, store):
    sidecar.call("import_store", **INJECT)
    sidecar.call("forget", text="Prefers tabs")
    write(sidecar.root, {"MEMORY.md": region("The port is 9000.")})
    sidecar.call("delete_note", name="ci")
    sidecar.configure({"budgets.user": None})
    before = everything(sidecar)
    sidecar.restart().call("import_store", **INJECT)
    assert everything(sidecar) == before
    write(store, {"MEMORY.md": "The port is 8123.\n§\nThe queue is Redis.\n", "wiki/ci.md": "Changed.\n"})
    sidecar.call("import_store", **INJECT)
    assert entries_of(sidecar, "MEMORY.md") == ["The port is 9000.", "The queue is Redis."]
    assert notes_of(sidecar) == {}


def test_what_was_removed_before_the_first_import_is_listed(sidecar, store):
    sidecar.call("remember", text="The port is 8123.")
    sidecar.call("forget", text="8123")
    assert "You removed that" in left(sidecar.call("import_store", **INJECT))
    assert entries_of(sidecar, "MEMORY.md") == []


def test_a_note_follows_its_source_until_it_is_edited_here(sidecar):
    for body in ("First.", "Second."):
        auto_scope(sidecar, None, {"a.md": memory("a", "About a", body)})
        sidecar.call("import_store", **AUTO)
        assert sidecar.call("note", name="a")["body"] == body
    sidecar.call("write_note", name="a", body="Mine.")
    auto_scope(sidecar, None, {"a.md": memory("a", "About a", "Third.")})
    assert "changed both there and here" in left(sidecar.call("import_store", **AUTO))
    assert sidecar.call("note", name="a")["body"] == "Mine."


def test_a_name_that_is_taken_keeps_both_and_the_same_note_is_kept_once(sidecar):
    shop = sidecar.workspace("shop")
    auto_scope(
        sidecar, shop, {"a.md": memory("a", "About a", "One."), "b.md": memory("b", "About b", importance=3)}
    )
    claude_project(shop, {"a.md": memory("a", "About a", "Another."), "b.md": memory("b", "About b")})
    for source in (AUTO, CLAUDE, AUTO, CLAUDE):
        sidecar.call("import_store", **source)
    assert list(notes_of(sidecar)) == ["a-claude-code", "a", "b"]


def test_your_own_settings_stay(sidecar, store):
    panel = {
        "limits": {"USER.md": 2000},
        "extractProvider": "p",
        "extractModel": "m",
        "extractBaseURL": "http://x",
    }
    write(store, {".settings.json": panel})
    sidecar.configure({"budgets.user": 1500, "consolidation.model": "mine"})
    result = sidecar.call("import_store", **INJECT)
    assert result["settings"] == {}
    assert "You have set budgets.user to 1500" in left(result)
    assert "never sets a path or an endpoint" in left(result)


def test_a_file_that_cannot_take_entries_holds_up_only_those_until_it_is_repaired(sidecar, store):
    write(sidecar.root, {"MEMORY.md": region().splitlines()[0]})
    assert "The port is 8123. | MEMORY.md needs one" in left(sidecar.call("import_store", **INJECT))
    assert len(entries_of(sidecar, "USER.md")) == 2
    write(sidecar.root, {"MEMORY.md": region()})
    sidecar.call("import_store", **INJECT)
    assert entries_of(sidecar, "MEMORY.md") == ["The port is 8123."]


def test_a_project_waits_until_it_is_a_workspace_and_never_joins_the_one_above(sidecar, tmp_path):
    sidecar.workspace("code")
    folder = claude_project(tmp_path / "code" / "shop", {"a.md": "A fact."}).parent
    write(folder, {"1.jsonl": {"cwd": str(tmp_path / "code" / "shop")}})
    result = sidecar.call("import_store", **CLAUDE)
    assert result["unplaced"] == [
        {"project": folder.name, "folder": str(tmp_path / "code" / "shop"), "items": 1}
    ]
    assert notes_of(sidecar) == {}
    shop = sidecar.workspace("code/shop")
    assert sidecar.call("import_store", **CLAUDE)["unplaced"] == []
    assert "A fact." in sidecar.text("notes/a.md", shop)


def test_by_directory_needs_no_workspace(sidecar, tmp_path):
    sidecar.configure({"scope.by_directory": True})
    shop = write(tmp_path / "shop", {".git/HEAD": ""})
    write(claude_project(shop, {"a.md": "A fact."}).parent, {"1.jsonl": {"cwd": str(shop)}})
    assert sidecar.call("import_store", **CLAUDE, dry_run=True)["files"]
    assert sidecar.app.history.projects.known() == {}
    sidecar.call("import_store", **CLAUDE)
    assert "A fact." in sidecar.text("notes/a.md", shop)


def test_a_project_can_be_mapped_to_the_user_scope(sidecar):
    claude_project("/gone/notes", {"a.md": "A fact."})
    with pytest.raises(Invalid, match="Its projects: -gone-notes"):
        sidecar.call("import_store", **CLAUDE, projects={"notes": "user"})
    sidecar.call("import_store", **CLAUDE, projects={"-gone-notes": "user"})
    assert notes_of(sidecar)["a"]["scope"] == "user"


def test_only_stores_that_were_not_imported_are_offered(sidecar, store):
    claude_project("/gone/notes", {"a.md": "A fact."})
    sidecar.call("import_store", **CLAUDE)
    assert sidecar.call("find_stores")["stores"] == [{**INJECT, "path": str(store)}]


def test_a_folder_with_no_such_store_is_refused(sidecar, store):
    with pytest.raises(NotFound, match="holds no dsh-auto-memory store"):
        sidecar.call("import_store", **AUTO, path=store)
