"""Reviews, summaries, proposals, and what is held back."""

import click

from sidecar.cli.group import call, cli, yes_option
from sidecar.cli.history import print_change
from sidecar.cli.output import as_json, confirm, entries, line, say, table, warn, when


@cli.command()
@click.option(
    "--since",
    metavar="DATE",
    help="Also review sessions from before the install, and turns that were set aside.",
)
@click.option("--nightly", is_flag=True, help="Run the nightly pass instead.")
@click.option("--dry-run", is_flag=True, help="Ask the model, but write nothing.")
@yes_option
def consolidate(since: str | None, nightly: bool, dry_run: bool, yes: bool) -> None:
    """Review what is pending now, and wait."""
    if since and not nightly:
        cost = call("consolidate", since=since, estimate=True)
        warn(f"{cost['turns']:,} turns in {cost['sessions']:,} sessions: about {cost['tokens']:,} tokens.")
        confirm("Review them?", yes=yes or not cost["turns"])
    if as_json(result := call("consolidate", since=since, nightly=nightly, dry_run=dry_run)):
        return
    entries(result)
    for label, key in (("Proposal: ", "proposals"), ("", "refused"), ("A cited file is gone: ", "flagged")):
        for text in result.get(key, ()):
            say(label + line(text), "yellow")
    for path in result["waiting"]:
        say(f"Changes wait until {path} is repaired. `dsh-sidecar status` says how.", "yellow")
    done = "Nothing was written" if dry_run else f"{len(result['commits'])} commit(s)"
    say(
        f"{result['calls']} model call(s), {result['tokens']:,} tokens. {done}."
        if result["calls"] or result["commits"]
        else "Nothing to do."
    )


@cli.command()
@click.option("--since", metavar="DATE", help="Only sessions since then.")
@click.option("-n", "--limit", default=100, show_default=True, help="The most sessions.")
@yes_option
def summarize(since: str | None, limit: int, yes: bool) -> None:
    """Write the summaries that old sessions lack, newest first."""
    cost = call("summarize", since=since, limit=limit, estimate=True)
    warn(f"{cost['sessions']:,} sessions: about {cost['tokens']:,} tokens.")
    confirm("Summarize them?", yes=yes or not cost["sessions"])
    if not as_json(result := call("summarize", since=since, limit=limit)):
        say(f"Summarized {result['sessions']:,} sessions with {result['tokens']:,} tokens.")


@cli.command()
def proposals() -> None:
    """List the changes that wait for your approval, with their reasons and diffs."""
    if not as_json(result := call("proposals")):
        for proposal in result["proposals"]:
            print_change(proposal)
            say()
        say(
            "`dsh-sidecar approve ID` or `reject ID` settles one."
            if result["proposals"]
            else "No proposals wait."
        )


@cli.command()
@click.argument("id")
def approve(id: str) -> None:
    """Apply a proposal."""
    if not as_json(result := call("approve", id=id)):
        say(
            f"Approved as {result['commit'][:8]}."
            if result["commit"]
            else "Approved. Memory said that already."
        )


@cli.command()
@click.argument("id")
def reject(id: str) -> None:
    """Drop a proposal."""
    if not as_json(call("reject", id=id)):
        say("Rejected.")


@cli.command()
def holds() -> None:
    """List what you removed or rejected, and so is not learned again."""
    if not as_json(result := call("holds")):
        table(
            [
                (when(each["time"]), each["path"] or each["scope"] or "everywhere", each["text"])
                for each in result["holds"]
            ],
            ["blue", "cyan"],
        )
        say(
            "`dsh-sidecar lift TEXT` lets one be learned again."
            if result["holds"]
            else "Nothing is held back."
        )


@cli.command()
@click.argument("text")
@click.option("--scope", metavar="KEY", help="Only in this project, or in `global`.")
def lift(text: str, scope: str | None) -> None:
    """Let the held-back entry that contains TEXT be learned again."""
    if not as_json(result := call("lift", text=text, scope=scope)):
        say(f"No longer held back: {line(result['text'])}")
