"""The instruction files that agents read from a project by themselves. What they say, memory need not repeat."""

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


def instruction_lines(folder: Path | None, names: Sequence[str] = _FILES) -> dict[str, tuple[Path, str]]:
    """Each item and line, with its file, by `identity`. They are only compared with, and never reach a model."""
    found: dict[str, tuple[Path, str]] = {}
    for file in (folder / name for name in names if folder):
        with suppress(OSError):
            if file.is_file() and (status := file.stat()).st_size <= MAX_FILE:
                found |= _lines(file, status.st_mtime_ns, status.st_size)
    return found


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
