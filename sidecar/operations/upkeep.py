"""Keeping the store small and sound."""

import re
import time

from sidecar.history.packing import pack, trim
from sidecar.history.salvage import ensure_sound, find_damage
from sidecar.operations import Result, operation
from sidecar.operations.parts import Parts
from sidecar.sections.pins import read_pins

_PIN_GRACE_SECONDS = 60  # a pin can be on disk before its session's log


@operation
def upkeep(parts: Parts) -> Result:
    """Pack the repository, and prune the pins of sessions whose logs are gone."""
    git_folder = parts.history.repository.git_folder
    with parts.sync.lock:  # which also keeps a purge away
        packed = pack(git_folder)
        if parts.home.sync.is_dir():
            pack(parts.home.sync / ".git")
    with parts.history.lock:
        trim(git_folder)
    return {"packed": packed, "pruned_pins": _prune_pins(parts)}


@operation
def check_repository(parts: Parts) -> Result:
    """Read the whole history. If it is damaged, set it aside and go on in a new one with what can be saved."""
    history = parts.history
    with parts.sync.lock:
        damage = find_damage(parts.home, last=history.repository.head)  # without holding up the writer
        with history.lock:
            replaced = bool(damage) and ensure_sound(
                parts.home, parts.state, deep=True, release=history.repository.git.free
            )
            if replaced:
                history.repository.open()
                history.journal.open()
                history.live.bases = dict(parts.state.rows("SELECT path, blob FROM bases"))
    parts.state.set_mark("repository checked", time.time())
    if replaced:
        parts.rescan()
        parts.index.memory_changed()
    return {"damage": damage if replaced else "", "replaced": replaced}


def _prune_pins(parts: Parts) -> int:
    """With the whole sessions folder missing, a disk is more likely unmounted than every log deleted."""
    if not parts.logs.is_dir():
        return 0
    # DSH spells other characters of an id as ~XXXX in its folder's name.
    names = (folder.name for folder in parts.logs.glob("*/*") if any(folder.glob("session*.jsonl*")))
    ids = {re.sub(r"~([0-9A-F]{4})", lambda code: chr(int(code[1], 16)), name) for name in names}
    gone = [
        file
        for file, pin in read_pins(parts.home.pins)
        if pin["session"] not in ids
        and not parts.index.session(pin["session"])
        and file.stat().st_mtime < time.time() - _PIN_GRACE_SECONDS
    ]
    for file in gone:
        file.unlink(missing_ok=True)
    return len(gone)
