"""The model proposes; this decides, item by item, what lands, what a person must approve, and what is dropped."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from sidecar.consolidation.evidence import Evidence, Ground
from sidecar.consolidation.replies import Item
from sidecar.consolidation.requests import asks_to_forget
from sidecar.errors import Invalid, OverBudget, SidecarError
from sidecar.memory import layout
from sidecar.memory.budgets import require_room
from sidecar.memory.document import Block, normalise, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import one_line, region, tidy
from sidecar.memory.likeness import is_duplicate, overlap, support
from sidecar.memory.notes import MAX_DESCRIPTION, Note, NoteType, note_name, parse_note, rewrite, slug
from sidecar.settings import Settings

_MAX_NOTE = 20_000
_OUTSIDE = "It comes from a turn that read the web or an MCP server, and is not in your own words."


@dataclass(frozen=True)
class Target:
    """The memory that a reply is held against."""

    project: str | None
    day: str
    settings: Settings
    read: Callable[[str], str]  # raises if a file cannot be changed for now
    notes: Callable[[str], Mapping[str, Note]]  # of a scope, by path
    # Why background work may not change a file's entry (None: the whole file), if it may not.
    protection: Callable[[str, Block | None], str]


class Change(NamedTuple):
    item: Item
    ground: Ground
    path: str
    old: Block | None = None
    new: str = ""  # an entry, or a note's whole text


@dataclass
class Plan:
    """Changes that go into one commit."""

    draft: Draft
    evidence: dict[str, str] = field(default_factory=dict)  # entry: quote
    reason: str = ""


@dataclass
class Verdict:
    landing: Plan
    proposals: list[Plan] = field(default_factory=list)
    waiting: list[tuple[str, Item]] = field(default_factory=list)  # with the file that needs repair
    refused: list[str] = field(default_factory=list)


class _NeedsRepair(Exception):
    pass


# Given a change that removes an entry, and all the others: why a person must approve it, if they must.
Doubt = Callable[[Change, Sequence[Change]], str]


def judge(items: Sequence[Item], evidence: Evidence, target: Target, doubt: Doubt = lambda *_: "") -> Verdict:
    verdict, changes = Verdict(Plan(Draft(target.read))), []
    for item in items:
        try:
            changes.append(_resolve(item, evidence, target))
        except _NeedsRepair as error:
            verdict.waiting.append((str(error), item))
        except SidecarError as error:
            verdict.refused.append(f'"{item.gist}" was dropped: {str(error).rstrip(".")}.')
    reasons = [_objection(change, evidence, target) for change in changes]
    sound = [change for change, reason in zip(changes, reasons, strict=True) if not reason]
    sweeps = _sweeps(sound, target)
    shared: dict[str, Plan] = {}
    # Removals go first, since they make room.
    for change, reason in sorted(zip(changes, reasons, strict=True), key=lambda pair: not pair[0].old):
        if not reason and change in sweeps:
            plan = shared.setdefault(change.path, Plan(Draft(target.read), reason=sweeps[change]))
        else:
            reason = reason or (doubt(change, sound) if change.old else "")
            if not reason and target.settings.consolidation.mode == "proposal":
                reason = 'consolidation.mode is "proposal".'
            plan = Plan(Draft(target.read), reason=reason) if reason else verdict.landing
        try:
            _apply(change, plan, target)
        except (SidecarError, _NeedsRepair) as error:
            verdict.refused.append(f'"{change.item.gist}" was dropped: {str(error).rstrip(".")}.')
        if plan.reason and plan.draft.contents and all(plan is not each for each in verdict.proposals):
            verdict.proposals.append(plan)
    return verdict


def _resolve(item: Item, evidence: Evidence, target: Target) -> Change:
    ground, path = evidence.ground(item.quote), _path(item, target)
    about_person = path == layout.USER or (item.op == "note" and item.type == "user")
    if about_person and not ground.by_person:
        raise Invalid("a fact about the user needs their own words")
    _require_usable(path, target)
    if item.op == "note":
        change = Change(item, ground, path, new=_note_text(item, target.read(path)))
    else:
        old = Draft(target.read).find(path, item.old) if item.op != "add" else None
        change = Change(item, ground, path, old, tidy(item.text) if item.op != "remove" else "")
    note = path if item.op == "note" else ""
    if change.new and (hold := evidence.hold_on(_claim(change), item.quote, ground, note)):
        raise Invalid(f'"{one_line(hold.text, 60)}" was removed, and has not been said again')
    return change


def _path(item: Item, target: Target) -> str:
    place = item.scope if item.op == "note" else item.target
    if not place or (place == "daily" and item.op != "add"):
        raise Invalid("it has no target that it could apply to")
    in_project = place in ("project", "daily") or (item.op == "note" and item.type == "project")
    scope = target.project if in_project else layout.GLOBAL
    if not scope:
        raise Invalid("the session has no project")
    if item.op == "note":
        if scope == layout.GLOBAL and not target.settings.notes.user_scope:
            raise Invalid("user-scope notes are switched off")
        name = note_name(item.name)
        known = (note.path for note in target.notes(scope).values() if note.name == name)
        return next(known, layout.note_path(scope, name))
    if place == "daily":
        return layout.daily_path(scope, target.day)
    return layout.USER if place == "user" else layout.list_path(scope)


def _require_usable(path: str, target: Target) -> None:
    try:
        text = target.read(path)
        if layout.kind_of(path) == "list":
            region(parse(text), path)
    except SidecarError:
        raise _NeedsRepair(path) from None


def _note_text(item: Item, existing: str) -> str:
    body = (item.body or item.description).strip()
    if not 0 < len(body) <= _MAX_NOTE:
        raise Invalid(f"a note needs a body of up to {_MAX_NOTE:,} characters")
    fields = {
        "name": note_name(item.name),
        "description": one_line(item.description or body, MAX_DESCRIPTION),
        "type": item.type if item.type in get_args(NoteType) else "reference",
    }
    return rewrite(existing, fields, body)


def _claim(change: Change) -> str:
    item = change.item
    return f"{item.description}\n{item.body}" if item.op == "note" else change.new


def _objection(change: Change, evidence: Evidence, target: Target) -> str:
    changes_something = change.old or (change.item.op == "note" and target.read(change.path))
    if changes_something and (reason := target.protection(change.path, change.old)):
        return reason
    if change.new:
        return _OUTSIDE if evidence.is_from_outside(_claim(change), change.ground) else ""
    return _OUTSIDE if change.ground.turn.read_outside and not _was_asked(change) else ""


def _was_asked(change: Change) -> bool:
    return bool(
        change.old and change.ground.by_person and asks_to_forget(change.ground.turn.user, change.old.text)
    )


def _sweeps(changes: Sequence[Change], target: Target) -> dict[Change, str]:
    """The removals that together take too much of a file. Overwriting many entries counts as removing them."""
    losses: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.old and not _was_asked(change) and overlap(change.old.text, change.new) < 0.5:
            losses[change.path].append(change)
    sweeps: dict[Change, str] = {}
    for path, lost in losses.items():
        counted = lost if len(lost) > 2 else [change for change in lost if not change.new]
        count, total = len({change.old for change in counted}), len(parse(target.read(path)).entries)
        if count == total or count > total * target.settings.consolidation.max_deletion_ratio:
            reason = f"It removes {count} of the {total} entries in {layout.file_name(path)}."
            sweeps |= dict.fromkeys(counted, reason)
    return sweeps


def _apply(change: Change, plan: Plan, target: Target) -> None:
    draft, path, quote = plan.draft, change.path, change.item.quote
    if change.item.op == "note":
        _put_note(path, change.new, quote, plan, target)
        return
    if change.old and change.old.raw not in (block.raw for block in draft.entries(path)):
        raise Invalid("another operation changed the same entry")
    if not change.old and draft.duplicate(path, change.new):
        return
    before = draft.text(path)
    if not change.old:
        draft.add(path, change.new)
    elif not change.new:
        draft.remove(path, change.old)
    elif normalise(change.new) != change.old.key:
        draft.replace(path, change.old, change.new)
    try:
        require_room(path, draft.original(path), draft.text(path), target.settings.budgets)
        plan.evidence[change.new or (change.old.text if change.old else "")] = quote
    except OverBudget:
        draft.put(path, before)
        _overflow(change, plan, target)
        if change.old:
            draft.remove(path, change.old)


def _overflow(change: Change, plan: Plan, target: Target) -> None:
    """A fact that does not fit its file becomes a note."""
    scope = layout.scope_of(change.path)
    name = f"{slug(change.new)[:40].rstrip('-')}-{hashlib.sha256(normalise(change.new).encode()).hexdigest()[:4]}"
    kind = "user" if change.path == layout.USER else "reference" if scope == layout.GLOBAL else "project"
    item = Item(op="note", quote=change.item.quote, name=name, type=kind, body=change.new)
    path = layout.note_path(scope, note_name(name))
    if not target.read(path):
        _put_note(path, _note_text(item, ""), item.quote, plan, target)


def _put_note(path: str, text: str, quote: str, plan: Plan, target: Target) -> None:
    note = parse_note(path, text)
    twins = (each for each in target.notes(layout.scope_of(path)).values() if each.path != path)
    if not any(
        support(note.description, twin.description) > 0.7 and is_duplicate(twin.body, note.body)
        for twin in twins
    ):
        plan.draft.put(path, text)
        plan.evidence[f"{note.name}: {note.description}"] = quote
