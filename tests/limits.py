"""Running code under a cap on memory and on CPU time, which a busy machine does not use up."""

import subprocess
import sys
import textwrap

import pytest


def capped(code, *arguments, megabytes=600, seconds=20):
    """What `code` prints. The test fails if it passes either cap."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces these caps")
    caps = (
        "import resource, sys\n"
        f"resource.setrlimit(resource.RLIMIT_DATA, ({megabytes << 20},) * 2)\n"
        f"resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)\n"
    )
    command = [sys.executable, "-X", "utf8", "-c", caps + textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr or "over the cap on CPU time"
    return done.stdout.strip()
