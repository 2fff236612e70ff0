import os
import shutil
import subprocess
import sys

import pytest

from sidecar.agents.dsh.plugin import install
from sidecar.client import Client

UNINSTALL_WHILE_LOADED = """
const { ensureRunning } = await import(process.argv[1])
const { execFileSync } = await import('node:child_process')
execFileSync(process.argv[2], ['-P', '-m', 'sidecar', 'uninstall'])
console.log(await ensureRunning())
"""


def test_after_uninstall_a_command_leaves_no_daemon_until_up(daemon, tmp_path):
    daemon.configure({"harness.command": str(tmp_path / "none")})
    daemon.cli("remember", "Uses zsh")
    daemon.cli("uninstall")
    assert "Uses zsh" in daemon.cli("log").stdout
    assert not Client(daemon.home).is_locked()
    assert daemon.cli("forget", "No such entry", check=False).returncode == 1
    assert not Client(daemon.home).is_locked()

    daemon.start().cli("log")  # one that the command did not start stays
    assert Client(daemon.home).is_locked()
    for command in ("up", "stop", "log"):
        daemon.cli(command)
    assert Client(daemon.home).is_locked()


@pytest.mark.skipif(not shutil.which("node"), reason="runs the plugin's client")
def test_a_plugin_that_is_still_loaded_does_not_start_the_daemon_again(daemon):
    install(daemon.home)
    daemon.call("refresh")
    client = (daemon.home.plugin / "sidecar.js").as_uri()
    command = ["node", "--input-type=module", "-e", UNINSTALL_WHILE_LOADED, client, sys.executable]
    said = subprocess.check_output(command, env=os.environ | {"DSH_HOME": str(daemon.root)}, text=True)
    assert said.strip() == "false" and not daemon.processes()
