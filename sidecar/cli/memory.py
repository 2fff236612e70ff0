"""Saving and forgetting entries, and seeing the prompt."""

import click

from sidecar.cli.group import call, cli, cwd, workspace_option
from sidecar.cli.output import as_json, entries, line, say, table, warn


@cli.command()
@click.argument("text")
@click.option(
    "-t",
    "--target",
    type=click.Choice(["global", "user", "project", "daily"]),
    help="Default: project with --workspace, else global.",
)
@workspace_option
@click.option(
    "--force", is_flag=True, help="Add it though an entry differs only in spacing, a capital or a stop."
)
def remember(text: str, target: str | None, workspace: str | None, force: bool) -> None:
    """Add an entry to memory."""
    target = target or ("project" if workspace else "global")
    result = call("remember", text=text, target=target, workspace=workspace or cwd(), force=force)
    if as_json(result):
        return
    if result["commit"]:
        say(f"Saved in {result['path']} as {result['commit'][:8]}.", "green")
    else:
        say(f"Not added, as {result['path']} has a duplicate: {line(result['duplicate'])}")
    for similar in result.get("similar", ()):
        say(f"Similar: {line(similar)}", "yellow")
    if result.get("similar"):
        say(
            "If the new entry takes the place of one, `dsh-sidecar forget` that. `replace` does both at once."
        )
    if result.get("warning"):
        warn(result["warning"])


@cli.command()
@click.argument("text")
@workspace_option
@click.option("--path", help="Look only in this file or project.")
def forget(text: str, workspace: str | None, path: str | None) -> None:
    """Remove the one entry that contains TEXT. It is not learned again until you say it again."""
    if not as_json(result := call("forget", text=text, workspace=workspace, path=path, cwd=cwd())):
        say(f"- {line(result['removed'])}", "red")
        say(f"Removed from {result['path']}. `dsh-sidecar revert {result['commit'][:8]}` brings it back.")
        for place in result["also"]:
            say(f"It is also in {line(place)}", "yellow")


@cli.command()
@click.argument("old")
@click.argument("new")
@workspace_option
@click.option("--path", help="Look only in this file or project.")
def replace(old: str, new: str, workspace: str | None, path: str | None) -> None:
    """Correct the one entry that contains OLD. NEW is the new words, or the whole new entry."""
    if not as_json(result := call("replace", old=old, text=new, workspace=workspace, path=path, cwd=cwd())):
        entries({"removed": [result["before"]], "added": [result["after"]]})
        say(
            f"Changed {result['path']} in {result['commit'][:8]}." if result["commit"] else "Nothing changed."
        )


@cli.command()
@workspace_option
def prompt(workspace: str | None) -> None:
    """Print exactly what a new session would be given, with each budget's use."""
    if as_json(result := call("prompt", workspace=workspace)):
        return
    for name, text in result["sections"].items():
        place = "live context" if name == "scope" else "system prompt"
        say(f"==> {name} ({place}){'' if text else ': empty'}", "cyan")
        say(f"{text}\n" if text else "")
    say("==> budgets", "cyan")
    table(
        (
            use["name"],
            f"{use['used']:,} of {use['budget']:,} {use['unit']}",
            f"{use['left_out']} left out" if use["left_out"] else "",
        )
        for use in result["budgets"]
    )
