"""`dsh-sidecar`: a thin client of the API. Nothing heavy is imported until a command needs it."""

import importlib
import io
import sys

import click

from sidecar.cli.group import HELP_GROUPS, cli
from sidecar.cli.output import report_error
from sidecar.errors import SidecarError


def commands(wanted: str | None = None) -> click.Group:
    """Importing a module registers its commands. To start quickly, stop once the `wanted` command is there."""
    for module in sorted(HELP_GROUPS, key=lambda name: name != wanted):
        importlib.import_module(f"{__name__}.{module}")
        if wanted in cli.commands:
            break
    return cli


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe the legacy code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        commands(*sys.argv[1:2])(prog_name="dsh-sidecar", windows_expand_args=False)
    except (SidecarError, OSError) as error:
        report_error(error)
        sys.exit(1)
