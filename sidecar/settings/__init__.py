"""The settings, and `config.toml`, which holds only those that the user changed."""

from sidecar.settings.file import ConfigFile
from sidecar.settings.schema import Settings

__all__ = ["ConfigFile", "Settings"]
