"""Flags project entries that cite a file which has gone. No model is involved."""

import os
import re
from pathlib import Path

from sidecar.history.writer import History
from sidecar.memory.document import parse
from sidecar.memory.layout import GLOBAL, list_path
from sidecar.memory.text import one_line
from sidecar.problems import Problems
from sidecar.state import State

_FILE = re.compile(
    r"(?<![\w/\\:.~@$-])(?:\./)?((?:[\w.-]++[/\\])*+[\w-][\w.-]*\.[A-Za-z]\w{0,7})(?![\w/\\-])", re.ASCII
)


def check_citations(scope: str, history: History, state: State, problems: Problems) -> list[str]:
    """A file counts as gone if it was there at an earlier check, or if the top folder of its path still is."""
    workspace = history.projects.workspaces.get(scope)
    if scope == GLOBAL or not workspace or not workspace.is_dir():
        return []
    seen, present, flagged = set(state.mark(f"cited:{scope}", [])), set(), []
    for block in parse(history.journal.good_text(list_path(scope))).entries:
        for cited in _FILE.findall(block.text):
            parts = cited.replace("\\", "/").split("/")
            if ".." in parts:
                continue
            if _exists(workspace, *parts):
                present.add(cited)
            elif cited in seen or (len(parts) > 1 and _exists(workspace, parts[0])):
                present.add(cited)
                flagged.append(f'"{one_line(block.text, 80)}" cites {cited}')
    if present != seen:
        state.set_mark(f"cited:{scope}", sorted(present))
    if flagged:
        message = f"The memory of {workspace} cites files that are gone: {'; '.join(flagged)}."
        problems.report("citation", scope, f"{message} Correct or remove those entries.")
    else:
        problems.clear("citation", scope)
    return flagged


def _exists(workspace: Path, *parts: str) -> bool:
    return os.path.lexists(workspace.joinpath(*parts))
