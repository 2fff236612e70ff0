"""Other plugins' settings as ours, and which of them a home takes."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ValidationError

from sidecar.importers.store import StoreContents
from sidecar.settings.file import DEFAULTS, spell
from sidecar.settings.schema import Settings

# A file from elsewhere must not choose which program runs, or where a key and the conversations are sent.
_BY_HAND = (
    "harness.command",
    "harness.sessions_dir",
    "harness.storages_dir",
    "model.base_url",
    "model.api_key_env",
    "model.harness_key_env",
)
# Each is of no use, or means something else, without the other.
_ROUTES = [
    {"model.provider", "model.name", "model.base_url"},
    {"search.provider", "search.model"},
    {"consolidation.provider", "consolidation.model"},
    {"consolidation.nightly_provider", "consolidation.nightly_model"},
]


def translate(
    found: StoreContents, theirs: Mapping[str, Any], table: Mapping[str, str], handled: Collection[str] = ()
) -> None:
    """`table` has our keys, separated by spaces, for each of theirs. Their milliseconds become seconds."""
    for key, value in theirs.items():
        if value in ("", None) or key in handled:
            continue
        found.counts["settings"] += 1
        if key not in table:
            found.skip(f"The setting {key}", "It has no counterpart. docs/switching.md gives the reason.")
        for ours in table.get(key, "").split():
            in_seconds = key.endswith("Ms") and str(value).replace(".", "", 1).isdecimal()
            found.settings[ours] = float(value) / 1000 if in_seconds else value


def choose(found: StoreContents, wanted: Mapping[str, object], current: Settings) -> dict[str, object]:
    """Those of `wanted` that are valid, change something, and that the person has not set."""
    flat, chosen = current.flat(), {}
    own = {f"{table}.{key}" for table, values in current for key in values.model_fields_set}
    for key, value in wanted.items():
        try:
            value = with_values(Settings(), {key: value}).flat()[key]
        except (ValidationError, KeyError):
            known = (
                "It cannot have that value here." if key in DEFAULTS else "This version has no such setting."
            )
            found.skip(f"The setting {key} = {str(value)[:80]}", known)
            continue
        if value == flat[key]:
            continue
        yours = sorted(own & next((route for route in _ROUTES if key in route), {key}))
        if yours:
            why = f"You have set {yours[0]} to {spell(flat[yours[0]])}, and that stays."
        elif key in _BY_HAND or (key == "model.name" and wanted.get("model.base_url")):
            why = "An import never sets a path or an endpoint."
        else:
            chosen[key] = value
            continue
        found.skip(f"The setting {key} = {spell(value)}", f"{why} `dsh-sidecar config set` changes it.")
    return chosen


def with_values(settings: Settings, values: Mapping[str, object]) -> Settings:
    tables = settings.model_dump()
    for key, value in values.items():
        table, _, name = key.partition(".")
        tables[table][name] = value
    return Settings.model_validate(tables, strict=False)  # a hand-edited file may quote its numbers
