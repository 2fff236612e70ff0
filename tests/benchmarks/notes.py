"""Writes, restarts and the index with 10,000 notes: `python -m tests.benchmarks.notes`."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from sidecar.memory import layout
from tests.benchmarks.large_home import sentence
from tests.sidecars import Daemon, InProcess

PROBES = 10
TYPES = ("user", "feedback", "project", "reference")


def build(root, count, workspaces):
    """The notes are spread evenly over the user's scope and the workspaces.

    The pinned probes are the oldest, of the lowest type and last by name: only the pin can save them.
    """
    rng = random.Random(1)
    with InProcess(root) as sidecar:
        folders = [sidecar.workspace(f"project-{each}", f"session-{each}") for each in range(workspaces)]
        live = sidecar.start().app.history.live
        scopes = live.scopes()
        for number in range(count):
            is_probe = number < PROBES
            keys = "pinned: true\nupdated: 2020-01-01" if is_probe else f"type: {rng.choice(TYPES)}"
            scope, name = (layout.GLOBAL, "zz-probe") if is_probe else (scopes[number % len(scopes)], "note")
            text = f"---\ndescription: {sentence(rng)}\n{keys}\n---\n\n{sentence(rng, 40)}\n"
            file = live.locate(layout.note_path(scope, f"{name}-{number}"))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        sidecar.call("refresh")
        sidecar.call("upkeep")
    return Daemon(root), folders[0] if folders else None


def timed(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def report(name, times):
    p95 = statistics.quantiles(times, n=20)[-1]
    print(f"{name}: median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms")
    return p95


def measure(daemon, workspace, writes):
    rng = random.Random(2)
    print(f"Restart, until it answers: {timed(daemon.start) / 1000:.1f} s")
    daemon.call("refresh")
    budget = daemon.call("prompt")["budgets"][-1]["budget"]
    daemon.configure({"budgets.notes_bytes": budget // 2})
    index = daemon.section("notes", workspace)
    print(
        f"Pinned probes at half the budget: {index.count('zz-probe')} of {PROBES}, in {len(index.encode()):,} bytes"
    )

    def write(number):
        """Every other one updates a note."""
        fields = {"name": f"new-{number // 2}", "description": sentence(rng), "body": sentence(rng, 40)}
        daemon.tool("session-0", "memory_write", scope="project" if workspace else "user", **fields)

    def stock_git(number):
        (daemon.home.repo / "global" / "notes" / f"git-{number}.md").write_text(
            sentence(rng, 40), encoding="utf-8"
        )
        daemon.git("add", f"global/notes/git-{number}.md")
        daemon.git("commit", "-m", "Add a note")

    process = daemon.processes()[-1]
    cpu = sum(process.cpu_times()[:2])
    ours = report("memory_write over the API", [timed(lambda n=n: write(n)) for n in range(writes)])
    print(
        f"  daemon CPU with background work: {(sum(process.cpu_times()[:2]) - cpu) * 1000 / writes:.0f} ms each"
    )
    daemon.stop()
    theirs = report("git add and git commit", [timed(lambda n=n: stock_git(n)) for n in range(writes)])
    print(f"git's p95 over ours: {theirs / ours:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--workspaces", type=int, default=0, help="With 0, all notes are in one folder.")
    parser.add_argument("--writes", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon, workspace = build(Path(folder, "home"), options.notes, options.workspaces)
        with daemon:
            measure(daemon, workspace, options.writes)


if __name__ == "__main__":
    main()
