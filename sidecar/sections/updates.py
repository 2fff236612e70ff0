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
from sidecar.memory.merge import rewordings
from sidecar.memory.notes import Note, parse_note
from sidecar.memory.wrapping import inert, wrap
from sidecar.sections.own_writes import own_writes
from sidecar.sections.render import TAGS
from sidecar.sections.texts import TEXTS

Told = Mapping[str, Sequence[str]]  # by path: the texts that earlier blocks added or withdrew

_MAX_TOLD = 100  # for each file


class Update(NamedTuple):
    path: str
    old: str  # empty for an addition
    new: str  # empty for a withdrawal

    def line(self) -> str:
        where, old, new = _place(self.path), one_line(self.old), one_line(self.new)
        if old == new:
            return TEXTS["update_changed"].format(where=where, new=new)
        if old and new:
            return TEXTS["update_corrected"].format(where=where, new=new, old=one_line(old, 120))
        if new:
            return TEXTS["update_added"].format(where=where, new=new)
        return TEXTS["update_withdrawn"].format(where=where, old=one_line(old, 200))


def find_updates(
    repository: Repository, journal: Journal, commit: str, scopes: Sequence[str], session_id: str, told: Told
) -> list[Update]:
    """The net change since `commit`, but for what the session wrote itself."""
    pinned = repository.changes(repository.head, commit)
    known = {path: repository.data(blob) for path, blob in pinned.items() if _is_shown(path, scopes)}
    own = own_writes(repository, journal, commit, session_id)
    known |= {path: data for path, data in own.files.items() if _is_shown(path, scopes)}
    then, updates = repository.commit(commit).commit_time, list[Update]()
    for path in sorted({*known, *(each for each in told if _is_shown(each, scopes))}):
        new = journal.good_text(path)
        old = layout.as_text(known[path] or b"") if path in known else new
        old = journal.good_text(path, commit) if old is None else old
        announced = [text for text in told.get(path, ()) if text not in own.texts]
        if layout.kind_of(path) == "note":
            updates += _compare_notes(
                path, _note(path, old, then), _note(path, new, journal.changed.get(path, 0)), announced
            )
        else:
            updates += _compare_files(path, old, new, announced)
    return updates


def told_after(told: Told, updates: Sequence[Update], block: str) -> dict[str, list[str]]:
    """Earlier blocks stay in the conversation, so what one said must be unsaid once it no longer holds."""
    texts = {path: list(each) for path, each in told.items()}
    for update in updates:
        if inert(update.line()) in block:
            texts.setdefault(update.path, []).extend(filter(None, [update.old, update.new]))
    return {path: list(dict.fromkeys(each))[-_MAX_TOLD:] for path, each in texts.items()}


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


def _is_shown(path: str, scopes: Sequence[str]) -> bool:
    return layout.scope_of(path) in scopes and layout.kind_of(path) not in ("daily", None)


def _compare_files(path: str, old: str, new: str, told: Sequence[str]) -> Iterator[Update]:
    before, after = ({one_line(block.text): block.text for block in readable(text)} for text in (old, new))
    announced = {one_line(text): text for text in told}
    gone = {normalise(text): text for line, text in (before | announced).items() if line not in after}
    reworded = rewordings(old, new) if gone else {}
    for line, text in after.items():
        if line not in before or line in announced:
            was = normalise(reworded.get(normalise(text), text))
            yield Update(path, gone.pop(was) if was in gone and overlap(was, text) >= 0.3 else "", text)
    yield from (Update(path, text, "") for text in gone.values())


def _compare_notes(path: str, old: Note | None, new: Note | None, told: Sequence[str]) -> Iterator[Update]:
    before, after = (f"{note.name}: {note.description}" if note else "" for note in (old, new))
    if before != after:
        yield Update(path, before, after)
    elif told or (old and new and old.body != new.body):
        yield Update(path, after or told[-1], after)


def _note(path: str, text: str, now: float) -> Note | None:
    """`now` is a commit's time, so that the block changes only when memory does."""
    note = parse_note(path, text)
    return note if text and not note.hidden(now) else None
