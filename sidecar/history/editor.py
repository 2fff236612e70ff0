"""A person's changes to entries and to whole files. Each is one commit. Also makes the starter files."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.errors import Conflict, OverBudget
from sidecar.history.note_store import NoteChange
from sidecar.history.overflow import Overflow
from sidecar.history.provenance import Provenance
from sidecar.history.writer import History
from sidecar.memory import entries, layout
from sidecar.memory.budgets import budget_of, require_room, size
from sidecar.memory.choices import Choices, merge_edit
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import Mention, find_item, substitute, tidy
from sidecar.memory.likeness import corrected
from sidecar.memory.notes import full_slug, is_described_by_opening, note_name, parse_note, rewrite, stem_of
from sidecar.memory.text import one_line, plain, with_line_ends
from sidecar.paths import shipped_text
from sidecar.settings.config import Config
from sidecar.settings.schema import Budgets, Starters


class Added(NamedTuple):
    commit: str | None
    duplicate: str = ""  # the entry that says it already
    similar: Sequence[str] = ()
    moved: Sequence[tuple[str, str]] = ()  # the learned entries that made room for it, each with its note


def checked_entry(path: str, text: str, budgets: Budgets, replaced: int = 0) -> str:
    """An entry that could never fit is refused at once. It may be as long as the one that it `replaced`."""
    if layout.kind_of(path) == "daily":
        require_room(path, "", text.strip(), budgets)
    elif size(text.strip()) > max(budget := budget_of(path, budgets), replaced):
        raise OverBudget(
            f"That entry has {size(text):,} characters, and the whole budget of {layout.file_name(path)} is "
            f"{budget:,}. Shorten it, or save it as a note."
        )
    return tidy(text)


class Editor:
    def __init__(self, history: History, overflow: Overflow, config: Config) -> None:
        self._overflow = overflow
        self._history = history
        self._config = config

    def add(self, path: str, text: str, *, force: bool = False) -> Added:
        """With `force`, a duplicate is added unless the two are alike to the letter."""
        entry = checked_entry(path, text, self._config.current.budgets)
        with self._history.writing(path) as repository:
            draft = Draft(repository.text)
            same = draft.duplicate(path, entry)
            if same and (not force or any(each.text == entry for each in draft.entries(path))):
                self._history.journal.confirm(path, same.text, "user")
                return Added(None, same.text)
            moved = self._make_room(path, entry) if layout.kind_of(path) == "list" else []
            draft.add(path, entry)
            return Added(self._commit(draft, path), similar=draft.similar(path, entry), moved=moved)

    def find(self, words: str, places: Sequence[str]) -> tuple[Mention, list[str]]:
        """The one item that has these words, and where else they are."""
        history = self._history
        history.reconcile()
        paths = sorted(path for files in history.repository.scopes.values() for path in files)
        texts = {path: history.journal.good_text(path) for path in paths if layout.is_under(path, places)}
        return find_item(texts, words, places[0] if len(places) == 1 else "memory", is_described_by_opening)

    def remove(self, words: str, places: Sequence[str]) -> tuple[str | None, Mention, list[str]]:
        """The commit, the item, and where else the words are."""
        with self._history.writing() as repository:
            found, elsewhere = self.find(words, places)
            draft = Draft(repository.text)
            draft.remove(found.path, found.block)
            return self._commit(draft, found.path), found, elsewhere

    def correct(self, words: str, text: str, places: Sequence[str]) -> tuple[str | None, Mention, str]:
        """`text` is the new words, or the whole new entry. Returns the commit, the old item and its new text."""
        with self._history.writing():
            found, _ = self.find(words, places)
            entry = corrected(found.block.text, words, tidy(text))
            return self._replace(found.path, found.block, entry), found, tidy(entry)

    def reword(self, path: str, old: str, text: str) -> str | None:
        with self._history.writing(path) as repository:
            return self._replace(path, Draft(repository.text).find(path, old), text)

    def change_entry(
        self,
        path: str,
        old: str,
        under: Sequence[str] | None,
        text: str | None,
        base: str | None,
        choices: Choices,
    ) -> str | None:
        """Reword or, without `text`, remove the entry that read exactly `old` below the headings `under`.

        If it has changed since the blob `base`, a rewording is merged like an edit of that version of the file.
        """
        with self._history.writing(path) as repository:
            draft = Draft(repository.text)
            if entry := exact_entry(draft.text(path), old, under):
                if text is not None:
                    return self._replace(path, entry, text)
                draft.remove(path, entry)
                return self._commit(draft, path)
            opened = layout.as_text(self._opened(path, base) or b"") or ""
            if text is None or not (entry := exact_entry(opened, old, under)):
                raise Conflict(
                    f'Nothing was saved: "{one_line(old, 80)}" has been changed or removed meanwhile.'
                )
            new = checked_entry(path, text, self._config.current.budgets, len(old))
            return self.save_file(path, substitute(opened, entry, new), base, choices)[0]

    def save_note(
        self, path: str, name: str, change: NoteChange, base: str, choices: Choices
    ) -> tuple[str | None, bool]:
        """Like `save_file`, for a note's fields. Another `name` renames its file."""
        opened = layout.as_text(self._opened(path, base) or b"") or ""
        fields, new_path = change.front_matter(), path
        if name != parse_note(path, opened).name:
            new_path = f"{path.rpartition('/')[0]}/{note_name(name)}.md"
            fields["name"] = full_slug(name)
        return self.save_file(
            path, rewrite(opened, fields, change.body, time.time()), base, choices, new_path
        )

    def save_file(
        self, path: str, text: str, base: str | None, choices: Choices, new_path: str | None = None
    ) -> tuple[str | None, bool]:
        """Save a file that was opened at the blob `base`. Returns the commit, and whether later changes were merged."""
        new_path = new_path or path
        with self._history.writing(path, new_path) as repository:
            opened = self._opened(path, base)
            style = parse(layout.as_text(opened or b"") or "")
            edited = (style.bom + with_line_ends(plain(text), style.line_end)).encode()
            merged = merge_edit(path, opened, repository.read(path), edited, choices)
            others = repository.files(layout.scope_of(path)).keys() - {path}
            if new_path != path and new_path.casefold() in map(str.casefold, others):
                raise Conflict(
                    f"There is a note {stem_of(new_path)} already. Edit that one, or choose another name."
                )
            provenance = Provenance("user", holds=None if new_path == path else False)
            return self._history.commit({path: None} | {new_path: merged}, provenance), merged != edited

    def _opened(self, path: str, base: str | None) -> bytes | None:
        if base and base not in self._history.journal.blobs(path):
            raise Conflict(f"{path} never had the version that this edit started from. Open it again.")
        return self._history.repository.data(base or None)

    def _make_room(self, path: str, entry: str) -> list[tuple[str, str]]:
        """In a commit of its own, since what moves is still not the person's text."""
        draft = Draft(self._history.repository.text)
        needed = size(entries.add(draft.text(path), entry, layout.file_name(path))) - size(draft.text(path))
        moved = self._overflow.make_room(
            draft, path, budget_of(path, self._config.current.budgets) - needed, {}
        )
        if moved:
            self._history.commit(draft.contents, Provenance("nightly", reason="room for the person's entry"))
        return moved

    def _replace(self, path: str, item: Block, text: str) -> str | None:
        draft = Draft(self._history.repository.text)
        draft.replace(path, item, checked_entry(path, text, self._config.current.budgets, len(item.text)))
        return self._commit(draft, path)

    def _commit(self, draft: Draft, path: str) -> str | None:
        if layout.kind_of(path) != "note":
            require_room(path, draft.original(path), draft.text(path), self._config.current.budgets)
        return self._history.commit(draft.contents, Provenance("user"))


def create_starters(history: History, switches: Starters) -> None:
    wanted = {
        layout.IDENTITY: switches.identity,
        layout.SOUL: switches.soul,
        layout.USER: switches.user,
        layout.MEMORY: switches.memory,
    }
    with history.writing(*wanted) as repository:
        contents = {
            path: shipped_text(f"starters/{layout.file_name(path)}").encode()
            for path, on in wanted.items()
            if on and not repository.blob_of(path) and not os.path.lexists(history.live.locate(path))
        }
        history.commit(contents, Provenance("edit", reason="starter files"), allow_lag=True)


def exact_entry(text: str, old: str, under: Sequence[str] | None) -> Block | None:
    """A copy under another heading is another entry."""
    found = (each for each in parse(text).entries if each.text == old)
    return next((each for each in found if under is None or each.under == tuple(under)), None)
