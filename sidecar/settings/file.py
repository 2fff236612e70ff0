"""Reading and editing `config.toml`. Edits keep the user's comments and layout."""

import difflib
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from sidecar.errors import Invalid
from sidecar.files import read_file, write_file
from sidecar.settings.schema import Settings

DEFAULTS = Settings().flat()


class ConfigFile:
    """`current` is always the last good settings; `reload` raises rather than replace them with bad ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.current = Settings()
        self._lock = threading.Lock()

    def reload(self) -> Settings:
        with self._lock:
            self.current = self._validate(self._document())
            return self.current

    def change(self, values: Mapping[str, object]) -> Settings:
        """Set dotted keys, all or none. None returns a key to its default."""
        with self._lock:
            document = self._document()
            for key, value in values.items():
                table, _, name = key.partition(".")
                present = isinstance(document.get(table), dict) and name in document[table]
                if value is None and present:
                    del document[table][name]
                    continue
                require_key(key)
                if value is not None:
                    document.setdefault(table, tomlkit.table())[name] = value
            settings = self._validate(document)
            write_file(self.path.resolve(), tomlkit.dumps(document).encode())
            self.current = settings
            return settings

    def _document(self) -> Any:
        try:
            return tomlkit.parse((read_file(self.path) or b"").decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise Invalid(f"{self.path} is not UTF-8. Save it as UTF-8.") from None
        except TOMLKitError as error:
            raise Invalid(f"{self.path} is not valid TOML: {error}.") from None

    def _validate(self, document: Any) -> Settings:
        try:
            return Settings.model_validate(document.unwrap())
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"][:2]))
            if first["type"] == "extra_forbidden":
                if isinstance(first["input"], dict):
                    key = ".".join([key, *first["input"]][:2])
                raise Invalid(f"{self.path}: {_unknown(key)}") from None
            raise Invalid(f"{self.path}: {key} cannot be {first['input']!r}. {first['msg']}.") from None


def describe_settings(settings: Settings) -> dict[str, Any]:
    descriptions = Settings.descriptions()
    return {
        "settings": [
            {"key": key, "value": value, "default": DEFAULTS[key], "description": descriptions[key]}
            for key, value in settings.flat().items()
        ]
    }


def require_key(key: str) -> None:
    if key not in DEFAULTS:
        raise Invalid(_unknown(key))


def parse_value(key: str, typed: str) -> object:
    """What a person means by `typed` on a command line, going by the setting's type."""
    require_key(key)
    default = DEFAULTS[key]
    if isinstance(default, str):
        return typed
    if isinstance(default, list) and not typed.startswith("["):
        return [item.strip() for item in typed.split(",") if item.strip()]
    try:
        return tomlkit.value(typed.lower() if isinstance(default, bool) else typed).unwrap()
    except TOMLKitError:
        raise Invalid(f"{key} cannot be {typed!r}. Its default is {spell(default)}.") from None


def spell(value: Any) -> str:
    """A value as `config.toml` writes it."""
    return str(tomlkit.item(value).as_string())


def _unknown(key: str) -> str:
    def likeness(known: str) -> float:
        spellings = (known, known.partition(".")[2])
        return max(difflib.SequenceMatcher(None, key.lower(), spelling).ratio() for spelling in spellings)

    return f"there is no setting {key!r}. The nearest is {max(DEFAULTS, key=likeness)}."
