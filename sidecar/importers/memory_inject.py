"""dsh-memory-inject: two lists of entries, their pins and tombstones, a wiki and a session index."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sidecar.agents.dsh.other_plugins import plugin_config
from sidecar.errors import Invalid
from sidecar.importers.settings import translate
from sidecar.importers.store import (
    Deletion,
    Entry,
    File,
    ImportContext,
    Record,
    StoreContents,
    first_folder,
    markdown_files,
    note_file,
    read_json,
    read_text,
)
from sidecar.memory.document import parse
from sidecar.memory.entries import append
from sidecar.memory.notes import MAX_DESCRIPTION, rewrite
from sidecar.memory.text import identity, one_line
from sidecar.settings.file import DEFAULTS

NAME = "dsh-memory-inject"
SETTINGS = {
    "autoCapture": "consolidation.enabled",
    "skipPresets": "scope.exclude_presets",
    "onlyPresets": "scope.only_presets",
    "skipCaptureCwds": "scope.exclude_directories",
    "captureTimeoutMs": "model.timeout_seconds",
    "extractProvider": "consolidation.provider",
    "extractModel": "consolidation.model",
    "dreamModelProvider": "consolidation.nightly_provider",
    "dreamModelName": "consolidation.nightly_model",
    "extractBaseURL": "model.base_url",
    "extractApiKeyEnv": "model.api_key_env",
}
_BUDGETS = {"USER.md": "budgets.user", "MEMORY.md": "budgets.memory"}
_SEPARATOR = re.compile(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)
# The plugin's example files start with comment lines, which it takes for part of the first entry.
_COMMENTS = re.compile(r"\A(?:# .*(?:\n+|$))+")
_RELATED = re.compile(r"^(相关[：:] *)([^\[\]\n]+)$", re.MULTILINE)
_ARCHIVE = "归档"


class _Item(Record):
    text: str
    file: str = ""
    at: float = 0


class _Items(Record):
    items: Sequence[_Item]


class _List(Record):
    name: str
    entries: Sequence[str]


class _Export(Record):
    files: Sequence[_List]


def find(context: ImportContext) -> Path | None:
    """The plugin ignores $DSH_HOME."""
    named = plugin_config(context.home, NAME).get("memoryDir")
    places = [str(named)] if named else [str(context.home.root / "memories"), "~/.dsh/memories"]
    return first_folder((Path(place).expanduser() for place in places), "*.md", "wiki/*.md")


def store_in(path: Path) -> Path | None:
    if path.is_file():
        return path
    return first_folder([path / "memories", path], *_BUDGETS, "wiki/*.md")


def read(store: Path, context: ImportContext) -> StoreContents:
    found = StoreContents()
    if store.is_file():  # what its panel exports
        _read_entries(found, {each.name: each.entries for each in read_json(store, _Export).files}, [])
        return found
    lists = {}
    for file in markdown_files(store):
        with found.skip_on_error(file):
            lists[file.name] = _SEPARATOR.split(read_text(file))
    _read_entries(found, lists, _items(found, store / ".pinned.json", "pins"))
    tombstones = _items(found, store / ".rejected.json", "tombstones")
    found.holds = [Deletion(None, item.text, item.at / 1000) for item in tombstones]
    _read_wiki(found, store / "wiki", _items(found, store / ".evicted.json", "evicted entries"))
    with found.skip_on_error(store / "index.db"):
        _read_index(found, store / "index.db", context)
    _read_settings(found, store / ".settings.json", context)
    if backups := list(store.glob(".backup/*")):
        found.counts["backups"] = len(backups)
        found.skip(store / ".backup", "Backups are older versions of the entries. They stay where they are.")
    if (usage := store / ".usage.json").exists():
        with found.skip_on_error(usage):
            found.counts["usage records"] = len(read_json(usage, dict[str, Any]))
            found.skip(usage, "It counts injections. Here every entry is in every prompt, so none is ranked.")
    return found


def _items(found: StoreContents, file: Path, label: str) -> Sequence[_Item]:
    items: Sequence[_Item] = ()
    if file.exists():
        with found.skip_on_error(file):
            items = read_json(file, _Items).items
    found.counts[label] = len(items)
    return items


def _read_entries(found: StoreContents, lists: Mapping[str, Sequence[str]], pins: Sequence[_Item]) -> None:
    used = set()
    for name, pieces in lists.items():
        file = "USER.md" if name.lower() == "user.md" else "MEMORY.md"
        for number, piece in enumerate(map(str.strip, pieces)):
            text = piece if number else _COMMENTS.sub("", piece)
            if text != piece:
                found.skip(f"The top of {name}: {one_line(piece.removesuffix(text), 80)}", "It is a comment.")
            if text:
                keys = (identity(piece), identity(text))
                mine = [
                    at for at, pin in enumerate(pins) if pin.file in ("", name) and identity(pin.text) in keys
                ]
                used.update(mine)
                found.entries.append(Entry(None, file, text, pinned=bool(mine)))
                found.counts["user entries" if file == "USER.md" else "environment entries"] += 1
    for at, pin in enumerate(pins):
        if at not in used:
            found.skip(
                f"The pin on: {one_line(pin.text)}", "No entry says that. `dsh-sidecar remember` saves it."
            )


def _read_wiki(found: StoreContents, wiki: Path, evicted: Sequence[_Item]) -> None:
    pages = {}
    for file in markdown_files(wiki):
        if file.name != "WIKI-INDEX.md":
            with found.skip_on_error(file):
                pages[file.stem] = _RELATED.sub(_as_links, read_text(file))
    found.counts["topic pages"] = len(pages.keys() - {_ARCHIVE})
    archive = pages.get(_ARCHIVE, f"# {_ARCHIVE}\n\n")
    archived = {identity(block.text) for block in parse(archive).blocks}
    if new := {identity(item.text): item.text for item in evicted if identity(item.text) not in archived}:
        first, *rest = new.values()
        pages[_ARCHIVE] = append(archive, first) + "".join(append("", text) for text in rest)
    for topic, page in pages.items():
        summary = page.strip().partition("\n")[0].lstrip("# ")
        if topic == _ARCHIVE:
            summary = f"Entries that {NAME} evicted from its full lists"
        fields = {
            "name": topic,
            "description": one_line(summary or topic, MAX_DESCRIPTION),
            "type": "reference",
        }
        found.files.append(
            File(None, note_file(topic), rewrite("", fields, page).encode(), source=f"wiki/{topic}")
        )


def _as_links(line: re.Match[str]) -> str:
    return line[1] + " ".join(
        f"[[{topic.strip()}]]" for topic in re.split("[,，、]", line[2]) if topic.strip()
    )


def _read_index(found: StoreContents, index: Path, context: ImportContext) -> None:
    """From a copy: even a reader makes and changes files beside a database in WAL mode."""
    if not index.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in filter(Path.exists, [index, index.with_name("index.db-wal")]):
            shutil.copyfile(file, Path(folder, file.name))
        try:
            with closing(sqlite3.connect(Path(folder, index.name))) as db:
                sessions = dict(db.execute("SELECT id, msg_count FROM sessions"))
                if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'session_summaries'").fetchone():
                    rows = db.execute("SELECT session_id, summary FROM session_summaries WHERE summary != ''")
                    found.summaries = {str(id): str(text) for id, text in rows}
        except sqlite3.Error as error:
            raise Invalid(f"Its summaries cannot be read: {error}.") from None
    found.counts.update({"indexed sessions": len(sessions), "summaries": len(found.summaries)})
    logged = {folder.name for folder in context.logs.glob("*/*")}
    if gone := [id for id, messages in sessions.items() if messages and id not in logged]:
        found.skip(
            f"The text of {len(gone)} indexed session(s), such as {gone[0]}",
            f"Search reads DSH's own logs, and these have none. Copy their folders into {context.logs}.",
        )


def _read_settings(found: StoreContents, file: Path, context: ImportContext) -> None:
    theirs: dict[str, Any] = {}
    with found.skip_on_error("Its settings in the profile"):
        theirs |= plugin_config(context.home, NAME)
    with found.skip_on_error(file):
        panel = read_json(file, dict[str, Any]) if file.exists() else {}
        theirs |= {key: value for key, value in panel.items() if value != ""}
    # With no provider, its model is the endpoint's.
    table = SETTINGS | ({} if theirs.get("extractProvider") else {"extractModel": "model.name"})
    if theirs.get("dreamModelProvider") == "headless":  # its name for DSH's default route, which is ours too
        del theirs["dreamModelProvider"]
    translate(found, theirs, table, ["memoryDir", "limits"])
    limits = theirs.get("limits")
    for name, limit in limits.items() if isinstance(limits, dict) else ():
        found.counts["settings"] += 1
        default = DEFAULTS.get(key := _BUDGETS.get(name, ""))
        if isinstance(limit, int) and isinstance(default, int) and limit >= default:
            found.settings[key] = limit
        else:
            why = "The file here holds other memory too, so a limit is taken only if it is above ours."
            found.skip(f"The limit of {limit} on {name}", f"{why} `dsh-sidecar config set` lowers a budget.")
