"""Small files can still be written, and state.db cannot grow."""

import sys

import psutil
import pytest

from tests.durability.test_disk_trouble import settled

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")


@pytest.mark.parametrize("room", [0, 4096, 8192, 16384, 32768, 49152, 65536])
def test_the_message_says_whether_the_entry_was_saved(daemon, room):
    daemon.cli("remember", "Saved before")
    (process,) = daemon.processes()
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    size = daemon.home.state.with_name("state.db-wal").stat().st_size
    process.rlimit(psutil.RLIMIT_FSIZE, (size + room, limits[1]))
    done = daemon.cli("remember", "Releases go out on Tuesdays", check=False)
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert "Saved in" in done.stdout + done.stderr and "Cannot save" not in done.stderr
    settled(daemon, "Saved before", "Releases go out on Tuesdays")
    assert "Tuesdays" in daemon.cli("log").stdout


@pytest.mark.parametrize("room", [0, 100, 16384])
def test_a_failed_start_names_the_disk(daemon, room):
    import resource  # Windows has none

    done = daemon.cli(
        "log", check=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert done.returncode == 1 and "full disk" in done.stderr and "Traceback" not in done.stderr
