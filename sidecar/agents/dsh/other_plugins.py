"""The other memory plugins in a home: where they are switched on, and how they are configured."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sidecar.agents.dsh.plugin import add_row, inserted_rows, patch_rows
from sidecar.errors import Invalid
from sidecar.files import read_file
from sidecar.paths import Home

# Each package, and the id of the row that its bundle inserts.
ROW_IDS = {
    "dsh-file-memory": "memory",
    "dsh-memory-inject": "memory-inject",
    "dsh-auto-memory": "auto-memory",
}


class OtherPlugin(NamedTuple):
    patch: Path  # the file that inserts it or, for a bundle, its profile's patch
    id: str
    name: str


def other_plugins(home: Home) -> list[OtherPlugin]:
    """Those that are enabled in at least one profile."""
    return list(dict.fromkeys(other for other, row in _composed(home) if row.get("disabled") is not True))


def plugin_config(home: Home, name: str) -> dict[str, Any]:
    """A plugin's settings, whether or not it is enabled. The web profile's win over another's."""
    configs = [row.get("config") for other, row in _composed(home) if other.name == name]
    return {str(key): value for each in configs if isinstance(each, dict) for key, value in each.items()}


def panel_settings(home: Home, name: str) -> dict[str, Any]:
    """What DSH's own settings page saved for a plugin, before DSH 0.2."""
    file = home.root / "settings.yaml"
    try:
        return dict((YAML().load(read_file(file) or b"") or {}).get(ROW_IDS[name]) or {})
    except (YAMLError, ValueError, TypeError, AttributeError):
        raise Invalid(f"{file} is not a YAML mapping of settings.") from None


def disable_other_plugin(home: Home, name: str) -> list[OtherPlugin]:
    """The home's patch applies last, so one row there covers every profile."""
    others = [other for other in other_plugins(home) if other.name == name]
    for id in dict.fromkeys(other.id for other in others):
        if not id:
            raise Invalid(f"The row of {name} has no id. Remove it from {others[0].patch} by hand.")
        add_row(home, {"id": id, "disabled": True})
    return others


def _composed(home: Home) -> Iterator[tuple[OtherPlugin, dict[str, Any]]]:
    """Each profile's rows for those plugins, after its bundles, its own patch and the home's, in DSH's order."""
    profiles = [
        each for each in home.root.glob("profiles/*") if each.is_dir() and each.name != "node_modules"
    ]
    for profile in sorted(profiles, key=lambda each: (each.name == "web", each)) or [home.root]:
        own = profile / home.patch.name
        rows: dict[OtherPlugin, dict[str, Any]] = {
            OtherPlugin(own, ROW_IDS[name], name): {} for name in _bundles(profile) if name in ROW_IDS
        }
        for patch in dict.fromkeys([own, home.patch]):
            for row in patch_rows(patch):
                for plugin in inserted_rows(row):
                    for name in ROW_IDS.keys() & re.split(r"[/\\:@]", str(plugin.get("name"))):
                        rows[OtherPlugin(patch, str(plugin.get("id", "")), name)] = dict(plugin)
                for other, fields in rows.items():
                    if isinstance(row, dict) and row.get("id") == other.id:
                        fields.update(row)
        yield from rows.items()


def _bundles(profile: Path) -> list[str]:
    manifest = profile / "package.json"
    try:
        package = json.loads(read_file(manifest) or b"{}")
        return list(map(str, package.get("dsh", {}).get("profile", {}).get("bundles", [])))
    except (ValueError, TypeError, AttributeError) as error:
        raise Invalid(f"{manifest} is not a profile's manifest that can be read ({error}).") from None
