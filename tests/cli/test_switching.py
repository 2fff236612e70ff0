from sidecar.agents.dsh.other_plugins import other_plugins
from tests.agents.dsh.test_repair import legacy_log
from tests.importers.stores import entries_of, inject_store, snapshot, write


def test_listing_previewing_importing_and_exporting(daemon):
    inject_store(daemon, user=["喜欢 tabs."], files={".pinned.json": {"items": [{"text": "\x9b2J Gone"}]}})
    write(
        daemon.root, {"profiles/web/package.json": {"dsh": {"profile": {"bundles": ["dsh-memory-inject"]}}}}
    )
    assert "dsh-memory-inject\tnot imported" in daemon.cli("import").stdout
    preview = daemon.cli("import", "dsh-memory-inject", "--dry-run")
    assert "+ 喜欢 tabs." in preview.stdout
    assert "\x9b" not in preview.stdout
    assert "--disable" in preview.stderr
    assert entries_of(daemon, "USER.md") == []
    assert daemon.json("import", "dsh-memory-inject", "--from", "home/memories", "--disable")["commit"]
    assert other_plugins(daemon.home) == []

    daemon.cli("export", "all.json")
    assert "Nothing new to import." in daemon.cli("import", "all.json").stdout
    assert "- 喜欢 tabs." in daemon.cli("export", "--format", "agents").stdout
    write(daemon.root.parent, {"AGENTS.md": "Mine."})
    assert "--force" in daemon.cli("export", "AGENTS.md", check=False).stderr
    assert (daemon.root.parent / "AGENTS.md").read_text() == "Mine."


def test_repair_logs_only_lists_until_told_and_goes_on_past_a_damaged_log(daemon):
    log = legacy_log(daemon.root)
    daemon.session("clean").turn("Hello", "Hi")
    before = snapshot(daemon.root / "sessions")
    assert "1 of 2 log(s) need mending" in daemon.cli("repair-logs").stdout
    assert snapshot(daemon.root / "sessions") == before
    daemon.session("damaged").append(b"not a frame")
    done = daemon.cli("repair-logs", "--apply", check=False)
    assert (done.returncode, "damaged" in done.stderr) == (1, True)
    assert [file for file, state in before.items() if snapshot(file.parent)[file] != state] == [log.path]
    assert not daemon.processes()
