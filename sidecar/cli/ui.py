"""Opening the page."""

import click

from sidecar.cli.client import Client
from sidecar.cli.group import cli, home
from sidecar.cli.output import as_json, say, warn
from sidecar.paths import Home


@cli.command()
@click.option("--no-open", is_flag=True, help="Only print the address.")
def ui(no_open: bool) -> None:
    """Open the memory page in a browser."""
    url = page_url(home()) if no_open else open_page(home())
    if not as_json({"url": url}):
        say(url)


def page_url(home: Home) -> str:
    """Starts the daemon if it is absent. The token is in the fragment, which a browser sends to no server."""
    client = Client(home)
    client.call("ping")
    return "{url}/#token={token}".format(**client.endpoint())


def open_page(home: Home) -> str:
    """Show the page in the default browser, and return its address."""
    import webbrowser

    url = page_url(home)
    if not webbrowser.open(url):
        warn("No browser could be started. Open the address yourself; it gives full access to your memory.")
    return url
