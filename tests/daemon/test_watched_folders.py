"""The watcher on links, on notes folders, and where it has to poll."""

import sys

import pytest

from sidecar.daemon import watcher as module
from sidecar.paths import memory_folder
from tests.edits import add_line, log, remember
from tests.sidecars import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")


@pytest.fixture(params=["native", "polled as on Windows"])
def watch(request, sidecar, monkeypatch):
    """Starts a watcher, and returns once it has no work left from its start."""
    monkeypatch.setattr(module, "_WATCH_BLOCKS_RENAMES", request.param != "native")
    monkeypatch.setattr(module, "TICK_SECONDS", 0.1)
    ticks = []
    watcher = module.Watcher(sidecar.app, lambda: ticks.append(1), lambda: False)

    def settle():
        count = len(ticks)
        until(lambda: len(ticks) > count + 2)

    def start():
        sidecar.call("refresh")
        watcher.start()
        settle()
        return watcher

    start.settle = settle
    yield start
    watcher.close()


def saved(sidecar, path, text):
    until(lambda: text.encode() in (sidecar.app.history.repository.read(path) or b""), 10)


@pytest.mark.parametrize("linked_later", [False, True])
@pytest.mark.parametrize(
    ("link", "file"), [("MEMORY.md", "MEMORY.md"), ("notes", "notes/a.md"), ("notes/a.md", "notes/a.md")]
)
def test_an_edit_at_a_links_target_is_seen_also_after_its_folder_was_away(
    sidecar, watch, tmp_path, link, file, linked_later
):
    dotfiles = tmp_path / "dotfiles"
    target = dotfiles / "dsh" / file
    target.parent.mkdir(parents=True)
    target.write_text("- First\n")
    if linked_later:
        watch()
    (sidecar.root / link).parent.mkdir(exist_ok=True)
    (sidecar.root / link).unlink(missing_ok=True)
    (sidecar.root / link).symlink_to(dotfiles / "dsh" / link)
    if not linked_later:
        watch()
    saved(sidecar, f"global/{file}", "First")
    watch.settle()

    target.write_text("- Second\n")
    saved(sidecar, f"global/{file}", "Second")
    (temp := target.with_suffix(".tmp")).write_text("- Third\n")
    temp.replace(target)
    saved(sidecar, f"global/{file}", "Third")

    away = dotfiles.rename(tmp_path / "away")
    watch.settle()
    (away / "dsh" / file).write_text("- Fourth\n")
    away.rename(dotfiles)
    saved(sidecar, f"global/{file}", "Fourth")
    watch.settle()
    target.write_text("- Fifth\n")
    saved(sidecar, f"global/{file}", "Fifth")


@pytest.mark.parametrize("in_project", [False, True])
def test_any_file_that_comes_or_goes_under_notes_has_the_scope_surveyed(
    sidecar, watch, monkeypatch, in_project
):
    shop, history, surveyed = sidecar.workspace("shop"), sidecar.app.history, []
    remember(sidecar, "First", shop)
    scope = sidecar.app.resolver.scope_at(str(shop)) if in_project else "global"
    (folder := history.live.folder(scope) / "notes" / "ops").mkdir(parents=True)
    watch()
    monkeypatch.setattr(history, "reconcile", surveyed.extend)
    for change in ((folder / "plan.txt").touch, (folder / "plan.txt").unlink):
        change()
        until(lambda: scope in surveyed, 10)
        watch.settle()
        surveyed.clear()
    (folder / ".a.md.sidecar-tmp").touch()
    watch.settle()
    assert surveyed == []


def test_a_project_is_followed_and_on_windows_has_no_native_watch(sidecar, watch):
    shop = sidecar.workspace("shop")
    remember(sidecar, "First", shop)
    watched = [emitter.watch.path for emitter in watch()._observer.emitters]
    assert (str(memory_folder(shop)) in watched) != module._WATCH_BLOCKS_RENAMES
    add_line(memory_folder(shop) / "MEMORY.md", "Typed")
    until(lambda: any("Typed" in each["added"] for each in log(sidecar, shop)), 10)
