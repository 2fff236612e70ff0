"""Trying the sidecar with no harness and no key."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from sidecar.cli.group import cli
from sidecar.cli.output import OPTIONS, as_json, say, styled

if TYPE_CHECKING:
    from sidecar.cli.showcase.stage import Stage


@cli.command()
@click.option("--ui", is_flag=True, help="Open the page on the demo's home, until Ctrl-C.")
def demo(ui: bool) -> None:
    """Watch the real sidecar work in a scratch home. It needs no DSH and no key, and leaves nothing behind."""
    import signal

    from sidecar.cli.showcase.stage import SCRIPT, staged

    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # a closed terminal must clean up too
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    _tell(SCRIPT["opening"])
    with staged() as stage:
        (_serve if ui else _walk)(stage)
    _tell(f"\n{SCRIPT['closing']}", "green")


def _walk(stage: "Stage") -> None:
    from sidecar.cli.showcase.tour import tour

    steps = []
    for number, step in enumerate(tour(stage), 1):
        shown = [{"source": source, "text": click.unstyle(text)} for source, text in step.shown]
        steps.append({"title": step.title, "scripted": step.scripted, "shown": shown})
        if not OPTIONS.get("json"):
            label = styled(" [scripted conversations and model]", "magenta") if step.scripted else ""
            click.echo(f"\n{styled(f'{number}. {step.title}', bold=True)}{label}")
            for source, text in step.shown:
                click.echo("\n   " + styled(source, "cyan"))
                click.echo("\n".join(f"   {row}".rstrip() for row in text.strip().splitlines()))
    as_json({"home": str(stage.home.root), "steps": steps})


def _serve(stage: "Stage") -> None:
    from sidecar.cli.showcase.stage import SCRIPT
    from sidecar.cli.ui import open_page

    stage.call("remember", text=SCRIPT["typed"]["remember"], target="user")
    stage.edit_by_hand()
    stage.learn()
    with suppress(KeyboardInterrupt):
        url = open_page(stage.home)
        if not as_json({"home": str(stage.home.root), "url": url}):
            say(f"\n{url}\nCtrl-C ends the demo.")
        while True:
            time.sleep(30)
            stage.call("ping")  # or the daemon would think itself idle


def _tell(text: str, colour: str | None = None) -> None:
    if not OPTIONS.get("json"):
        say(text, colour)
