"""A kill is not a power cut: only the order of the fsyncs shows what one would leave."""

import re
import shutil
import subprocess
import sys

import pytest

_SCRIPT = """
import os, sys
from tests.sidecars import InProcess
with InProcess(sys.argv[1]) as sidecar:
    sidecar.start().call("refresh")
    os.access("/begin", os.F_OK)
    sidecar.call("remember", text="Staging listens on 8443")
    os.access("/acknowledged", os.F_OK)
"""


def can_trace():
    return shutil.which("strace") and not subprocess.run(["strace", "true"], capture_output=True).returncode


def test_everything_is_on_disk_before_the_ref_moves_and_the_ref_before_any_view(tmp_path, request):
    if not can_trace():
        pytest.skip("needs strace")
    trace, home = tmp_path / "trace", tmp_path / "home"
    calls = "trace=fsync,fdatasync,rename,renameat,renameat2,link,linkat,access,faccessat,faccessat2"
    subprocess.run(
        ["strace", "-f", "-y", "-e", calls, "-o", trace, sys.executable, "-c", _SCRIPT, home],
        cwd=request.config.rootpath,
        check=True,
    )
    events, unfinished = [], {}  # ("sync", path) or ("move", source, target), in the order of their ends
    for row in trace.read_text().partition("/begin")[2].partition("/acknowledged")[0].splitlines():
        thread, _, line = row.partition(" ")
        line = unfinished.pop(thread, "") + line.strip()
        if line.endswith("<unfinished ...>"):
            unfinished[thread] = line
        elif line.endswith("= 0") and (synced := re.match(r"f(?:data)?sync\(\d+<(.*?)>", line)):
            events.append(("sync", synced[1]))
        elif line.endswith("= 0") and line.startswith(("rename", "link")):
            events.append(("move", *re.findall(r'"([^"]*)"', line)))

    def arrival(end):
        """When a file got its name, and when that name was safe. Its bytes must have been safe before."""
        at, (_, source, target) = next(
            (at, e) for at, e in enumerate(events) if e[0] == "move" and e[2].endswith(end)
        )
        assert ("sync", source) in events[:at]
        return at, events.index(("sync", target.rpartition("/")[0]), at)

    objects = [arrival(event[2]) for event in events if event[0] == "move" and "/objects/" in event[2]]
    ref, live = arrival("refs/sidecar/head"), arrival("home/MEMORY.md")
    intent, work_tree, main = (
        arrival("sidecar-intent"),
        arrival("repo/global/MEMORY.md"),
        arrival("refs/heads/main"),
    )
    assert len(objects) == 4  # a blob, two trees and a commit
    assert max(safe for _, safe in objects) < ref[0] and ref[1] < live[0]
    assert ref[1] < intent[0] < work_tree[0]
    assert max(intent[1], work_tree[1], arrival(".git/index")[1]) < main[0]
    assert main[1] < next(at for at, event in enumerate(events) if event[-1].endswith("sidecar-published"))
