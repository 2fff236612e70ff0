"""The snapshots that the plugin keeps in `pins/`, one JSON file per session."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidecar.memory.layout import GLOBAL, key_of, scope_of
from sidecar.memory.text import normalise, visible
from sidecar.memory.wrapping import inert


def read_pins(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for file in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):  # the plugin makes a damaged pin again
            if isinstance(pin := json.loads(file.read_bytes()), dict) and "session" in pin:
                yield file, pin


def sessions_given(folder: Path, path: str, *texts: str) -> list[str]:
    """The sessions whose snapshot, or a later update, held all of `texts` from the file at `path`."""
    wanted, key = [normalise(inert(visible(text))) for text in texts], key_of(scope_of(path))
    found = []
    for _, pin in read_pins(folder):
        if key in (GLOBAL, pin.get("key"), pin.get("current")):
            shown = [
                *pin.get("texts", {}).values(),
                pin.get("updates", ""),
                *pin.get("told", {}).get(path, []),
            ]
            given = normalise(inert("\n".join(shown)))
            if all(text in given for text in wanted):
                found.append(pin["session"])
    return found
