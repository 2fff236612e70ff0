import pytest

from sidecar.importers.auto_memory import folder_name
from tests.importers.stores import auto_scope, left, memory, notes_of, write


def run(sidecar, **arguments):
    return sidecar.call("import_store", source="dsh-auto-memory", **arguments)


@pytest.mark.parametrize(
    ("directory", "name"),
    [("D:\\项目\\x", "--D-~9879~76EE-x--"), ("/", "--root--"), ("/a b/😀", "--a~0020b-~D83D~DE00--")],
)
def test_folder_names_are_the_plugins(directory, name):
    assert folder_name(directory) == name


def test_states_and_read_counts_arrive_in_their_scopes(sidecar):
    shop = sidecar.workspace("shop")
    role = memory("role", "Is a tester", pinned="true", reads=4, lastRead=1_700_000_000_000, owner="ops")
    auto_scope(sidecar, None, {"role.md": role, "MEMORY.md": "- [role](role.md) — Is a tester\n"})
    hidden = {
        "muted": {"disabled": "true"},
        "superseded": {"status": "superseded"},
        "disputed": {"status": "disputed"},
        "expired": {"validUntil": 1_600_000_000_000},
        "stale": {"updated": 1_600_000_000_000},
    }
    auto_scope(sidecar, shop, {f"{name}.md": memory(name, name, **fields) for name, fields in hidden.items()})
    write(sidecar.root / "memory", {"settings.json": {"staleAfterDays": "30"}})
    run(sidecar)
    notes = notes_of(sidecar)
    assert {name: note["hidden"] for name, note in notes.items()} == {"role": ""} | {
        name: name for name in hidden
    }
    assert (notes["role"]["scope"], notes["role"]["pinned"], notes["role"]["reads"]) == ("user", True, 4)
    assert sidecar.text("notes/role.md") == memory("role", "Is a tester", pinned="true", owner="ops")
    assert sidecar.text("notes/muted.md", shop) == memory("muted", "muted", disabled="true")


def test_files_that_the_plugin_skips_arrive_too(sidecar):
    files = {"Loose end.md": "Ask about the quota.\n", "odd.md": memory("odd", "An odd one", type="todo")}
    auto_scope(sidecar, None, files | {"con.md": memory("con", "Pros and cons"), "bad.md": "---\n[\n---\n"})
    result = run(sidecar)
    assert {name: note["problem"] for name, note in notes_of(sidecar).items()} == {
        "loose-end": "",
        "odd": "",
        "note-con": "",
    }
    assert "bad.md | Its front matter is not valid YAML" in left(result)


def test_a_folder_name_that_fits_two_workspaces_goes_to_neither(sidecar):
    one, _ = sidecar.workspace("a/api"), sidecar.workspace("a-api")
    auto_scope(sidecar, one, {"port.md": memory("port", "The port")})
    result = run(sidecar)
    assert [each["project"] for each in result["unplaced"]] == [folder_name(str(one))]
    assert notes_of(sidecar) == {}


def test_a_merge_waits_as_a_proposal(sidecar):
    auto_scope(sidecar, None, {f"{name}.md": memory(name, name, f"Body {name}.") for name in "ab"})
    proposals = [
        {"id": "1", "kind": "merge", "targets": ["b", "a"], "summary": "The same", "reason": "They overlap."},
        {"id": "2", "kind": "promote", "targets": ["lost"]},
    ]
    write(sidecar.root / "memory", {"proposals.json": {"proposals": proposals}})
    result = run(sidecar)
    assert "The proposal to promote lost" in left(result)
    assert notes_of(sidecar)["a"]["hidden"] == ""
    sidecar.call("approve", id=result["proposals"][0]["id"])
    assert notes_of(sidecar)["a"]["hidden"] == "superseded"
    assert sidecar.call("note", name="b")["body"] == "Body b.\n\n## a\n\nBody a."
    assert run(sidecar)["proposals"] == []


def test_a_credential_is_redacted_and_the_note_stays_readable(sidecar):
    key = "sk-" + "Ab1" * 8
    auto_scope(sidecar, None, {"key.md": memory("key", f"{key} is for staging", f"Use {key}.")})
    run(sidecar)
    assert key not in sidecar.text("notes/key.md")
    assert notes_of(sidecar)["key"]["description"] == "[REDACTED:api-key] is for staging"
