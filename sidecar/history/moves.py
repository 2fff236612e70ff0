"""Facts that change their file within a scope, as when a full file's entries go to topic notes."""

from collections.abc import Mapping

from sidecar.history.holds import added_facts
from sidecar.memory.layout import kind_of, scope_of
from sidecar.memory.text import identity


def moves_in(texts: Mapping[str, tuple[str, str]]) -> dict[tuple[str, str], str]:
    """From each file's text before and after a commit. By a fact's old file and its text: its new file."""
    files = {path: pair for path, pair in texts.items() if kind_of(path) in ("list", "note")}
    if len(files) < 2:
        return {}
    arrived = {
        (scope_of(path), identity(text)): path
        for path, pair in files.items()
        for text in added_facts(path, *pair)
    }
    return {
        (path, text): to
        for path, (before, after) in files.items()
        for text in added_facts(path, after, before)
        if (to := arrived.get((scope_of(path), identity(text))))
    }
