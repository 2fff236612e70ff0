"""dsh-auto-memory: one file per memory, in the front matter that our notes use too."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field

from sidecar.agents.dsh.other_plugins import plugin_config
from sidecar.importers.settings import translate
from sidecar.importers.store import (
    Edit,
    File,
    ImportContext,
    Project,
    Proposal,
    Record,
    StoreContents,
    first_folder,
    markdown_files,
    note_file,
    read_json,
    read_note,
)
from sidecar.memory.notes import NoteType, parse_note, rewrite
from sidecar.memory.text import normalise

NAME = "dsh-auto-memory"
SETTINGS = {
    "maxBytes": "budgets.notes_bytes",
    "staleAfterDays": "notes.stale_after_days",
    "enableUserScope": "notes.user_scope",
    "autoSummarize": "consolidation.enabled",
    "autoSummarizeMaxTokens": "model.max_tokens",
}
_SCOPES = ("_user/*.md", "--*--/*.md")


class _Proposal(Record):
    id: str
    kind: Literal["merge", "promote", "retire"]
    targets: list[str] = Field(min_length=1)
    summary: str = ""
    reason: str = ""


class _Proposals(Record):
    proposals: Sequence[_Proposal]


def find(context: ImportContext) -> Path | None:
    named = plugin_config(context.home, NAME).get("memoryDir")
    return first_folder([Path(str(named)).expanduser() if named else context.home.root / "memory"], *_SCOPES)


def store_in(path: Path) -> Path | None:
    return first_folder([path, path / "memory"], *_SCOPES)


def folder_name(directory: str) -> str:
    """What the plugin calls the scope of a working directory. Several directories can share one."""
    dashed = re.sub(r"[/\\:]+", "-", directory)
    escaped = re.sub(r"[^A-Za-z0-9._-]", lambda found: _escape(found[0]), dashed)
    return f"--{(escaped.lstrip('-') or 'root')[:251]}--"


def read(store: Path, context: ImportContext) -> StoreContents:
    found, directories = StoreContents(), {*context.workspaces, *context.directories}
    with found.skip_on_error(store / "audit.jsonl"):
        directories |= _audited(found, store / "audit.jsonl")
    for folder in [store / "_user", *sorted(store.glob("--*--"))]:
        matches = [each for each in directories if folder_name(each) == folder.name]
        directory = matches[0] if len(matches) == 1 else ""
        project = None if folder.name == "_user" else Project(folder.name, directory)
        for file in markdown_files(folder):
            if file.name != "MEMORY.md":  # an index, made from the rest
                with found.skip_on_error(file):
                    found.files.append(_read_memory(project, file))
                    found.counts["project memories" if project else "user memories"] += 1
    if (file := store / "proposals.json").exists():
        with found.skip_on_error(file):
            for proposal in read_json(file, _Proposals).proposals:
                _read_proposal(found, proposal)
    theirs: dict[str, Any] = {}
    with found.skip_on_error("Its settings in the profile"):
        theirs |= plugin_config(context.home, NAME)
    with found.skip_on_error(file := store / "settings.json"):
        theirs |= read_json(file, dict[str, Any]) if file.exists() else {}
    translate(found, theirs, SETTINGS, ["memoryDir"])
    return found


def _escape(character: str) -> str:
    return "~" + character.encode("utf-16-be", "surrogatepass").hex("~", 2).upper()


def _audited(found: StoreContents, audit: Path) -> set[str]:
    """The working directories that its log of injections names."""
    directories = set()
    for line in audit.read_bytes().splitlines() if audit.exists() else ():
        with suppress(ValueError, LookupError, TypeError):
            directories.add(str(json.loads(line)["cwd"]))
            found.counts["audit lines"] += 1
    if directories:
        found.skip(audit, "It records what was injected, and holds no memory. It stays where it is.")
    return directories


def _read_memory(project: Project | None, file: Path) -> File:
    """Read counts leave the file: here, reading a note never changes it."""
    text, fields = read_note(file)
    changes: dict[str, object] = dict.fromkeys(fields.keys() & {"reads", "lastread"})
    if normalise(str(fields.get("type") or "reference")) not in get_args(NoteType):
        changes |= {"type": "reference", "importedType": fields["type"]}
    name = note_file(fields.get("name"), file.stem)
    reads, last = _count(fields, "reads"), _count(fields, "lastread") / 1000
    return File(
        project, name, (rewrite(text, changes) if changes else text).encode(), reads, last, source=file.stem
    )


def _count(fields: Mapping[str, Any], key: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,14}", text := str(fields.get(key))) else 0


def _read_proposal(found: StoreContents, proposal: _Proposal) -> None:
    found.counts["proposals"] += 1
    reason = " ".join([f"{NAME} proposed: {proposal.summary}.", proposal.reason])
    notes = [file for file in found.files if file.source in proposal.targets]
    targets = sorted(notes, key=lambda file: proposal.targets.index(file.source))
    if [file.source for file in targets] != proposal.targets:
        why = "Its names do not each mean one memory. `dsh-sidecar notes` pins, mutes and rewrites notes."
        found.skip(f"The proposal to {proposal.kind} {', '.join(proposal.targets)}", why)
        return
    if proposal.kind == "merge" and len({file.project for file in targets}) > 1:
        found.skip(f"The proposal to merge {', '.join(proposal.targets)}", "They are in different scopes.")
        return
    changes: dict[str, dict[str, object]] = {
        "promote": {"pinned": True},
        "retire": {"disabled": True},
        "merge": {"status": "superseded", "supersededBy": proposal.targets[0]},
    }
    fields = changes[proposal.kind]
    edits = [Edit(file.project, file.source, partial(rewrite, fields=fields)) for file in targets]
    if proposal.kind == "merge":
        edits[0] = edits[0]._replace(change=partial(_merged, targets[1:]))
    found.proposals.append(Proposal(f"{proposal.kind} {proposal.targets}", reason, edits))


def _merged(others: Sequence[File], text: str) -> str:
    parts = [f"## {file.source}\n\n{parse_note(file.name, file.data.decode()).body}" for file in others]
    return rewrite(text, {}, "\n\n".join([parse_note("notes/first.md", text).body, *parts]))
