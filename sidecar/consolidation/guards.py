"""The model proposes; this decides, item by item, what lands, what a person must approve, and what is dropped."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sidecar.consolidation.changes import Change, NeedsRepair, Target, resolve
from sidecar.consolidation.evidence import Evidence
from sidecar.consolidation.plans import Plan
from sidecar.consolidation.replies import Item
from sidecar.consolidation.trust import reads_outside
from sidecar.errors import SidecarError
from sidecar.memory import layout
from sidecar.memory.document import parse
from sidecar.memory.draft import Draft
from sidecar.memory.likeness import overlap

_REWORDED = 0.5  # the overlap from which two texts speak of the same thing
BY_MODE = 'consolidation.mode is "proposal".'
_OUTSIDE = "It may come from outside text: its turn read the web, a package or a server, and it is not in your words."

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
    # Repeat until stable: a removal may depend on an addition that became a proposal.
    while True:
        sound = [change for change in changes if not reasons[change]]
        landing = _plan(sound, target)
        doubts = {change: reason for change in sound if (reason := doubt(change, landing.draft))}
        if not doubts:
            break
        # Two removals may each name the other's entry as the one that stays. The one that fails alone goes first.
        others = [change for change in sound if change.item.op != "remove"]
        reasons |= {
            change: reason
            for change, reason in doubts.items()
            if change in others or doubt(change, _plan([*others, change], target).draft)
        } or doubts
    for change, reason in reasons.items():
        # A line of the daily log, or a tidier place for something, is not worth a person's time.
        if reason and reason != BY_MODE and (change.keeps_text or layout.kind_of(change.path) == "daily"):
            refused.append(change.item.dropped(reason[0].lower() + reason[1:]))
        elif reason:
            proposals.append(_plan([change], target, reason))
    refused += [each for plan in (landing, *proposals) for each in plan.refused]
    return Verdict(landing, [plan for plan in proposals if plan.draft.contents], waiting, refused)


def _plan(changes: Iterable[Change], target: Target, reason: str = "") -> Plan:
    plan = Plan(target, reason)
    # Removals and moves first, then replacements: they make room for what is added. A renamed note takes all along.
    for change in sorted(
        changes, key=lambda change: (change.item.op == "rename", bool(change.new), not change.old)
    ):
        plan.take(change)
    return plan


def _objection(change: Change, evidence: Evidence, target: Target) -> str:
    item = change.item
    overwrites = change.old or (layout.kind_of(change.path) == "note" and target.read(change.path))
    if overwrites and (reason := target.protection(change.path, change.old)):
        return reason
    if change.held:
        return "You removed this, or something like it, and your words do not clearly bring it back."
    if change.keeps_text:
        return _OUTSIDE if item.description and evidence.repeats_outside(item.description) else ""
    if change.new:
        lines = [block.text for block in parse(item.body).blocks] if item.op == "note" else []
        is_outside = any(evidence.is_from_outside(each, change.ground) for each in lines or [change.new])
        return (
            _OUTSIDE
            if is_outside or (item.description and evidence.repeats_outside(item.description))
            else ""
        )
    on_outside_word = not change.ground.by_person and evidence.repeats_outside(item.quote)
    is_theirs = (
        change.ground.by_person
        and change.old
        and overlap(change.old.text, change.ground.turn.user) >= _REWORDED
    )
    return (
        _OUTSIDE
        if on_outside_word or (reads_outside(change.ground.turn) and not change.was_asked and not is_theirs)
        else ""
    )


def _mass_deletion(changes: Sequence[Change], target: Target) -> list[Change]:
    """Those of one file's changes that together take too much of it.

    Overwriting an entry with something unlike it counts as removing it, unless only one or two go.
    """
    if layout.kind_of(changes[0].path) != "list":
        return []
    removing = [change for change in changes if not change.was_asked and not change.keeps_text]
    lost = [each for each in removing if each.old and overlap(each.old.text, each.new) < _REWORDED]
    lost = lost if len(lost) > 2 else [change for change in lost if not change.new]
    total = len(parse(target.read(changes[0].path)).entries)
    too_many = (
        _count(lost) == total or _count(lost) > total * target.settings.consolidation.max_deletion_ratio
    )
    return lost if too_many else []


def _count(changes: Iterable[Change]) -> int:
    return len({change.old for change in changes})
