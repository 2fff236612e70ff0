"""Looking back, and undoing."""

import sys
from typing import Any

import click

from sidecar.cli import output
from sidecar.cli.group import call, cli, cwd, home, workspace_option
from sidecar.cli.output import as_json, entries, line, say, styled, table, when
from sidecar.errors import Unavailable

_ORIGINS = ["edit", "user", "agent", "review", "nightly", "revert", "import", "sync"]


@cli.command()
@click.argument("path", required=False)
@click.option("-n", "--limit", default=20, show_default=True, help="How many changes.")
@click.option("--origin", type=click.Choice(_ORIGINS), help="Only changes of this origin.")
@click.option("--session", "session_id", metavar="ID", help="Only what this session changed.")
def log(path: str | None, **filters: object) -> None:
    """List the changes to a file, a project or everything, newest first."""
    if not as_json(result := call("log", path=path, cwd=cwd(), **filters)):
        rows = [
            (each["id"][:8], when(each["time"]), each["origin"], each["subject"])
            for each in result["commits"]
        ]
        table(rows, ["yellow", "blue", "cyan"])


@cli.command()
@click.argument("commit", default="HEAD")
def show(commit: str) -> None:
    """Show one change, with its evidence and its diff."""
    if not as_json(result := call("show", commit=commit)):
        print_change(result)


@cli.command()
@click.argument("old", default="HEAD~1")
@click.argument("new", default="HEAD")
@click.option("--path", help="Only this file or project.")
def diff(old: str, new: str, path: str | None) -> None:
    """Show what differs between two commits or dates."""
    if not as_json(result := call("diff", old=old, new=new, path=path, cwd=cwd())):
        output.diff(result["diff"])


@cli.command()
@click.argument("commit", required=False)
@click.option(
    "--session", "session_id", metavar="ID", help="Undo all that this session taught, and drop its proposals."
)
@click.option(
    "--hold/--no-hold",
    default=None,
    help="Whether what goes is kept from being learned again. Default: yes, unless an import or an undo is undone.",
)
def revert(commit: str | None, session_id: str | None, hold: bool | None) -> None:
    """Undo one change, and keep all later ones."""
    if not as_json(result := call("revert", commit=commit, session_id=session_id, hold=hold)):
        entries(result)
        for text in result["kept"]:
            say(f"Kept, as it was changed since: {line(text)}")
        for text in result["confirmed"]:
            say(f"Kept, as it was also said elsewhere: {line(text)}")
        if not result["commit"] and not result["dropped"]:
            say("It has taught nothing yet, and what it has said so far will not be learned.")
        if result["dropped"]:
            say(f"Dropped {len(result['dropped'])} proposal(s).")
        if result["commit"]:
            say(f"Undone by {result['commit'][:8]}.")


@cli.command()
@click.argument("to")
@click.argument("path", required=False)
@click.option("--hold", is_flag=True, help="Keep what goes from being learned again.")
def restore(to: str, path: str | None, hold: bool) -> None:
    """Put a file, a project or everything back as it was at TO, a commit or a date."""
    if not as_json(result := call("restore", to=to, hold=hold, path=path, cwd=cwd())):
        entries(result)
        commit = (result["commit"] or "")[:8]
        say(
            f"Restored. `dsh-sidecar revert {commit}` undoes that."
            if commit
            else "It is as it was then already."
        )


@cli.command()
@click.argument("text")
@workspace_option
@click.option("--path", help="Look only in this file or project.")
def why(**arguments: object) -> None:
    """Trace the entry that contains TEXT: who saved it, on what words, and who has been given it."""
    if not as_json(found := call("why", cwd=cwd(), **arguments)):
        rows = {
            "Entry": found["text"],
            "File": found["path"],
            "Commit": f"{found['commit'][:8]}, {when(found['time'])}",
            "Origin": found["origin"],
            "Session": found["session_id"],
            "Quote": found["quote"],
            "Replaced": found["replaced"],
            "Removed by": (found["removed_by"] or "")[:8],
            "Restored by": (found["restored_by"] or "")[:8],
            "Given to": ", ".join(found["seen_by"]) or "no session yet",
        }
        table([row for row in rows.items() if row[1]], ["cyan"])


@cli.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def git(arguments: tuple[str, ...]) -> None:
    """Run stock git in the memory's repository."""
    import shutil
    import subprocess

    if not (program := shutil.which("git")):
        raise Unavailable("git is not installed. Only this command and sync need it.")
    call("refresh", wait=False)
    code = subprocess.call([program, *arguments], cwd=home().repo)
    call("refresh", wait=False)
    sys.exit(code)


def print_change(change: Any) -> None:
    """A commit or a proposal."""
    click.echo(f"{styled(change['id'][:8], 'yellow')} {styled(change['subject'], bold=True)}")
    rows = [
        ("Time", when(change["time"])),
        ("Origin", change["origin"]),
        ("Session", change["session_id"]),
        ("Reason", change["reason"]),
    ]
    rows += [("Reverts", commit[:8]) for commit in change["reverts"]]
    rows += [("Quote", quote) for quote in dict.fromkeys(change["evidence"].values())]
    table([row for row in rows if row[1]], ["cyan"])
    output.diff(change["diff"])
