"""Where each found entry and file lands. This only plans: the caller commits `contents`, or shows them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from sidecar.errors import Conflict, Invalid, OverBudget, TooLarge
from sidecar.history.holds import Hold
from sidecar.history.live import Away
from sidecar.history.repository import Contents
from sidecar.history.writer import History
from sidecar.importers.findings import Entry, File, Findings, Project, Proposal
from sidecar.importers.ledger import Ledger, digest
from sidecar.importers.reading import note_file
from sidecar.memory import entries, layout
from sidecar.memory.budgets import require_room
from sidecar.memory.document import parse
from sidecar.memory.excerpt import readable
from sidecar.memory.notes import MAX_DESCRIPTION, front_matter, overflow_type, parse_note, rewrite, slug
from sidecar.memory.text import normalise, one_line, plain
from sidecar.paths import CONFIG
from sidecar.settings.schema import Budgets

_AGAIN = "`--again` brings it back."


class Target(NamedTuple):
    """The home that imports."""

    history: History
    scopes: Mapping[Project | None, str]  # lacks a project that has no place
    budgets: Budgets
    holds: Sequence[Hold]
    scrub: Callable[[str], str]


class Placement:
    def __init__(self, source: str, found: Findings, target: Target, ledger: Ledger) -> None:
        self.contents: dict[str, bytes] = {}
        self.entries: list[tuple[str, str]] = []  # path and text
        self.files: dict[str, str] = {}  # by path: why it is not simply what the store had, if so
        self.reads: dict[str, File] = {}
        self.present = 0  # entries and files that needed nothing
        self._source = source
        self._found = found
        self._target = target
        self._ledger = ledger
        self._paths: dict[tuple[str, str], str] = {}  # by scope and name in the store
        # Windows and macOS take two names that differ by case for one file.
        self._spelled = {
            path.casefold(): path for files in target.history.repository.scopes.values() for path in files
        }
        self._removed = {(hold.path, normalise(hold.text)) for hold in target.holds if not ledger.again}
        for file in found.files:
            if scope := target.scopes.get(file.project):
                with found.trying(f"{scope}/{file.name}"):
                    self._place_file(scope, file)
        for entry in sorted(found.entries, key=lambda entry: not entry.pinned):  # so that they get the room
            if scope := target.scopes.get(entry.project):
                self._try_entry(f"{scope}/{entry.file}", entry._replace(text=target.scrub(entry.text)))

    def proposed(self, proposal: Proposal) -> Contents:
        """What a proposal would change, once the rest has landed."""
        contents = {}
        for edit in proposal.edits:
            scope = self._target.scopes[edit.project]
            path = self._paths.get((scope, edit.name), f"{scope}/{edit.name}")
            if not layout.kind_of(path) or (
                edit.name != path.removeprefix(f"{scope}/") and not self._read(path)
            ):
                raise Invalid(f"{edit.name} is not here.")
            before = self._text(path)
            if (after := edit.change(before)) != before:
                contents[path] = None if after is None else after.encode()
        return contents

    def _read(self, path: str) -> bytes | None:
        return self.contents[path] if path in self.contents else self._target.history.repository.read(path)

    def _text(self, path: str) -> str:
        if (text := layout.as_text(self._read(path) or b"")) is None:
            raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8, and import again.")
        return text

    def _put(self, path: str, data: bytes) -> None:
        live = self._target.history.live
        if len(data) > layout.MAX_FILE:
            raise TooLarge("It is larger than the limit of 1 MiB. Split it, and import again.")
        if path not in self.contents and layout.scope_of(path) in live.scopes():
            with suppress(Away):
                live.read(path)  # refuses a link, which would fail the whole commit
        self.contents[path] = data

    def _try_entry(self, path: str, entry: Entry) -> None:
        with self._found.trying(one_line(entry.text, 80)):
            self._place_entry(path, entries.tidy(entry.text), pinned=entry.pinned)

    def _place_entry(self, path: str, entry: str, *, pinned: bool) -> None:
        key = normalise(entry)
        if self._ledger.has(path, key) or key in {block.key for block in parse(self._text(path)).entries}:
            self.present += 1
        elif (path, key) in self._removed:
            raise Conflict(f"You removed that from {path}. {_AGAIN}")
        elif layout.kind_of(path) == "daily":
            self._put(path, entries.append(self._text(path), entry).encode())
            self.entries.append((path, entry))
        else:
            after = entries.add(before := self._text(path), entry, layout.file_name(path))
            try:
                require_room(path, before, after, self._target.budgets)
            except OverBudget:
                name = f"{slug(entry)[:40]}-{digest(key)[:4]}"
                self._keep_as_note(
                    path, name, entry, entry, f"{layout.file_name(path)} is full", pinned=pinned
                )
            else:
                self._put(path, after.encode())
                self.entries.append((path, entry))
        self._ledger.add(path, key)

    def _keep_as_note(
        self, path: str, name: str, gist: str, body: str, why: str, *, pinned: bool = False
    ) -> None:
        scope = layout.scope_of(path)
        fields = {
            "description": one_line(gist, MAX_DESCRIPTION),
            "type": overflow_type(path),
            "pinned": pinned or None,
        }
        note = File(None, note_file(name), rewrite("", fields, body).encode())
        self._place_note(scope, note, why)

    def _place_file(self, scope: str, file: File) -> None:
        path = f"{scope}/{file.name}"
        if not (kind := layout.kind_of(path)):
            raise Invalid("Only a project has daily logs. Map it to a workspace.")
        if kind == "note":
            data = file.data if file.verbatim else _scrubbed(file.data.decode(), self._target.scrub).encode()
            self._place_note(scope, file._replace(data=data))
            return
        current, text = self._read(path), layout.as_text(file.data)
        blocks = readable(text or "")
        if current == file.data or self._ledger.get(path) == digest(file.data):
            self.present += 1
        elif not self._ledger.has(path) and _is_unused(path, current):
            self._put(path, file.data)
            self.files[path] = ""
        elif text is None:
            raise Invalid("It is not UTF-8 text, so it cannot be merged. Save it as UTF-8, and import again.")
        else:
            self._merge(path, text)
            return
        for block in blocks:
            self._ledger.add(path, normalise(block.text))
        self._ledger.add(path, value=digest(file.data))

    def _merge(self, path: str, text: str) -> None:
        """Entries join the file that is here. Other text cannot be merged safely, and becomes a note."""
        known, blocks = {block.key for block in readable(self._text(path))}, readable(text)
        is_persona, name = layout.kind_of(path) == "persona", layout.file_name(path)
        rest = [block for block in blocks if is_persona or block.kind != "entry"]
        for block in blocks:
            if block not in rest:
                self._try_entry(path, Entry(None, name, block.text))
        new = [each for each in rest if each.key not in known and not self._ledger.has(path, each.key)]
        if any(not block.text.startswith("#") for block in new):
            body = "".join(block.gap + block.raw for block in rest)
            title = f"imported-{name[:-3]}-{digest(body)[:4]}"
            self._keep_as_note(
                path, title, f"The text of an imported {name}", body, f"you have your own {name}"
            )
        for block in rest:
            self._ledger.add(path, block.key)
        self._ledger.add(path)

    def _place_note(self, scope: str, note: File, remark: str = "") -> None:
        item, version = (scope, note.source or note.name), digest(note.data)
        places = self._places(f"{scope}/{note.name}")
        if earlier := self._ledger.get(*item):
            number, _, imported = earlier.partition(" ")
            path = next(islice(places, int(number), None))
            self._paths[item] = path
            if imported != version and self._read(path) not in (None, note.data):
                if digest(self._read(path)) != imported:
                    raise Conflict(
                        "It has changed both there and here. `--again` brings theirs in beside yours."
                    )
                remark = "updated"
        else:
            number, path = next(
                (str(at), each) for at, each in enumerate(places) if self._is_free(each, note)
            )
            self._paths[item] = path
            if (
                path,
                normalise(parse_note(path, layout.as_text(note.data) or "").description),
            ) in self._removed:
                raise Conflict(f"You deleted that note. {_AGAIN}")
            remark = remark or ("" if number == "0" else f"{PurePosixPath(note.name).stem} is taken")
        if remark == "updated" or (not earlier and self._read(path) is None):
            self._put(path, note.data)
            self.files[path] = remark
        else:
            self.present += 1
        if note.reads and not earlier:
            self.reads[path] = note
        self._ledger.add(*item, value=f"{number} {version}")

    def _places(self, path: str) -> Iterator[str]:
        yield path
        stem = f"{path[:-3]}-{'imported' if self._source == 'json' else self._source.removeprefix('dsh-')}"
        yield f"{stem}.md"
        yield from (f"{stem}-{number}.md" for number in count(2))

    def _is_free(self, path: str, note: File) -> bool:
        """Whether the place is empty, or holds this note already, perhaps from another store."""
        if (current := self._read(path)) in (None, note.data):
            return current is not None or path.casefold() not in self._spelled
        ours, theirs = (parse_note(path, layout.as_text(data or b"") or "") for data in (current, note.data))
        return not note.verbatim and (ours.description, ours.body) == (theirs.description, theirs.body)


def _is_unused(path: str, data: bytes | None) -> bool:
    text, starter = layout.as_text(data or b""), CONFIG / "starters" / layout.file_name(path)
    return text is not None and (
        not text.strip() or (starter.exists() and plain(text) == starter.read_text(encoding="utf-8"))
    )


def _scrubbed(text: str, scrub: Callable[[str], str]) -> str:
    """Value by value: a redaction mark at the start of a bare YAML value would read as a list."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        return scrub(value) if isinstance(value, str) else value

    if scrub(text) == text:
        return text
    fields, body = front_matter(text)
    changed = {key: clean(value) for key, value in fields.items() if clean(value) != value}
    return scrub(rewrite(text, changed, scrub(body)))
