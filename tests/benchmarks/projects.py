"""`python -m tests.benchmarks.projects`: what it costs to find a new session's project, among 200."""

import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from sidecar.sessions.privacy import Caller
from tests.repositories import repository, worktree
from tests.sidecars import InProcess

PROJECTS, SESSIONS = 200, 1000


def timed(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def main():
    with tempfile.TemporaryDirectory() as scratch, InProcess(Path(scratch, "home")) as sidecar:
        resolver, folders, first = sidecar.start().app.resolver, [], []
        for number in range(PROJECTS):
            main = repository(Path(scratch, f"project-{number}"))
            first.append(timed(lambda: resolver.scope_of(Caller(id=f"first-{number}", cwd=str(main)))))  # noqa: B023
            folders.append(worktree(main, Path(scratch, f"tree-{number}")) if number % 2 else main)
        rng, ours, stock = random.Random(1), [], []
        for number in range(SESSIONS):
            caller = Caller(id=f"s{number}", cwd=str(rng.choice(folders)))
            ours.append(timed(lambda: resolver.scope_of(caller)))  # noqa: B023
            command = ["git", "-C", caller.cwd, "rev-parse", "--git-common-dir"]
            stock.append(timed(lambda: subprocess.run(command, capture_output=True, check=True)))  # noqa: B023
    for name, times in (
        ("known project", ours),
        ("git rev-parse", stock),
        ("a project's first session", first),
    ):
        print(
            f"{name}: p50 {statistics.median(times):.2f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.2f} ms"
        )


if __name__ == "__main__":
    main()
