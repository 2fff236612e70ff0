import os
import plistlib
import sys
from xml.etree import ElementTree

import pytest

from sidecar.daemon.service import service_for
from sidecar.errors import Unavailable
from sidecar.paths import Home
from sidecar.processes import daemon_command

posix = pytest.mark.skipif(sys.platform == "win32", reason="its stand-in for systemctl is a shell script")


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "家 & 100% $HOME")


def test_a_launchd_agent_keeps_its_arguments_whole(home):
    agent = plistlib.loads(service_for(home, "darwin").definition.encode())
    assert agent["ProgramArguments"] == daemon_command(home)


def test_a_windows_task_keeps_its_arguments_whole_and_never_times_out(home):
    service = service_for(home, "win32")
    task = ElementTree.fromstring(service.definition.encode(service.encoding))
    assert f'--home "{home.root}" run' in task.findtext(".//{*}Arguments")
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"


def test_a_systemd_unit_expands_nothing_and_holds_no_key(home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up")
    unit = service_for(home, "linux").definition
    assert '家 & 100%% $$HOME" "run"' in unit and "made-up" not in unit


def test_each_home_has_its_own_service(home, tmp_path):
    assert service_for(home).name != service_for(Home(tmp_path)).name


@posix
@pytest.mark.parametrize("code", [0, 1])
def test_install_and_uninstall_leave_nothing_behind(home, tmp_path, monkeypatch, code):
    calls, systemctl = tmp_path / "calls", tmp_path / "systemctl"
    systemctl.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\necho "No bus" >&2\nexit {code}\n')
    systemctl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    service = service_for(home, "linux")
    if code:
        with pytest.raises(Unavailable, match="No bus"):
            service.install()
    else:
        service.install()
        assert f"--user enable --now {service.file.name}" in calls.read_text()
        assert service.uninstall()
    assert not service.file.exists() and not service.uninstall()
