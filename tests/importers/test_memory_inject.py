import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.importers.stores import entries_of, inject_store, items, left, notes_of, snapshot, write


def run(sidecar, **arguments):
    return sidecar.call("import_store", source="dsh-memory-inject", **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "Deploys need two steps:\nbuild, then tag.\n§\n见合同 §2。\n",
        "\ufeffDeploys need two steps:\r\nbuild, then tag.\r\n\r\n § \r\n\r\n见合同 §2。",
        "§\nDeploys need two steps:\nbuild, then tag.\n§\n§\n见合同 §2。\n§\n",
        "# One fact each\n\nDeploys need two steps:\nbuild, then tag.\n§\n见合同 §2。\n",
    ],
)
def test_entries_are_the_same_however_the_file_was_saved(sidecar, text):
    inject_store(sidecar, {"MEMORY.md": text})
    run(sidecar)
    assert entries_of(sidecar, "MEMORY.md") == ["Deploys need two steps:\nbuild, then tag.", "见合同 §2。"]


def test_pinned_entries_get_the_room_and_the_rest_become_notes(sidecar):
    long, pinned, also = "Likes " + "long " * 30 + "walks.", "Call me " + "Lin " * 30, "Is left-handed. " * 9
    pins = items(pinned, also, "Sits by the window.", file="USER.md")
    inject_store(sidecar, {".pinned.json": pins}, user=[long, pinned, also])
    sidecar.configure({"budgets.user": len(sidecar.text("USER.md")) + 140})
    result = run(sidecar)
    assert entries_of(sidecar, "USER.md") == [pinned.strip()]
    notes = {note["description"]: note["pinned"] for note in notes_of(sidecar).values()}
    assert notes == {long: False, also.strip(): True}
    assert "Sits by the window." in left(result)


def test_a_tombstone_is_held_until_it_is_lifted(sidecar):
    inject_store(sidecar, {".rejected.json": items("Drinks oolong at noon.")})
    run(sidecar)
    assert [hold["text"] for hold in sidecar.call("holds")["holds"]] == ["Drinks oolong at noon."]
    sidecar.call("lift", text="oolong")
    run(sidecar)
    assert sidecar.call("holds")["holds"] == []


def test_topic_pages_and_evicted_entries_become_linked_notes(sidecar):
    pages = {
        "wiki/发布.md": "怎样发布。\n相关：Roll back\n",
        "wiki/Roll back.md": "How to undo a release.\n",
        "wiki/归档.md": "# 归档\n\n- The old proxy was squid.\n",
        ".evicted.json": items("The old proxy was squid.", "Lunch is at one."),
    }
    inject_store(sidecar, pages)
    run(sidecar)
    assert sidecar.call("note", name="发布")["links"] == ["roll-back"]
    assert notes_of(sidecar)["roll-back"]["description"] == "How to undo a release."
    assert entries_of(sidecar, "notes/归档.md") == ["The old proxy was squid.", "Lunch is at one."]


def test_summaries_still_in_the_wal_arrive_and_the_store_is_untouched(sidecar, tmp_path):
    store = inject_store(sidecar, user=["Prefers tabs."])
    with closing(sqlite3.connect(tmp_path / "index.db")) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE sessions (id, msg_count);"
            "CREATE TABLE session_summaries (session_id, summary);"
            "INSERT INTO sessions VALUES ('kept', 2), ('gone', 2), ('ours', 0);"
            "INSERT INTO session_summaries VALUES ('kept', 'Chose the zeppelin font.'), ('ours', 'Theirs.');"
        )
        for name in ("index.db", "index.db-wal"):
            shutil.copy(tmp_path / name, store)
    sidecar.session("kept").turn("Which font should we use?", "That one.")
    sidecar.app.catalogue.set_summary("ours", "Ours.")
    before = snapshot(store)
    result = run(sidecar)
    assert snapshot(store) == before
    assert sidecar.app.catalogue.summaries() == {"kept": "Chose the zeppelin font.", "ours": "Ours."}
    assert "1 indexed session(s), such as gone" in left(result)
    sidecar.call("refresh")
    assert [hit["session_id"] for hit in sidecar.call("search", query="zeppelin")["hits"]] == ["kept"]


def test_a_damaged_file_is_listed_and_the_rest_arrives(sidecar):
    damaged = {".pinned.json": "{", "index.db": "no database " * 99, "MEMORY.md": "端口".encode("gbk")}
    inject_store(sidecar, damaged, user=["Prefers tabs."])
    result = run(sidecar)
    assert entries_of(sidecar, "USER.md") == ["Prefers tabs."]
    assert {Path(each["what"]).name for each in result["left"]} == set(damaged)


def test_the_panel_overrides_the_profile_and_a_limit_only_raises_a_budget(sidecar):
    config = {"memoryDir": str(sidecar.root / "elsewhere"), "autoCapture": True, "onlyPresets": ["code"]}
    row = {"id": "memory-inject", "name": "dsh-memory-inject", "config": config}
    write(sidecar.root, {"cordis.patch.yml": [{"insert": [row]}]})
    panel = {"autoCapture": False, "limits": {"USER.md": 2500, "MEMORY.md": 300}}
    panel |= {"dreamModelProvider": "headless", "dreamModelName": "large"}
    write(sidecar.root / "elsewhere", {"USER.md": "Prefers tabs.\n", ".settings.json": panel})
    result = run(sidecar)
    assert result["settings"] == {
        "consolidation.enabled": False,
        "scope.only_presets": ["code"],
        "consolidation.nightly_model": "large",
        "budgets.user": 2500,
    }
    assert "The limit of 300 on MEMORY.md" in left(result)


def test_an_export_of_its_panel_is_recognised(sidecar, tmp_path):
    export = {"version": 1, "memoryDir": "/x", "files": [{"name": "USER.md", "entries": ["Prefers tabs."]}]}
    sidecar.call("import_store", path=write(tmp_path, {"panel.json": export}) / "panel.json")
    assert entries_of(sidecar, "USER.md") == ["Prefers tabs."]
