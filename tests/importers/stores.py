"""Small stores, as the other tools write them."""

import json
from pathlib import Path

from sidecar.importers import auto_memory, claude_code
from sidecar.memory.document import parse
from sidecar.memory.markdown import END, START


def write(folder, files):
    """A value is text, bytes, or anything else to be written as JSON."""
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(folder)


def snapshot(folder):
    return {
        file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()
    }


def region(*entries):
    return "".join(f"{line}\n" for line in [START, *(f"- {entry}" for entry in entries), END])


def entries_of(sidecar, name, workspace=None):
    return [block.text for block in parse(sidecar.text(name, workspace)).entries]


def notes_of(sidecar, **arguments):
    return {note["name"]: note for note in sidecar.call("notes", **arguments)["notes"]}


def left(result):
    return "\n".join(f"{each['what']} | {each['why']}" for each in result["left"])


def inject_store(sidecar, files=None, *, user=(), memory=()):
    lists = {"USER.md": "\n§\n".join(user) + "\n", "MEMORY.md": "\n§\n".join(memory) + "\n"}
    return write(sidecar.root / "memories", lists | (files or {}))


def items(*texts, **fields):
    return {"items": [{"text": text, "at": 1_700_000_000_000, **fields} for text in texts]}


def memory(name, description, body="The details.", **fields):
    more = "".join(f"{key}: {value}\n" for key, value in ({"type": "project"} | fields).items())
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n\n{body}\n"


def auto_scope(sidecar, directory, files):
    name = auto_memory.folder_name(str(directory)) if directory else "_user"
    return write(sidecar.root / "memory" / name, files)


def claude_project(directory, files):
    folder = Path.home() / ".claude" / "projects" / claude_code.folder_name(str(directory))
    return write(folder / "memory", files)
