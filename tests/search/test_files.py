import pytest

from sidecar.errors import Invalid
from sidecar.sessions.calls import changed_paths
from tests.repositories import git, repository, worktree


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


def edit(sidecar, request, cwd, path, day=1, tool="edit", result="ok"):
    log = sidecar.session(request, cwd=cwd, preset=None)
    log.turn(
        request, f"Did {request}.", tools=[(tool, {"file_path": str(path)}, result)], time=f"2026-03-{day:02}"
    )


def found(sidecar, file, **arguments):
    sidecar.call("refresh")
    return [hit["snippet"] for hit in sidecar.call("search", file=file, **arguments)["hits"]]


def test_each_turn_that_changed_the_file_comes_newest_first_from_any_worktree(sidecar, shop, tmp_path):
    live, gone = (worktree(shop, tmp_path / name) for name in ("live", "gone"))
    (shop / "web").mkdir()
    edit(sidecar, "pool", shop, "src/db.ts", 1)
    edit(sidecar, "retry", live, live / "src/db.ts", 3, "Write")
    edit(sidecar, "index", gone, "lib/../src/db.ts", 2, "MultiEdit")
    edit(sidecar, "other-folder", shop / "web", "src/db.ts", 4)
    edit(sidecar, "other-name", shop, "src/mydb.ts")
    edit(sidecar, "other-project", repository(tmp_path / "blog"), "src/db.ts")
    edit(sidecar, "only-read", shop, "src/db.ts", tool="read")
    edit(sidecar, "failed", shop, "src/db.ts", result=Exception("No match"))
    sidecar.call("refresh")
    git(shop, "worktree", "remove", gone)
    assert (
        found(sidecar, "src/db.ts", cwd=shop)
        == found(sidecar, live / "src/db.ts")
        == ["retry", "index", "pool"]
    )
    assert found(sidecar, "db.ts", cwd=shop) == ["other-folder", "retry", "index", "pool"]
    assert found(sidecar, "src/db.ts", cwd=shop, query="pools") == ["pool"]
    assert found(sidecar, "src/db.ts", workspace=shop, before="2026-03-03", limit=1) == ["index"]
    assert found(sidecar, "../src/db.ts", workspace=shop, cwd=shop / "web", limit=1) == ["retry"]
    text = sidecar.tool({"id": "now", "cwd": str(shop)}, "memory_search", file="src/db.ts")
    assert "2026-03-03" in text and "Did retry." in text and "other-" not in text
    sidecar.call("slash_command", session={"id": "retry"}, line="off")
    assert found(sidecar, "src/db.ts", cwd=shop) == ["index", "pool"]


def test_renames_are_followed_whether_committed_or_staged(sidecar, shop):
    (shop / "数据 库.ts").write_text("export const pool = 1\n" * 9)
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Add")
    git(shop, "mv", "数据 库.ts", "db.ts")
    git(shop, "commit", "-m", "Rename")
    git(shop, "mv", "db.ts", "store.ts")
    for day, name in enumerate(["数据 库.ts", "db.ts", "store.ts"], 1):
        edit(sidecar, f"day{day}", shop, name, day)
    assert found(sidecar, "store.ts", cwd=shop) == ["day3", "day2", "day1"]


def test_windows_paths_match_in_any_case_and_with_either_slash(sidecar):
    edit(sidecar, "pool", r"C:\Users\Li Na\shop", r"src\DB.ts")
    for typed in ("src/db.ts", r"src\db.ts", r"c:\users\li na\shop\src\db.ts"):
        assert found(sidecar, typed) == ["pool"], typed


def test_isolation_holds(sidecar, shop, tmp_path):
    edit(sidecar, "pool", shop, "db.ts")
    sidecar.configure({"search.isolate_workspaces": True})
    sidecar.call("refresh")
    caller = {"id": "now", "cwd": str(repository(tmp_path / "blog"))}
    assert "pool" not in sidecar.tool(caller, "memory_search", file=str(shop / "db.ts"))


def test_a_search_needs_words_or_a_path(sidecar):
    for arguments in ({}, {"file": " "}, {"file": "a\0b"}):
        with pytest.raises(Invalid):
            sidecar.call("search", **arguments)


def test_a_tool_call_is_shown_with_its_request_and_once_for_its_turn(sidecar):
    sidecar.session("s").turn("Add pooling", "Done.", tools=[("edit", {"file_path": "src/db.ts"}, "ok")] * 3)
    sidecar.call("refresh")
    [match] = sidecar.call("search", query="db.ts")["hits"][0]["matches"]
    assert match["snippet"] == "Add pooling → edit src/db.ts"
    assert [match["snippet"][start:end] for start, end in match["highlights"]] == ["src/db.ts"]


@pytest.mark.parametrize(
    ("call", "paths"),
    [
        ("NotebookEdit my notes/a.ipynb", ["my notes/a.ipynb"]),
        ("apply_patch Makefile\nmy docs/b.md", ["Makefile", "my docs/b.md"]),
        ("str_replace_editor str_replace /a.py", ["/a.py"]),
        ("str_replace_editor view /a.py", []),
        ("bash cd web && sed -i 's/a/b/' a.ts && cat b.ts 2>&1 >/dev/null", ["web/a.ts"]),
        ("bash cat > 'a b.md' <<EOF\nx > y\nEOF", ["a b.md"]),
        ("bash git mv a.ts b.ts; grep '>' c.ts", ["a.ts", "b.ts"]),
        ("TodoWrite", []),
    ],
)
def test_the_paths_that_a_call_writes(call, paths):
    assert changed_paths(call) == paths


def test_why_takes_a_path_or_a_text(daemon, shop):
    edit(daemon, "pool", shop, "src/db.ts")
    daemon.cli("remember", "Deploys are set in deploy.yml")
    daemon.call("refresh")
    shown = daemon.cli("why", "src/db.ts", cwd=shop).stdout
    assert "2026-03-01" in shown and "Did pool." in shown and "--around" in shown
    assert "Deploys are set" in daemon.cli("why", "deploy.yml", cwd=shop).stdout
    assert shown == daemon.cli("search", "--file", "src/db.ts", cwd=shop).stdout
    assert "Did pool." in daemon.cli("recent", cwd=shop).stdout
    daemon.call("remember", text="Queries belong in src/db.ts")
    both = daemon.json("why", "src/db.ts", cwd=shop)
    assert both["text"] == "Queries belong in src/db.ts" and len(both["hits"]) == 1
