"""The demo's steps. What they show is the output of the real commands."""

import io
import shlex
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import NamedTuple

from sidecar.cli import commands
from sidecar.cli.output import OPTIONS
from sidecar.cli.showcase.stage import SCRIPT, Stage


class Step(NamedTuple):
    title: str
    scripted: bool
    shown: list[tuple[str, str]]  # a command or a file, and what it says


class _Screen(io.StringIO):
    """Makes the commands align and colour their output, as they do on a terminal."""

    def isatty(self) -> bool:
        return True


def tour(stage: Stage) -> Iterator[Step]:
    titles, typed = SCRIPT["steps"], SCRIPT["typed"]
    yield Step(titles["write"], False, [_run(stage, "remember", typed["remember"], "--target", "user")])

    stage.edit_by_hand()
    yield Step(
        titles["commit"], False, [_run(stage, "log", "--origin", "edit", "-n", str(len(SCRIPT["by_hand"])))]
    )

    stage.learn()
    yield Step(
        titles["learn"], True, [_run(stage, "log", "--origin", "review"), _run(stage, "why", typed["wrong"])]
    )

    key = stage.call("prompt", workspace=str(stage.folder / typed["workspace"]))["key"]
    section = stage.home.sections / key / "memory.md"
    name, rendered = section.relative_to(stage.home.root).as_posix(), section.read_text(encoding="utf-8")
    yield Step(titles["render"], False, [(name, rendered)])

    searches = [_run(stage, "search", query, "--kind", "session", "-n", "1") for query in typed["search"]]
    yield Step(titles["search"], False, searches)

    undone = _run(stage, "revert", stage.call("why", text=typed["wrong"])["commit"][:8])
    now = section.read_text(encoding="utf-8")
    yield Step(titles["undo"], False, [undone, (f"{name} now ends with", "\n".join(now.splitlines()[-4:]))])

    yield Step(titles["propose"], True, [_run(stage, "proposals")])


def _run(stage: Stage, *arguments: str) -> tuple[str, str]:
    screen, options = _Screen(), OPTIONS.copy()
    OPTIONS.update(home=stage.home.root, json=False)
    try:
        with redirect_stdout(screen):
            commands().main(arguments, "dsh-sidecar", standalone_mode=False)
    finally:
        OPTIONS.clear()
        OPTIONS.update(options)
    return f"$ dsh-sidecar {shlex.join(arguments)}", screen.getvalue()
