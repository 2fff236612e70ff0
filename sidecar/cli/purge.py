"""Purging a text."""

import sys

import click

from sidecar.cli.group import call, cli, yes_option
from sidecar.cli.output import as_json, confirm, say, warn
from sidecar.errors import Invalid


@cli.command()
@click.argument("text")
@click.option("--dry-run", is_flag=True, help="Only show where it is.")
@yes_option
def purge(text: str, dry_run: bool, yes: bool) -> None:
    """Remove TEXT, such as a leaked key, from memory and all its history. This cannot be undone.

    With - for TEXT it is read from standard input, which keeps it out of the shell's history.
    """
    if text == "-":
        text = click.prompt("Text", hide_input=True, err=True) if sys.stdin.isatty() else _read_pipe()
    found = call("purge", text=text)
    warn(
        f"It is in {len(found['files'])} memory file(s){''.join(f' {path}' for path in found['files'][:10])}, "
        f"{found['objects']} object(s) of the history and {found['pins']} pinned prompt(s).\n"
        "It becomes the word PURGED there, and in the index and state.db. Later commits get new ids."
    )
    if found["set_aside"]:
        warn(f"{found['set_aside']} set-aside repositories are rewritten too, and lose what cannot be read.")
    if dry_run:
        as_json(found)
        return
    confirm("Purge it for good?", yes=yes)
    result = call("purge", text=text, apply=True)
    if not as_json(result):
        for place in result["remaining"]:
            say(f"It is still in {place}", "red")
        if not result["remaining"]:
            say("Purged. No object or file of the sidecar holds it now.", "green")
        say("If it is a credential, revoke it, since these are beyond reach:")
        for place in result["beyond_reach"]:
            say(f"- {place}")
    sys.exit(bool(result["remaining"]))


def _read_pipe() -> str:
    """Misread, the text would be found nowhere, and that would pass for success."""
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError:
        raise Invalid("Standard input is not UTF-8. Run `dsh-sidecar purge -` and type the text.") from None
