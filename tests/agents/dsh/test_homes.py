"""Homes that real DSH builds wrote, from the folder given as `--homes`."""

import json
import shutil

import pytest

from tests.sidecars import InProcess


def snapshot(root):
    paths = [path for name in ("sessions", "storages") for path in (root / name).rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def matches(sidecar, query):
    """For each session that a query finds, how many of its messages match."""
    hits = sidecar.call("search", query=query, kind="session")["hits"]
    return {hit["session_id"]: len(hit["matches"]) for hit in hits}


@pytest.fixture
def home(request, tmp_path):
    if not (homes := request.config.getoption("--homes")):
        pytest.skip("needs --homes")
    root = shutil.copytree(homes / request.param, tmp_path / "home")
    before = snapshot(root)
    with InProcess(root) as sidecar:
        sidecar.start().call("refresh")
        yield sidecar
        assert sidecar.problems() == []
    assert snapshot(root) == before


@pytest.mark.parametrize("home", ["0.1.0-rc.8", "0.1.5rc1", "0.2.1rc2"], indirect=True)
def test_a_real_home_is_indexed_and_left_as_it_was(home):
    about = json.loads((home.root / "INDEX.json").read_bytes())
    main, fork, archived, notes, stray = (
        next(id for id, words in about.items() if words.startswith(start))
        for start in ("bound;", "user fork", "bound and archived", "unbound;", "unbound although")
    )
    assert matches(home, "龙井") == {notes: 2}
    assert matches(home, "PostgreSQL") == {main: 1, archived: 1}  # not the forks' inherited copies
    assert matches(home, "SQLite") == {fork: 2}
    assert matches(home, "迁移") == {main: 2}

    sessions, bindings = {each.id: each for each in home.app.catalogue.all()}, home.app.resolver
    assert (sessions.keys(), sessions[main].title) == (about.keys(), "Shop 数据库 and releases")
    unbound = {
        id for id, each in sessions.items() if not bindings.workspace_of(home.app.catalogue.caller(each))
    }
    assert unbound == {notes, stray}
    assert {id for id, each in sessions.items() if each.subagent} == {
        id for id, words in about.items() if words == "subagent"
    }


@pytest.mark.parametrize("home", ["migrated"], indirect=True)
def test_a_migrated_session_is_indexed_once(home):
    assert list(matches(home, "PostgreSQL").values()) == [1, 1]
    assert all(each.path.endswith("session.v4.jsonl.zstd") for each in home.app.catalogue.all())
