"""From an item of a reply to a change: which file it means, which entry, and on what ground."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sidecar.consolidation.evidence import Evidence, QuoteSource, bare
from sidecar.consolidation.replies import Item
from sidecar.errors import Invalid, SidecarError
from sidecar.memory import layout
from sidecar.memory.document import Block, parse
from sidecar.memory.entries import matching, region, tidy
from sidecar.memory.excerpt import with_comments_quoted
from sidecar.memory.likeness import corrected
from sidecar.memory.notes import Note, note_name, opening, slug
from sidecar.settings import Settings


@dataclass(frozen=True)
class Target:
    """The memory that a reply is held against."""

    files: Mapping[str, str]  # the paths that it may change, by a reply's `target`
    scopes: Mapping[str, str]  # where it may write notes, by a reply's `scope`
    settings: Settings
    read: Callable[[str], str]  # raises if a file cannot be changed for now
    notes: Callable[[str], Mapping[str, Note]]  # of a scope, by path
    told: Callable[[str], Sequence[str]]  # the lines that a scope's sessions get from instruction files
    # Why background work may not change a file's entry (None: the whole file), if it may not.
    protection: Callable[[str, Block | None], str]

    def is_usable(self, path: str) -> bool:
        try:
            text = self.read(path)
            if layout.kind_of(path) == "list":
                region(parse(text), path)
        except SidecarError:
            return False
        return True

    def note_path(self, scope: str, name: str) -> str:
        if scope not in self.scopes.values():
            raise Invalid("user-scope notes are switched off")
        name = note_name(slug(name))
        known = (note.path for note in self.notes(scope).values() if note.name == name)
        return next(known, layout.note_path(scope, name))


class Change(NamedTuple):
    item: Item
    ground: QuoteSource
    path: str
    old: Block | None = None
    new: str = ""  # an entry, or all that a note says
    held: bool = False  # it may be something that the person removed, so they have to decide


class NeedsRepair(Exception):
    """Its argument is the path of the file."""


def resolve(item: Item, evidence: Evidence, target: Target) -> Change:
    """Raises `Invalid` for an item that is to be dropped, and `NeedsRepair` for one that has to wait."""
    ground = evidence.ground(item.quote)
    if item.op == "note":
        path, old = _note_path(item, target), None
        new = f"{item.description}\n{item.body}"
    else:
        path, old = _place(item, target)
        new = "" if item.op == "remove" else with_comments_quoted(tidy(_without_bullet(item.text)))
        if old and new:
            new = tidy(corrected(old.text, _without_bullet(item.old), new))
    if (path == layout.USER or "user" in (item.target, item.type)) and not ground.by_person:
        raise Invalid("a fact about the user needs their own words")
    if not target.is_usable(path):
        raise NeedsRepair(path)
    fact = item.description or opening(item.body) if item.op == "note" else new
    hold = evidence.hold_on(fact, ground, path if item.op == "note" else "") if new else None
    if hold and not ground.is_request_after(hold.time):
        raise Invalid("it was removed, and has not been said again")
    facts = filter(None, [fact, item.body])
    held = bool(hold) or any(evidence.resembles_hold(each, item.quote, ground) for each in facts)
    return Change(item, ground, path, old, new, held)


def _note_path(item: Item, target: Target) -> str:
    likely = "user" if item.type in ("user", "feedback") else "project"
    place = "project" if item.type == "project" else item.scope or likely
    if place not in target.scopes:
        raise Invalid(f"no {place} note can be written from here")
    return target.note_path(target.scopes[place], item.name or item.description)


def _place(item: Item, target: Target) -> tuple[str, Block | None]:
    """The file and the old entry. A model may name the wrong file, but new text keeps to the scope it named."""
    named = target.files.get(item.target or "")
    if not named and (item.target or item.op == "add"):
        raise Invalid(f"there is no {item.target} memory here" if item.target else "it names no target")
    if item.op != "add":
        others = [
            path
            for path in target.files.values()
            if layout.kind_of(path) == "list"
            and target.is_usable(path)
            and (item.op == "remove" or not named or layout.scope_of(path) == layout.scope_of(named))
        ]
        if item.target == "daily":
            raise Invalid("a daily log is only ever added to")
        if named and not target.is_usable(named):
            return named, None
        for paths in ([named] if named else [], others):
            found = [(path, old) for path in paths for old in _meant(target.read(path), item.old)]
            if len(found) > 1:
                raise Invalid(f"{len(found)} entries match its old text")
            if found:
                return found[0]
    if not named or item.op == "remove":
        raise Invalid("no entry matches its old text")
    return named, None  # a correction of what is not saved is simply a new fact


def _meant(text: str, old: str) -> list[Block]:
    document, words = parse(text), _without_bullet(old)
    if not (key := bare(words)):
        return []
    return matching(document.items, words) or [entry for entry in document.entries if key in bare(entry.text)]


def _without_bullet(text: str) -> str:
    blocks = parse(text.strip()).blocks
    return blocks[0].text if [block.kind for block in blocks] == ["entry"] else text
