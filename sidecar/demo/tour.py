"""The demo's steps. What they show is the output of the real commands."""

import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sidecar.demo.home import SCRIPT, DemoHome
from sidecar.paths import Home


class Step(NamedTuple):
    title: str
    scripted: bool
    shown: list[tuple[str, str]]  # a command or a file, and what it says


def tour(scratch: DemoHome, run_command: Callable[[Home, tuple[str, ...]], str]) -> Iterator[Step]:
    def run(*arguments: str) -> tuple[str, str]:
        return f"$ dsh-sidecar {shlex.join(arguments)}", run_command(scratch.home, arguments)

    titles, typed = SCRIPT["steps"], SCRIPT["typed"]
    yield Step(titles["write"], False, [run("remember", typed["remember"], "--target", "user")])

    scratch.edit_by_hand()
    yield Step(titles["commit"], False, [run("log", "--origin", "edit", "-n", str(len(SCRIPT["by_hand"])))])

    scratch.learn()
    yield Step(titles["learn"], True, [run("log", "--origin", "review"), run("why", typed["wrong"])])

    key = scratch.call("prompt", workspace=str(scratch.folder / typed["workspace"]))["key"]
    section = scratch.home.sections / key / "memory.md"
    name, rendered = section.relative_to(scratch.home.root).as_posix(), section.read_text(encoding="utf-8")
    yield Step(titles["render"], False, [(name, rendered)])

    searches = [run("search", query, "--kind", "session", "-n", "1") for query in typed["search"]]
    yield Step(titles["search"], False, searches)

    here = "-w", typed["workspace"]
    yield Step(titles["recall"], False, [run("recent", *here), run("search", "--file", typed["file"], *here)])

    undone = run("revert", scratch.call("why", text=typed["wrong"])["commit"][:8])
    now = section.read_text(encoding="utf-8")
    yield Step(titles["undo"], False, [undone, (f"{name} now ends with", "\n".join(now.splitlines()[-4:]))])

    shared = run("share", typed["shared"], *here)
    team_file = scratch.folder / typed["workspace"] / "AGENTS.md"
    yield Step(titles["share"], False, [shared, (team_file.name, team_file.read_text(encoding="utf-8"))])

    yield Step(titles["propose"], True, [run("proposals")])
