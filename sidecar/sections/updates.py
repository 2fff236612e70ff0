"""What a running session is told about memory that changed after its snapshot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sidecar.history.journal import Journal
from sidecar.history.repository import Repository
from sidecar.memory import layout
from sidecar.memory.budgets import readable
from sidecar.memory.document import normalise
from sidecar.memory.entries import one_line
from sidecar.memory.likeness import overlap
from sidecar.memory.merge import merge_file, rewordings
from sidecar.memory.notes import parse_note
from sidecar.memory.wrapping import inert, wrap
from sidecar.sections.render import TAGS
from sidecar.sections.texts import TEXTS

Told = Mapping[str, Sequence[str]]  # by path: what earlier blocks announced


class Update(NamedTuple):
    path: str
    old: str  # empty for an addition
    new: str  # empty for a withdrawal

    def line(self) -> str:
        where, old, new = _place(self.path), one_line(self.old), one_line(self.new)
        if old == new:
            return f"- Changed in {where}, so read it again before you rely on it: {new}"
        if old and new:
            return f"- Corrected in {where}: {new} (was: {one_line(old, 120)})"
        return f"- Added to {where}: {new}" if new else f"- Withdrawn from {where}: {one_line(old, 200)}"


def find_updates(
    repository: Repository, journal: Journal, commit: str, scopes: Sequence[str], session_id: str, told: Told
) -> list[Update]:
    """The net change since `commit`, but for what the session wrote itself."""
    head = repository.head
    known: dict[str, bytes | None] = {}  # each file as the session left it
    own = [journal.record(id) for id in reversed(journal.commits(session_id=session_id, after=commit))]
    for record in own:
        if record.provenance.origin != "revert":
            for path, (before, after) in journal.versions(repository.parent(record.id), record.id).items():
                seen = known[path] if path in known else repository.read(path, commit)
                known[path] = merge_file(path, before, seen, after, theirs_wins=True).data
    updates: list[Update] = []
    for path in sorted({*journal.paths_since(commit), *told}):
        if layout.scope_of(path) in scopes and layout.kind_of(path) not in ("daily", None):
            old = layout.as_text(known[path] or b"") if path in known else journal.good_text(path, commit)
            updates += _compare(path, old or "", journal.good_text(path, head), told.get(path, ()))
    return updates


def render_updates(updates: Sequence[Update], budget: int) -> str:
    """Withdrawals and corrections come first: believing a wrong fact is worse than missing a new one."""
    ranked = sorted(updates, key=lambda update: not update.old)
    lines = [inert(update.line()) for update in ranked]
    if not lines or len(_block(lines)) <= budget:
        return _block(lines) if lines else ""
    names = one_line(", ".join(dict.fromkeys(_place(update.path) for update in ranked)), 80)
    kept, room = [], budget - len(_block([TEXTS["updates_more"].format(count=len(lines), names=names)]))
    for line in lines:
        if len(line) < room:
            kept.append(line)
            room -= len(line) + 1
    return _block([*kept, TEXTS["updates_more"].format(count=len(lines) - len(kept), names=names)])


def _block(lines: Sequence[str]) -> str:
    return wrap("updates", "\n".join([TEXTS["updates"], *lines]))


def _place(path: str) -> str:
    if layout.kind_of(path) == "note":
        return "notes"
    return layout.file_name(path) if layout.kind_of(path) == "persona" else TAGS.get(path, "project")


def _compare(path: str, old: str, new: str, told: Sequence[str]) -> Iterator[Update]:
    """Earlier blocks stay in the conversation, so what one announced must be withdrawn once it is gone."""
    before, after = _shown(path, old), _shown(path, new)
    gone = {key: text for key, text in (before | {normalise(t): t for t in told}).items() if key not in after}
    is_note = layout.kind_of(path) == "note"
    reworded = rewordings(old, new) if gone and not is_note else {}
    for key, text in after.items():
        if key not in before:
            was = next(iter(gone), "") if is_note else normalise(reworded.get(key, ""))
            yield Update(path, gone.pop(was) if was in gone and overlap(was, text) >= 0.3 else "", text)
        elif is_note and parse_note(path, old).body != parse_note(path, new).body:
            yield Update(path, text, text)
    yield from (Update(path, text, "") for text in gone.values())


def _shown(path: str, text: str) -> dict[str, str]:
    if layout.kind_of(path) != "note":
        return {block.key: block.text for block in readable(text)}
    note = parse_note(path, text)
    row = f"{note.name}: {note.description}"
    return {normalise(row): row} if text and not note.hidden(now=0) else {}
