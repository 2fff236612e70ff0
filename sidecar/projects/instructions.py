"""The instruction files that agents read from a project by themselves. What they say, memory need not repeat."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sidecar.memory.document import parse
from sidecar.memory.entries import remove
from sidecar.memory.layout import MAX_FILE
from sidecar.memory.text import identity

TEAM_FILE = "AGENTS.md"
_FILES = (TEAM_FILE, "AGENTS.local.md", "CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?<!\S)@(?:\./)?AGENTS\.md\b")


def instruction_lines(folder: Path | None, names: Sequence[str] = _FILES) -> dict[str, tuple[Path, str]]:
    """Each item and line, with its file, by `identity`. They are only compared with, and never reach a model."""
    found: dict[str, tuple[Path, str]] = {}
    for file in (folder / name for name in names if folder):
        with suppress(OSError):
            if file.is_file() and (status := file.stat()).st_size <= MAX_FILE:
                found |= _lines(file, status.st_mtime_ns, status.st_size)
    return found


def unread_warning(folder: Path) -> str:
    """Claude Code reads AGENTS.md only if there is no CLAUDE.md, or if that imports it or links to it."""
    own = folder / "CLAUDE.md"
    with suppress(OSError):
        if (
            own.is_file()
            and own.resolve() != (folder / TEAM_FILE).resolve()
            and not _IMPORT.search(own.read_text("utf-8-sig", "replace"))
        ):
            return (
                f"Claude Code reads CLAUDE.md in place of AGENTS.md. Add the line `@AGENTS.md` to {own}, "
                "or it will not see what is shared."
            )
    return ""


def without_shared(text: str, workspace: Path | None) -> str:
    """A memory file without the entries that the project's AGENTS.md has too."""
    if shared := instruction_lines(workspace, [TEAM_FILE]):
        for entry in reversed(parse(text).entries):
            if identity(entry.text) in shared:
                text = remove(text, entry)
    return text


@lru_cache(maxsize=64)
def _lines(file: Path, *_version: int) -> dict[str, tuple[Path, str]]:
    document = parse(file.read_text("utf-8", "replace"))
    return {identity(block.text): (file, block.text) for block in (*document.blocks, *document.items)}
