"""Keeping the home small."""

from sidecar.cli.group import call, cli
from sidecar.cli.output import as_json, say


@cli.command()
def upkeep() -> None:
    """Pack the repository and prune old pins now. The sidecar also does this every hour."""
    if not as_json(result := call("upkeep")):
        say(f"Packed {result['packed']:,} objects, and pruned {result['pruned_pins']:,} pins.")
