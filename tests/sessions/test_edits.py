import time

import pytest

from sidecar.paths import memory_folder
from tests.edits import log, save

BEFORE = "# Shop\n\n- Port is 80\n- Use pnpm\n"
PATH = ".dsh/memory/MEMORY.md"


def edit(old, new, path=PATH):
    return "edit", {"file_path": path, "old_string": old, "new_string": new}


def origin_of(sidecar, call, *saves, age=0, then=()):
    """The origin and session of the last of `saves`, which follow a logged `call`."""
    file = memory_folder(sidecar.workspace("shop")) / "MEMORY.md"
    save(file, BEFORE)
    sidecar.call("refresh")
    sidecar.session("s1", "shop").turn("Go on", tools=[call, *then], time=int((time.time() - age) * 1000))
    sidecar.call("refresh")
    for text in saves:
        save(file, text)
        sidecar.call("refresh")
    return log(sidecar)[0]["origin"], log(sidecar)[0]["session_id"]


@pytest.mark.parametrize(
    ("call", "after"),
    [
        (
            ("write", {"file_path": r"D:\shop\.dsh\memory\MEMORY.md", "content": "- 周二发布\n"}),
            "- 周二发布\r\n",
        ),
        (edit("80", "8443"), BEFORE.replace("80", "8443")),
        (edit("- Use pnpm\n", ""), BEFORE.replace("- Use pnpm\n", "")),
        (edit(" is 80", ""), BEFORE.replace(" is 80", "")),
        (edit("pnpm", "pnpm\n- Use tabs"), BEFORE + "- Use tabs\n"),
        (("bash", {"command": f"echo '- Use tabs' >> {PATH}"}), BEFORE + "- Use tabs\n"),
    ],
    ids=["write", "word", "line removed", "words removed", "line added", "shell"],
)
def test_an_edit_that_a_logged_call_explains_is_the_agents(sidecar, call, after):
    assert origin_of(sidecar, call, after) == ("agent", "s1")


@pytest.mark.parametrize(
    ("call", "after"),
    [
        (("read", {"file_path": PATH}), BEFORE + "- memory\n"),
        (("bash", {"command": f"grep 'Use pnpm' {PATH}"}), BEFORE.replace("- Use pnpm\n", "")),
        (edit("80", "8443", ".dsh/memory/notes/ports.md"), BEFORE.replace("80", "8443")),
        (edit("80", "8443"), BEFORE.replace("80", "8443") + "- Typed as well\n"),
        (edit("80", "8443"), BEFORE.replace("- Port is 80\n", "")),
    ],
    ids=["only read", "only searched", "another file", "more than the call", "other than the call"],
)
def test_any_other_edit_is_a_persons(sidecar, call, after):
    assert origin_of(sidecar, call, after) == ("edit", None)


def test_calls_in_quick_succession_explain_one_edit_together(sidecar):
    after = BEFORE.replace("80", "81").replace("pnpm", "npm")
    assert origin_of(sidecar, edit("80", "81"), after, then=[edit("pnpm", "npm")]) == ("agent", "s1")


def test_an_old_call_explains_nothing(sidecar):
    assert origin_of(sidecar, edit("80", "81"), BEFORE.replace("80", "81"), age=3600) == ("edit", None)


def test_one_call_explains_one_edit(sidecar):
    after = BEFORE.replace("80", "81")
    assert origin_of(sidecar, edit("80", "81"), after, BEFORE, after) == ("edit", None)
