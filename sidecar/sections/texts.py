"""The short texts that a model is shown, from `config/texts.toml`."""

import tomllib

from sidecar.paths import shipped_text

TEXTS: dict[str, str] = tomllib.loads(shipped_text("texts.toml"))
