"""A person's changes to entries and to whole files. Each is one commit. Also makes the starter files."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.errors import Conflict, OverBudget
from sidecar.history.overflow import Overflow
from sidecar.history.provenance import Provenance
from sidecar.history.writer import History
from sidecar.memory import entries, layout
from sidecar.memory.budgets import budget_of, require_room, size
from sidecar.memory.document import Block, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import Mention, find_item, tidy
from sidecar.memory.likeness import corrected
from sidecar.memory.merge import merge_file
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
        return find_item(texts, words, places[0] if len(places) == 1 else "memory")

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

    def save_file(self, path: str, text: str, base: str | None) -> tuple[str | None, bool]:
        """Save a file that was opened at the blob `base`. Returns the commit, and whether later changes were merged."""
        with self._history.writing(path) as repository:
            if base and base not in self._history.journal.blobs(path):
                raise Conflict(f"{path} never had the version that this edit started from. Open it again.")
            opened = repository.data(base or None)
            style = parse(layout.as_text(opened or b"") or "")
            edited = (style.bom + with_line_ends(plain(text), style.line_end)).encode()
            merged = merge_file(path, opened, repository.read(path), edited)
            for conflict in merged.conflicts:
                raise Conflict(
                    f'Nothing was saved: "{one_line(conflict.base or path, 80)}" has been changed since you opened '
                    f'{layout.file_name(path)}, and now reads "{one_line(conflict.ours or "(removed)", 200)}".'
                )
            return self._history.commit({path: merged.data}, Provenance("user")), merged.data != edited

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
