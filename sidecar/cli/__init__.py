"""`dsh-sidecar`: a thin client of the API. Nothing heavy is imported until a command needs it."""

import importlib
import io
import os
import sys

import click

from sidecar.cli.group import cli
from sidecar.cli.output import report_error
from sidecar.errors import SidecarError


def commands(wanted: str | None = None) -> click.Group:
    """Each module here adds its commands to the group when it is imported. That stops at the `wanted` one."""
    files = [name for name in os.listdir(__path__[0]) if name.endswith(".py")]  # noqa: PTH208
    for module in sorted(
        {name[:-3] for name in files} - {"__init__"}, key=lambda name: (name != wanted, name)
    ):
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
