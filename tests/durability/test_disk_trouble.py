import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from sidecar.processes import daemon_command
from tests.sidecars import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and capabilities")


@contextmanager
def full_disk(daemon):
    """Every write of the daemon fails, as it does with no space left."""
    (process,) = daemon.processes()
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, limits)


@contextmanager
def read_only(*folders):
    for folder in folders:
        folder.chmod(0o555)
    try:
        yield
    finally:
        for folder in folders:
            folder.chmod(0o755)


@pytest.fixture
def bound_daemon(daemon):
    """One that file modes bind, even under root."""

    def drop_override():
        ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE

    process = subprocess.Popen(
        daemon_command(daemon.home), preexec_fn=drop_override if not os.geteuid() else None
    )
    until(daemon.home.endpoint.exists)
    yield daemon
    daemon.stop()
    process.wait()


def settled(daemon, *texts):
    until(lambda: all(text in daemon.section("memory") for text in texts) and not daemon.problems())
    assert daemon.text("MEMORY.md") == daemon.git("show", "main:global/MEMORY.md").stdout
    assert all(daemon.text("MEMORY.md").count(text) == 1 for text in texts)
    assert daemon.git("fsck", "--strict").returncode == 0
    assert not daemon.home.set_aside.exists()


def edit(daemon, text):
    with (daemon.root / "MEMORY.md").open("a") as file:
        file.write(f"- {text}\n")


def test_a_full_disk_gives_a_clear_error_and_passes_by_itself(daemon):
    daemon.cli("remember", "Saved before")
    with full_disk(daemon):
        refused = daemon.cli("remember", "Refused", check=False)
        assert refused.returncode == 1 and "full disk" in refused.stderr
        edit(daemon, "Typed meanwhile")
        until(lambda: any("full disk" in problem for problem in daemon.problems()))
    settled(daemon, "Saved before", "Typed meanwhile")
    assert "Refused" not in daemon.text("MEMORY.md")


def test_a_read_only_home_gets_its_write_later(bound_daemon):
    daemon = bound_daemon
    with read_only(daemon.root):
        refused = daemon.cli("remember", "Waits in the history", check=False)
        assert (
            refused.returncode == 1
            and "Saved in the history" in refused.stderr
            and "MEMORY.md" in refused.stderr
        )
        edit(daemon, "Typed meanwhile")
        until(lambda: "Typed meanwhile" in daemon.section("memory"))
    settled(daemon, "Waits in the history", "Typed meanwhile")


def test_a_read_only_repository_takes_the_edit_later(bound_daemon):
    daemon = bound_daemon
    with read_only(*(path for path in daemon.home.repo.rglob("*") if path.is_dir())):
        assert "read-only" in daemon.cli("remember", "Refused", check=False).stderr
        edit(daemon, "Typed meanwhile")
        until(lambda: any("read-only" in problem for problem in daemon.problems()))
    settled(daemon, "Typed meanwhile")
