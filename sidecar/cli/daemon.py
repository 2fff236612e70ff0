"""Starting, stopping and asking after the daemon."""

import os
import sys
import time
from contextlib import suppress
from typing import Any

import click

from sidecar.cli.client import Client, Hung, NotRunning
from sidecar.cli.group import call, cli, home
from sidecar.cli.output import as_json, line, say, table, warn
from sidecar.cli.sync import describe_sync
from sidecar.errors import SidecarError

_LOCK_SECONDS = 0.5  # a command that looks whether the lock is taken holds it for a moment


@cli.command()
def up() -> None:
    """Install the plugin and start the sidecar in the background."""
    from sidecar.harness.plugin import install
    from sidecar.harness.version import check_version
    from sidecar.settings import ConfigFile

    place, client = home(), Client(home())
    warning = check_version(place, ConfigFile(place.config).reload().harness)
    try:
        client.call_running("stay")
    except NotRunning:
        client.start(on_demand=False)
        client.request("stay")  # the plugin's daemon may have won the race
    added = install(place)
    state = client.request("status")
    if warning:
        warn(warning)
    if as_json(state | {"plugin_added": added, "warning": warning}):
        return
    say(f"The sidecar is running for {place.root} (process {state['pid']}).", "green")
    say(f"The plugin is {'now' if added else 'already'} in {place.patch.name}. DSH loads it when it starts.")
    say(f"Edit {place.root / 'MEMORY.md'}, or try `dsh-sidecar remember`, `search`, `log` and `ui`.")
    with suppress(SidecarError):  # another tool's store is no reason to fail
        for source in dict.fromkeys(store["source"] for store in client.request("find_stores")["stores"]):
            say(f"{source} has memory here. `dsh-sidecar import {source} --dry-run` previews importing it.")
    _print_problems(state)
    if state["index"]["building"] and sys.stderr.isatty():
        follow_index(client)
    elif state["index"]["building"]:
        say("Sessions are being indexed in the background. `dsh-sidecar status` shows how far.")


@cli.command()
@click.option(
    "--on-demand", is_flag=True, help="Exit after daemon.idle_minutes with no harness and no request."
)
def run(on_demand: bool) -> None:
    """Run the sidecar in the foreground."""
    from filelock import FileLock, Timeout

    from sidecar.processes import ALREADY_RUNNING

    place = home()
    place.create()
    try:
        lock = FileLock(place.lock, timeout=_LOCK_SECONDS).acquire()
    except Timeout:
        warn(f"A sidecar is already running for {place.root}. `dsh-sidecar stop` ends it.")
        sys.exit(ALREADY_RUNNING)
    place.endpoint.unlink(missing_ok=True)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's thread pool would only take memory
    from sidecar.daemon.lifecycle import serve

    with lock:
        serve(place, on_demand=on_demand, on_ready=lambda url: say(f"Serving {place.root} at {url}"))
        os._exit(0)  # a thread may still wait for a model, and must not outlive the lock


@cli.command()
def stop() -> None:
    """Stop the sidecar. DSH goes on with the last rendered memory."""
    stopped = Client(home()).stop()
    if not as_json({"stopped": stopped}):
        say("Stopped." if stopped else "The sidecar was not running.")


@cli.command()
def uninstall() -> None:
    """Remove the plugin and stop the sidecar. All memory and its history stay."""
    from sidecar.daemon.service import service_for
    from sidecar.harness import plugin

    place = home()
    service_for(place).uninstall()
    removed, stopped = plugin.uninstall(place), Client(place).stop()
    if not as_json({"plugin_removed": removed, "stopped": stopped}):
        say(
            "The plugin is removed. Restart DSH to unload it." if removed else "The plugin was not installed."
        )
        for profile in plugin.bundled_profiles(place):
            warn(
                f"Profile {profile} still has it: `dsh plugin --profile {profile} remove dsh-memory-sidecar`."
            )
        say(f"Your memory files stay where they are, and their history is in {place.repo}.")


@cli.command()
def status() -> None:
    """Show problems, the index, the review's backlog and the tokens spent. Never starts the sidecar."""
    try:
        state = Client(home()).call_running("status")
    except (NotRunning, Hung) as error:
        state = {
            "running": False,
            "home": str(home().root),
            "problems": [{"area": "daemon", "subject": "", "message": str(error)}],
        }
    if as_json(state):
        return
    if state["running"]:
        table(_summary(state), ["cyan"])
    _print_problems(state)


@cli.command()
def refresh() -> None:
    """Return once all that is on disk is committed, indexed and rendered."""
    if sys.stderr.isatty():
        call("refresh", wait=False)
        follow_index(Client(home()))
    if not as_json(result := call("refresh")):
        say(f"Up to date at {result['commit'][:8]}.")


@cli.command()
def dismiss() -> None:
    """Clear the notices that `status` shows."""
    if not as_json(result := call("dismiss")):
        say(f"Dismissed {len(result['dismissed'])} notice(s).")


def follow_index(client: Client) -> None:
    """A progress bar on standard error, until the index is built. Ctrl-C leaves the build running."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Indexing sessions", total=None)
        while (index := client.request("index_progress"))["building"]:
            bar.update(task, completed=index["done"], total=index["total"] or None)
            time.sleep(0.2)


def _summary(state: Any) -> list[tuple[str, str]]:
    index, backlog, spend = state["index"], state["backlog"], state["spend"]
    building = f", building ({index['done']:,} of {index['total']:,} logs)" if index["building"] else ""
    failure = backlog["last_failure"]
    return [
        ("Sidecar", f"{state['version']}, process {state['pid']}, {state['harnesses']} DSH connected"),
        ("Home", state["home"]),
        (
            "History",
            f"{state['commits']:,} commits, {state['workspaces']} workspaces, {state['proposals']} proposals waiting",
        ),
        ("Index", f"{index['sessions']:,} sessions, {index['messages']:,} messages{building}"),
        (
            "Review",
            f"{'on' if backlog['enabled'] else 'off'}, {backlog['turns']} turns waiting",
        ),
        *(
            [
                (
                    "Last failure",
                    f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(failure['time']))} {failure['message']}",
                )
            ]
            if failure
            else []
        ),
        ("Sync", describe_sync(state["sync"])),
        ("Tokens today", f"{_spent(spend['today'])}; limit {spend['limit']:,}"),
        ("This month", _spent(spend["month"])),
    ]


def _spent(tokens: dict[str, int]) -> str:
    purposes = ", ".join(f"{purpose} {count:,}" for purpose, count in tokens.items())
    return f"{sum(tokens.values()):,}" + (f" ({purposes})" if purposes else "")


def _print_problems(state: Any) -> None:
    for problem in state["problems"]:
        say(f"! {line(problem['message'])}", "yellow")
