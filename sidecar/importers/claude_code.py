"""Claude Code's automatic memory: per project, topic files and a MEMORY.md that indexes them or is free text."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sidecar.importers.findings import Entry, File, Findings, Project, Surroundings
from sidecar.importers.reading import first_folder, markdown_files, note_file, read_note, read_text
from sidecar.memory.document import parse
from sidecar.memory.notes import parse_note, rewrite

NAME = "claude-code"
_ROW = re.compile(r"\[(.*)\]\((?:\./)?([^()/]+\.md)\)[\s—–:：-]*(.*)", re.DOTALL)
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_TRANSCRIPT_START = 256 << 10


def find(around: Surroundings) -> Path | None:
    root = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    return first_folder([root / "projects"], "*/memory/*.md")


def store_in(path: Path) -> Path | None:
    """The folder of all projects, or of one."""
    return first_folder(
        [path / ".claude" / "projects", path / "projects", path], "*/memory/*.md"
    ) or first_folder([path.parent if path.name == "memory" else path], "memory/*.md")


def folder_name(directory: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", directory)


def read(store: Path, around: Surroundings) -> Findings:
    found = Findings()
    for folder in [store] if any(store.glob("memory/*.md")) else sorted(store.iterdir()):
        if not (files := markdown_files(folder / "memory")):
            continue
        found.counts["projects"] += 1
        project = Project(folder.name, _directory(folder, [*around.workspaces, *around.directories]))
        topics, hooks = [file for file in files if file.name.lower() != "memory.md"], {}
        for file in set(files) - set(topics):
            with found.trying(file):
                hooks = _read_index(found, project, read_text(file), [topic.name for topic in topics])
                found.counts["indexes"] += 1
        for file in topics:
            with found.trying(file):
                found.files.append(_read_topic(project, file, hooks.get(file.name, "")))
                found.counts["topic files"] += 1
        for inner in filter(Path.is_dir, sorted((folder / "memory").iterdir())):
            found.leave(inner, "Folders are not read. Move its files up one level, and import again.")
    return found


def _directory(folder: Path, known: Sequence[str]) -> str:
    """The folder's name is lossy, so a transcript tells first. A session's directory can change on the way."""
    for transcript in sorted(folder.glob("*.jsonl")):
        with suppress(OSError), transcript.open("rb") as file:
            for line in file.read(_TRANSCRIPT_START).splitlines():
                with suppress(ValueError, LookupError, TypeError):
                    if folder_name(directory := str(json.loads(line)["cwd"])) == folder.name:
                        return directory
    matches = {each for each in known if folder_name(each) == folder.name}
    return matches.pop() if len(matches) == 1 else ""


def _read_index(found: Findings, project: Project, text: str, topics: Sequence[str]) -> dict[str, str]:
    """Rows describe topic files, by name. Other list items are entries, and other text is a note."""
    hooks, rest, section, has_prose = {}, [], "", False
    for block in parse(text).blocks:
        if block.kind != "entry":
            rest.append(block.gap + block.raw)
            if heading := _HEADING.fullmatch(block.text):
                section = f"{heading[2].rstrip(':： ')}: " if len(heading[1]) > 1 else ""
            has_prose = has_prose or not heading
        elif (row := _ROW.fullmatch(block.text)) and row[2] in topics:
            hooks[row[2]] = ": ".join(filter(None, [row[1], row[3]]))
        else:
            found.entries.append(Entry(project, "MEMORY.md", section + block.text))
            found.counts["entries"] += 1
    if has_prose:
        fields = {"description": "The text of Claude Code's MEMORY.md", "type": "project", "pinned": True}
        found.files.append(
            File(project, "notes/claude-code-memory.md", rewrite("", fields, "".join(rest)).encode())
        )
    return hooks


def _read_topic(project: Project, file: Path, hook: str) -> File:
    text, fields = read_note(file)
    nested = fields["metadata"] if isinstance(fields.get("metadata"), dict) else fields
    lifted = {
        "description": fields.get("description") or hook or parse_note(file.name, text).description,
        "type": fields.get("type") or nested.get("type") or "reference",
        "updated": nested.get("modified"),
    }
    text = rewrite(text, {key: value for key, value in lifted.items() if value and key not in fields})
    return File(project, note_file(file.stem), text.encode(), source=file.name)
