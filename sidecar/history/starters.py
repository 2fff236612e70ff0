"""The starter files, which are made only when absent."""

import os

from sidecar.history.provenance import Provenance
from sidecar.history.writer import History
from sidecar.memory import layout
from sidecar.paths import shipped_text
from sidecar.settings.schema import Starters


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
