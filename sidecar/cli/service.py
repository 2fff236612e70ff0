"""Starting the sidecar at login."""

import click

from sidecar.cli.client import Client
from sidecar.cli.group import cli, home
from sidecar.cli.output import as_json, say
from sidecar.errors import SidecarError


@cli.group()
def service() -> None:
    """Start the sidecar at login, so that scheduled work runs while DSH is closed."""


@service.command()
@click.option("--dry-run", is_flag=True, help="Only print the definition.")
def install(dry_run: bool) -> None:
    """Install and start a systemd user unit, a launchd agent or a Windows task."""
    from sidecar.daemon.service import service_for

    place = home()
    unit = service_for(place)
    if not dry_run:
        place.create()
        was_running = Client(place).stop()  # the service's own daemon needs the lock
        try:
            unit.install()
        except SidecarError:
            if was_running:
                Client(place).start(on_demand=False)
            raise
    if not as_json(
        {"name": unit.name, "file": str(unit.file), "definition": unit.definition, "installed": not dry_run}
    ):
        say(
            unit.definition
            if dry_run
            else f"{unit.name} is running, and starts at login. It is defined in {unit.file}."
        )


@service.command()
def uninstall() -> None:
    """Remove the service. DSH still starts the sidecar when it needs it."""
    from sidecar.daemon.service import service_for

    removed = service_for(home()).uninstall()
    if not as_json({"removed": removed}):
        say("The service is removed." if removed else "No service was installed.")
