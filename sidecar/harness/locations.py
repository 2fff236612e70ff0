"""Where DSH keeps what the sidecar reads."""

from pathlib import Path

from sidecar.paths import Home
from sidecar.settings.schema import Harness


def logs_folder(home: Home, settings: Harness) -> Path:
    return home.root / Path(settings.sessions_dir).expanduser()


def registry_file(home: Home, settings: Harness) -> Path:
    return home.root / Path(settings.storages_dir).expanduser() / "workspace.json"
