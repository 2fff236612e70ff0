"""Notes, for people."""

from typing import Any

import click

from sidecar.cli.group import F, call, cli, workspace_option
from sidecar.cli.output import as_json, say, table, warn, when
from sidecar.errors import SidecarError


def _where(command: F) -> F:
    return workspace_option(
        click.option("--scope", type=click.Choice(["user", "project"]), help="Only this scope.")(command)
    )


@cli.group()
def notes() -> None:
    """List, show, edit, pin, mute, delete and prune notes."""


@notes.command("list")
@_where
def list_notes(**where: object) -> None:
    """List the notes, hidden ones too."""
    if not as_json(result := call("notes", **where)):
        _print_notes(result["notes"])


@notes.command()
@click.argument("name")
@_where
def show(**which: object) -> None:
    """Print a note."""
    if not as_json(note := call("note", **which)):
        _print_notes([note])
        say(f"\n{note['body']}")
        if note["problem"]:
            warn(note["problem"])


@notes.command()
@click.argument("name")
@_where
@click.option("--body", help="Create the note, or set its body, without an editor.")
@click.option("--description", help="Set its one-line description.")
@click.option("--type", type=click.Choice(["user", "feedback", "project", "reference"]), help="Set its type.")
@click.option("--expires", metavar="DATE", help="Hide it after this day. Empty clears that.")
def edit(name: str, workspace: str | None, scope: str | None, **fields: str | None) -> None:
    """Open a note in your editor, or set the given fields."""
    which = {"name": name, "workspace": workspace, "scope": scope}
    if any(value is not None for value in fields.values()):
        _print_saved(call("write_note", **which, **fields))
        return
    opened = call("read_file", path=call("note", **which)["path"])
    text = click.edit(opened["text"], extension=".md", require_save=False) or opened["text"]
    try:
        _print_saved(call("save_file", path=opened["path"], text=text, base=opened["base"]))
    except SidecarError:
        say(text)  # or the edit would be lost
        raise


@notes.command()
@click.argument("name")
@_where
@click.option("--off", is_flag=True, help="Unpin it.")
def pin(off: bool, **which: object) -> None:
    """Keep a note in the prompt's index, however many others there are."""
    _print_saved(call("write_note", pinned=not off, **which))


@notes.command()
@click.argument("name")
@_where
@click.option("--off", is_flag=True, help="Unmute it.")
def mute(off: bool, **which: object) -> None:
    """Keep a note, but out of the prompt."""
    _print_saved(call("write_note", muted=not off, **which))


@notes.command()
@click.argument("name")
@_where
def delete(**which: object) -> None:
    """Delete a note. `revert` brings it back."""
    _print_saved(call("delete_note", **which))


@notes.command()
@_where
@click.option("--days", type=int, help="Also those that were neither read nor changed for this long.")
@click.option("--apply", is_flag=True, help="Delete them, in one commit. Without this they are only listed.")
def prune(**arguments: object) -> None:
    """Find the unpinned notes that are expired or stale."""
    if as_json(result := call("prune_notes", **arguments)):
        return
    _print_notes(result["notes"])
    if result["commit"]:
        say(f"Deleted. `dsh-sidecar revert {result['commit'][:8]}` brings them back.")
    elif result["notes"]:
        say("Nothing was deleted. Add --apply to delete these.")


def _print_notes(found: list[Any]) -> None:
    rows = [
        (
            n["name"],
            n["path"].split("/")[n["scope"] == "project"],
            n["type"],
            when(n["updated"])[:10],
            n["hidden"] or ("pinned" if n["pinned"] else ""),
            n["description"],
        )
        for n in found
    ]
    table(rows, ["yellow", "cyan", None, "blue", "magenta"])
    if not found:
        say("No notes.")


def _print_saved(result: Any) -> None:
    if not as_json(result):
        say(
            f"Changed {result['path']} in {result['commit'][:8]}." if result["commit"] else "Nothing changed."
        )
