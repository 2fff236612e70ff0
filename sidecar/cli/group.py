"""The command group, and what its commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from sidecar import __version__
from sidecar.cli.client import Client
from sidecar.cli.output import OPTIONS
from sidecar.paths import Home

F = TypeVar("F", bound=Callable[..., Any])


def _keep(_: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        OPTIONS[option.name or ""] = value


def shared_options(command: F) -> F:
    """`--home` and `--json` work before a command's name, and after it."""
    home = click.option(
        "--home",
        metavar="DIR",
        expose_value=False,
        callback=_keep,
        help="The DSH home. Default: $DSH_HOME, else ~/.dsh.",
    )
    as_json = click.option(
        "--json", is_flag=True, expose_value=False, callback=_keep, help="Print the result as JSON."
    )
    return home(as_json(command))


class Group(click.Group):
    group_class = type

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        forwards_all = cmd.context_settings.get("allow_interspersed_args") is False
        super().add_command(cmd if forwards_all else shared_options(cmd), name)


@shared_options
@click.version_option(__version__, prog_name="dsh-sidecar")
@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
def cli() -> None:
    """Long-term memory for DeepSeek Harness that you can read, edit, trace and undo."""


def home() -> Home:
    return Home(OPTIONS.get("home"))


def call(operation: str, **arguments: object) -> Any:
    """Run an operation, starting the daemon if it is absent. After `uninstall`, that ends with the command."""
    client = Client(home())
    if client.home.uninstalled.exists() and not client.is_locked():
        click.get_current_context().call_on_close(client.stop)
    return client.call(operation, arguments)


def cwd() -> str:
    """A folder whose name is not UTF-8 must not stop the commands that are run in it."""
    return str(Path.cwd()).encode(errors="replace").decode()


def as_workspace(typed: str) -> str:
    """The daemon has another working directory. What is no folder here may be a project's key."""
    return str(Path(typed).resolve()) if Path(typed).is_dir() else typed


workspace_option = click.option(
    "-w",
    "--workspace",
    metavar="DIR",
    callback=lambda _context, _option, typed: typed and as_workspace(typed),
    help="A workspace, or a project's key.",
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
