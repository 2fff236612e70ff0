"""DSH's workspace registry, and which workspace a session belongs to."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from sidecar.errors import Invalid
from sidecar.files import read_file
from sidecar.settings.schema import Scope


@dataclass(frozen=True)
class Registry:
    titles: dict[str, str] = field(default_factory=dict)  # by workspace path
    bindings: dict[str, str] = field(default_factory=dict)  # session id: workspace path


def read_registry(path: Path) -> Registry:
    """Only the web profile keeps a registry, so a missing one is an empty one."""
    data = read_file(path)
    if data is None:
        return Registry()
    try:
        workspaces = json.loads(data)["tables"].get("workspaces", {}).values()
        return Registry(
            {str(Path(each["path"])): each.get("title", "") for each in workspaces},
            {id: str(Path(each["path"])) for each in workspaces for id in each["sessionIds"]},
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Invalid(f"{path} is not a workspace registry that this version can read ({error!r}).") from None


def directory_project(cwd: str) -> str:
    """The project of a directory under `scope.by_directory`: its git root, else itself."""
    start = Path(cwd).resolve()
    return str(next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start))


def is_excluded(scope: Scope, cwd: str, preset: str) -> bool:
    """Whether a session gets no memory. The plugin applies the same rule while the sidecar is down."""
    if preset and (
        preset not in scope.only_presets if scope.only_presets else preset in scope.exclude_presets
    ):
        return True
    return any(part in fold_path(cwd + "/") for part in excluded_directories(scope))


def excluded_directories(scope: Scope) -> list[str]:
    parts = map(fold_path, filter(None, scope.exclude_directories))
    return [fold_path(str(Path.home())) + part[1:] if part.startswith("~/") else part for part in parts]


def fold_path(path: str) -> str:
    return path.replace("\\", "/").lower()
