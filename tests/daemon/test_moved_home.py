"""A home that is moved, copied or deleted while its daemon runs."""

import os
import shutil
import subprocess
import sys

import pytest

from sidecar.agents.dsh.plugin import install
from tests.sidecars import Daemon, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows moves no folder with open files")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="runs the plugin's client")
PLUGIN_CALL = """
const { callWhileAlive } = await import(process.argv[1])
await callWhileAlive('remember', { text: 'Saved afterwards' })
"""


def by_command(daemon):
    daemon.cli("remember", "Saved afterwards")


def by_plugin(daemon):
    client = (daemon.home.plugin / "sidecar.js").as_uri()
    command = ["node", "--input-type=module", "-e", PLUGIN_CALL, client]
    subprocess.run(command, env=os.environ | {"DSH_HOME": str(daemon.root)}, check=True, timeout=60)


@pytest.fixture
def daemon(daemon):
    install(daemon.home)
    daemon.start().call("remember", text="Saved before")
    daemon.call("refresh")
    return daemon


@pytest.mark.parametrize("remember", [by_command, pytest.param(by_plugin, marks=needs_node)])
def test_a_write_at_the_new_path_lands_there(daemon, tmp_path, remember):
    with Daemon(daemon.root.rename(tmp_path / "moved")) as moved:
        remember(moved)
        assert "Saved before" in moved.text("MEMORY.md") and "Saved afterwards" in moved.text("MEMORY.md")
        assert moved.problems() == []
    until(lambda: not daemon.processes())
    assert not daemon.root.exists()


@pytest.mark.parametrize("remember", [by_command, pytest.param(by_plugin, marks=needs_node)])
def test_a_copy_gets_its_own_daemon(daemon, tmp_path, remember):
    pid = daemon.call("ping")["pid"]
    with Daemon(shutil.copytree(daemon.root, tmp_path / "copy")) as copy:
        assert not copy.json("status")["running"]
        remember(copy)
        assert "Saved afterwards" in copy.text("MEMORY.md")
    assert "Saved afterwards" not in daemon.text("MEMORY.md") and daemon.call("ping")["pid"] == pid


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda root: root.rename(root.with_name("moved"))])
def test_the_daemon_ends_and_does_not_make_the_old_path_again(daemon, remove):
    daemon.configure({"daemon.rescan_seconds": 1})
    daemon.call("refresh")
    remove(daemon.root)
    until(lambda: not daemon.processes(), 10)
    assert not daemon.root.exists()


def test_a_new_home_at_the_old_path_is_left_alone(daemon, tmp_path):
    (old,) = daemon.processes()
    daemon.root.rename(tmp_path / "moved")
    Daemon(daemon.root).cli("remember", "Saved afterwards")
    until(lambda: old not in daemon.processes(), 10)
    assert daemon.json("status")["running"] and "Saved before" not in daemon.text("MEMORY.md")
