"""The counts of a complete import, on the sample stores that `--stores` names."""

import shutil
from collections import Counter
from datetime import datetime

import pytest

from tests.importers.stores import entries_of, notes_of, snapshot, write

NOW = datetime.fromisoformat("2026-11-20T04:00Z").timestamp()
TIDEPOOL = "/home/demo/code/tidepool"


@pytest.fixture
def stores(request):
    if not (folder := request.config.getoption("--stores")):
        pytest.skip("needs --stores")
    before = snapshot(folder)
    yield folder.resolve()
    assert snapshot(folder) == before


def twice(sidecar, source, path, **arguments):
    result = sidecar.call("import_store", source=source, path=path, **arguments)
    assert sidecar.call("import_store", source=source, path=path, **arguments)["commit"] is None
    assert result["unplaced"] == []
    return result


def test_file_memory(sidecar, stores):
    tidepool, root = sidecar.workspace("tidepool"), stores / "dsh-file-memory"
    shutil.copytree(root / "workspace", tidepool, dirs_exist_ok=True, copy_function=shutil.copyfile)
    result = twice(sidecar, "dsh-file-memory", root / "dsh-home", projects={TIDEPOOL: str(tidepool)})
    assert result["found"] == {
        "persona files": 2,
        "managed user entries": 4,
        "managed global entries": 3,
        "managed project entries": 4,
        "daily logs": 2,
        "daily entries": 4,
        "state files": 3,
        "version 1.0 logs": 1,
        "proposals": 1,
    }
    for file in (root / "dsh-home").glob("*.md"):
        assert (sidecar.root / file.name).read_bytes() == file.read_bytes()
    assert sorted(sidecar.app.progress.cursors().values()) == [1, 1, 3]
    assert [len(each["removed"]) for each in sidecar.call("proposals")["proposals"]] == [2]


def test_memory_inject(sidecar, stores):
    root = stores / "dsh-memory-inject"
    result = twice(sidecar, "dsh-memory-inject", root / "dsh-home" / "memories")
    assert result["found"] == {
        "user entries": 4,
        "environment entries": 5,
        "pins": 3,
        "tombstones": 2,
        "evicted entries": 1,
        "topic pages": 2,
        "backups": 3,
        "usage records": 9,
        "indexed sessions": 3,
        "summaries": 1,
        "settings": 5,
    }
    assert [len(entries_of(sidecar, name)) for name in ("USER.md", "MEMORY.md")] == [4, 5]
    assert (len(notes_of(sidecar)), len(result["holds"]), result["summaries"]) == (3, 2, 1)
    panel = sidecar.call("import_store", path=root / "export.json", again=True)
    assert (panel["present"], panel["commit"]) == (9, None)


def test_memory_inject_edge_cases(sidecar, stores, tmp_path):
    cases = stores / "dsh-memory-inject" / "edge-cases"
    files = {
        "USER.md": (cases / "hand-written-crlf.md").read_bytes(),
        "MEMORY.md": (cases / "emptied.md").read_bytes(),
    }
    twice(sidecar, "dsh-memory-inject", write(tmp_path / "store", files))
    assert [len(entries_of(sidecar, name)) for name in files] == [3, 0]


def test_auto_memory(sidecar, stores):
    projects = {
        TIDEPOOL: sidecar.workspace("tidepool"),
        "--D-~9879~76EE-lantern--": sidecar.workspace("lantern"),
    }
    result = twice(sidecar, "dsh-auto-memory", stores / "dsh-auto-memory" / "dsh-home", projects=projects)
    shelf = sidecar.app.notes
    scopes = [list(shelf.notes(scope).values()) for scope in sidecar.app.history.repository.scopes]
    notes = [note for scope in scopes for note in scope]
    assert sorted(map(len, scopes)) == [1, 4, 8]
    hidden = Counter(shelf.hidden(note, NOW) for note in notes)
    assert hidden == {"": 8, "muted": 1, "superseded": 1, "expired": 1, "stale": 1, "disputed": 1}
    assert (sum(note.pinned for note in notes), sum(shelf.use(note).reads for note in notes)) == (1, 9)
    assert (result["found"]["audit lines"], len(result["proposals"])) == (3, 1)
    assert not any(note.problem for note in notes)


def test_claude_code(sidecar, stores):
    projects = {TIDEPOOL: sidecar.workspace("tidepool"), "D-----lantern": sidecar.workspace("lantern")}
    result = twice(
        sidecar,
        "claude-code",
        stores / "claude-code" / "home",
        projects=projects | {"-home-demo-notes": "user"},
    )
    assert result["found"] == {"projects": 3, "topic files": 5, "indexes": 3, "entries": 2}
    types = Counter(note["type"] for note in notes_of(sidecar).values())
    assert types == {"feedback": 1, "project": 1, "user": 1, "reference": 2}
