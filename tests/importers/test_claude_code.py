import json

import pytest

from tests.importers.stores import claude_project, entries_of, left, notes_of, write

TOPIC = """---
name: No mocks
description: {}
metadata:
  type: feedback
  modified: 2026-01-02T12:00:00Z
---

Why.
"""


def run(sidecar, **arguments):
    return sidecar.call("import_store", source="claude-code", **arguments)


@pytest.mark.parametrize(
    "text",
    [
        TOPIC.format('"Tests: use a real database"'),
        TOPIC.format("Tests: use a real database"),
        "\ufeff" + TOPIC.format(">-\n  Tests: use a\n  real database").replace("\n", "\r\n"),
    ],
)
def test_a_topic_file_keeps_its_type_and_age(sidecar, text):
    claude_project(sidecar.workspace("shop"), {"no_mocks.md": text})
    run(sidecar)
    note = notes_of(sidecar)["no-mocks"]
    assert (note["description"], note["type"], note["scope"]) == (
        "Tests: use a real database",
        "feedback",
        "project",
    )
    assert note["updated"].startswith("2026-01-0")


def test_the_index_gives_descriptions_and_its_other_text_reaches_the_prompt(sidecar):
    shop = sidecar.workspace("shop")
    index = (
        "# Shop\n\n* [Stalls](stalls.md) - when jobs hang\n\n## Build\n- Use make.\n\nAsk before a release.\n"
    )
    claude_project(
        shop, {"MEMORY.md": index, "stalls.md": "# Notes\n\nLook at the queue.\n", "old/a.md": "A"}
    )
    result = run(sidecar)
    assert notes_of(sidecar)["stalls"]["description"] == "Stalls: when jobs hang"
    assert "## Shop\n\n### Build\n- Use make.\n\nAsk before a release." in sidecar.section("memory", shop)
    assert entries_of(sidecar, "MEMORY.md", shop) == ["Use make."]
    assert "Folders are not read" in left(result)


def test_a_transcript_tells_apart_projects_that_share_a_folder_name(sidecar):
    one, other = sidecar.workspace("项目"), sidecar.workspace("文档")
    folder = claude_project(one, {"a.md": "A fact."}).parent
    assert run(sidecar, dry_run=True)["unplaced"]
    write(folder, {"1.jsonl": f'{{"type":"summary"}}\n{json.dumps({"cwd": str(other)})}\n'})
    run(sidecar)
    assert "A fact." in sidecar.text("notes/a.md", other)
    assert not (one / ".dsh").exists()
