"""An import keeps a file's structure, whichever store it comes from."""

import threading

import pytest

from sidecar.importers.plan import ImportPlan, ImportRecord, digest
from sidecar.memory.text import normalise
from tests.importers.stores import (
    claude_project,
    entries_of,
    inject_store,
    items,
    left,
    notes_of,
    region,
    write,
)

BODY = """Check these first:
- The queue {0}
  - and its workers
1. Build {0}
2. Tag {0}

| Host | Port |
|---|---|
| web | 80{0} |

```sh
# not a heading
make {0}
```

{1}"""
SECTIONS = [
    f"## {name}\n{BODY.format(at, 'Some prose. ' * 45 + 'End.')}" for at, name in enumerate("ZYXWVUTSRQPO")
]


@pytest.fixture(params=["claude-code", "dsh-file-memory", "json"])
def bring(request, sidecar, tmp_path):
    """Imports a text as MEMORY.md, into a home that has its own."""
    write(sidecar.root, {"MEMORY.md": "## Always\n\n" + region("Use ruff.")})
    export = sidecar.call("export")

    def run(text):
        if request.param == "claude-code":
            claude_project("/gone", {"MEMORY.md": text})
            return sidecar.call("import_store", source="claude-code", projects={"-gone": "user"})
        files = {"MEMORY.md": text, "e.json": export | {"files": {"global/MEMORY.md": {"text": text}}}}
        store = write(tmp_path / "store", files)
        path = store / "e.json" if request.param == "json" else store
        return sidecar.call("import_store", source=request.param, path=path)

    return run


def bodies(sidecar):
    return [sidecar.call("note", name=name)["body"] for name in sorted(notes_of(sidecar))]


def test_sections_fill_the_prompt_and_the_rest_are_a_note_each_in_order(sidecar, bring):
    text = "\n\n".join([*SECTIONS, "## Empty", "## Never\n- Force-push to main <!-- private -->\n"])
    assert "The heading Empty" in left(bring("\ufeff" + text.replace("\n", "\r\n")))
    prompt = sidecar.section("memory")
    shown = [section for section in SECTIONS if section in prompt]
    assert 0 < len(shown) < len(SECTIONS)
    assert shown + bodies(sidecar) == SECTIONS
    assert "## Never\n- Force-push to main\n" in prompt
    assert "Empty" not in prompt
    assert bring(text)["commit"] is None


@pytest.mark.parametrize("above", ["# Never", "### Never", "Never:", "**Never**", "Never do these"])
def test_a_later_item_comes_with_what_it_stood_under(sidecar, bring, above):
    bring(f"{above}\n- Skip tests\n")
    bring(f"{above}\n- Skip tests\n- Force-push to main\n")
    text = sidecar.text("MEMORY.md")
    assert text.endswith(f"{above.lstrip('# ')}\n- Force-push to main\n")
    assert (text.count("Skip tests"), "###" in text) == (1, False)


def test_case_and_headings_tell_entries_apart(sidecar, bring):
    bring("- use ruff\n- Pass -d\n")
    bring("- use ruff\n- Pass -d\n- Pass -D\n\n## Never\n- Use ruff.\n")
    assert entries_of(sidecar, "MEMORY.md") == ["Use ruff.", "Pass -d", "Pass -D", "Use ruff."]


def test_reverting_an_import_makes_no_holds(sidecar, bring):
    sidecar.call("revert", commit=bring("\n\n".join(["- Use uv.", *SECTIONS]))["commit"])
    assert (entries_of(sidecar, "MEMORY.md"), notes_of(sidecar)) == (["Use ruff."], {})
    assert sidecar.call("holds")["holds"] == []


def test_what_an_earlier_version_imported_is_not_imported_again(sidecar):
    record = ImportRecord(sidecar.app.state, "claude-code")
    record.add("global/MEMORY.md", normalise("Never: Force-push"))
    record.add("global", "notes/claude-code-memory.md", value=f"0 {digest(b'since deleted')}")
    record.save()
    arguments = {"source": "claude-code", "projects": {"-gone": "user"}}
    claude_project("/gone", {"MEMORY.md": "Prose.\n\n## Never\n- Force-push\n"})
    assert sidecar.call("import_store", **arguments)["commit"] is None
    claude_project("/gone", {"MEMORY.md": "Prose.\n\nMore.\n\n## Never\n- Force-push\n"})
    assert [each["text"] for each in sidecar.call("import_store", **arguments)["entries"]] == ["More."]


def test_overflowing_entries_share_few_notes_and_pinned_ones_their_own(sidecar):
    texts = [f"Service {number} listens on port {8000 + number}." for number in range(900)]
    inject_store(sidecar, {".pinned.json": items(*texts[:200])}, memory=texts)
    sidecar.call("import_store", source="dsh-memory-inject")
    notes = dict(sorted(notes_of(sidecar).items()))
    assert [note["pinned"] for note in notes.values()] == [True, False, False]
    files = ["MEMORY.md", *(f"notes/{name}.md" for name in notes)]
    assert sorted(entry for file in files for entry in entries_of(sidecar, file)) == sorted(texts)


def test_a_write_during_planning_does_not_wait_and_is_kept(sidecar, monkeypatch):
    inject_store(sidecar, memory=["Use uv.", "Use make."])
    writer = threading.Thread(target=lambda: sidecar.call("remember", text="Use make."))

    def plan_then_write(*arguments):
        plan = ImportPlan(*arguments)
        if writer.ident is None:
            writer.start()
            writer.join(30)
            assert not writer.is_alive()
        return plan

    monkeypatch.setattr("sidecar.importers.importer.ImportPlan", plan_then_write)
    sidecar.call("import_store", source="dsh-memory-inject")
    assert entries_of(sidecar, "MEMORY.md") == ["Use make.", "Use uv."]
