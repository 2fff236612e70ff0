"""The model proposes; this decides, item by item, what lands, what a person must approve, and what is dropped."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sidecar.consolidation.changes import Change, NeedsRepair, Target, resolve
from sidecar.consolidation.evidence import Evidence
from sidecar.consolidation.intent import asks_to_forget
from sidecar.consolidation.plans import Plan
from sidecar.consolidation.replies import Item
from sidecar.consolidation.turns import reads_outside
from sidecar.errors import SidecarError
from sidecar.memory import layout
from sidecar.memory.document import parse
from sidecar.memory.draft import Draft
from sidecar.memory.likeness import overlap

BY_MODE = 'consolidation.mode is "proposal".'
_OUTSIDE = "It comes from a turn that read the web or an MCP server, and is not in your own words."

# Given a change, and the memory as it would then be: why a person must approve it, if they must.
Doubt = Callable[[Change, Draft], str]


@dataclass
class Verdict:
    landing: Plan
    proposals: list[Plan]
    waiting: list[tuple[str, Item]]  # with the file that needs repair
    refused: list[str]


def judge(items: Sequence[Item], evidence: Evidence, target: Target, doubt: Doubt) -> Verdict:
    changes, waiting, refused = [], [], []
    for item in dict.fromkeys(items):
        try:
            changes.append(resolve(item, evidence, target))
        except NeedsRepair as error:
            waiting.append((str(error), item))
        except SidecarError as error:
            refused.append(item.dropped(error))
    proposals = []
    for path in dict.fromkeys(change.path for change in changes):
        if sweep := _mass_deletion([change for change in changes if change.path == path], target):
            total = len(parse(target.read(path)).entries)
            reason = f"It removes {_count(sweep)} of the {total} entries in {layout.file_name(path)}."
            objections = dict.fromkeys(_objection(change, evidence, target) for change in sweep)
            proposals.append(_plan(sweep, target, " ".join(filter(None, [reason, *objections]))))
            changes = [change for change in changes if change not in sweep]
    reasons = {change: _objection(change, evidence, target) for change in changes}
    # Holding one change back may take the ground from under another.
    while True:
        sound = [change for change in changes if not reasons[change]]
        landing = _plan(sound, target)
        doubts = {change: reason for change in sound if (reason := doubt(change, landing.draft))}
        if not doubts:
            break
        reasons |= doubts
    proposals += [_plan([change], target, reason) for change, reason in reasons.items() if reason]
    refused += [each for plan in (landing, *proposals) for each in plan.refused]
    return Verdict(landing, [plan for plan in proposals if plan.draft.contents], waiting, refused)


def _plan(changes: Iterable[Change], target: Target, reason: str = "") -> Plan:
    plan = Plan(target, reason)
    # Removals first, then replacements: they make room for what is added.
    for change in sorted(changes, key=lambda change: (bool(change.new), not change.old)):
        plan.take(change)
    return plan


def _objection(change: Change, evidence: Evidence, target: Target) -> str:
    overwrites = change.old or (change.item.op == "note" and target.read(change.path))
    if overwrites and (reason := target.protection(change.path, change.old)):
        return reason
    if change.held:
        return "You removed this, or something like it, and your words do not clearly bring it back."
    if change.new:
        return _OUTSIDE if evidence.is_from_outside(change.new, change.ground) else ""
    return _OUTSIDE if reads_outside(change.ground.turn) and not _was_asked(change) else ""


def _was_asked(change: Change) -> bool:
    in_project = layout.scope_of(change.path) != layout.GLOBAL
    said = change.ground.turn.user if change.ground.by_person else ""
    return bool(change.old and asks_to_forget(said, change.old.text, in_project=in_project))


def _mass_deletion(changes: Sequence[Change], target: Target) -> list[Change]:
    """Those of one file's changes that together take too much of it.

    Overwriting an entry with something unlike it counts as removing it, unless only one or two go.
    """
    lost = [c for c in changes if c.old and not _was_asked(c) and overlap(c.old.text, c.new) < 0.5]
    lost = lost if len(lost) > 2 else [change for change in lost if not change.new]
    total = len(parse(target.read(changes[0].path)).entries)
    too_many = (
        _count(lost) == total or _count(lost) > total * target.settings.consolidation.max_deletion_ratio
    )
    return lost if too_many else []


def _count(changes: Iterable[Change]) -> int:
    return len({change.old for change in changes})
