"""`dsh-sidecar`: a thin client of the API. Nothing heavy is imported until a command needs it."""

import importlib
import io
import os
import sys

import click

from sidecar.cli.group import cli
from sidecar.cli.output import report_error
from sidecar.errors import SidecarError


def commands() -> click.Group:
    """Each module here adds its commands to the group when it is imported."""
    for name in sorted(os.listdir(__path__[0])):  # noqa: PTH208
        if name.endswith(".py") and name != "__init__.py":
            importlib.import_module(f"{__name__}.{name[:-3]}")
    return cli


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe the legacy code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        commands()(prog_name="dsh-sidecar", windows_expand_args=False)
    except (SidecarError, OSError) as error:
        report_error(error)
        sys.exit(1)
