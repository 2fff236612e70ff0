"""Proposals, holds, reviews and summaries, and trying a model on the shipped cases."""

import click

from sidecar.cli.group import call, cli, examples, home, yes_option
from sidecar.cli.history import print_change
from sidecar.cli.output import as_json, confirm, entries, line, say, table, warn, when
from sidecar.errors import Invalid


@cli.command()
def proposals() -> None:
    """List the changes that wait for your approval. Each comes with its reason and its diff."""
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
    """List what is held back from being learned again. That is what you removed or rejected."""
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
    """Let a held-back entry be learned again. TEXT is any part of the entry."""
    if not as_json(result := call("lift", text=text, scope=scope)):
        say(f"No longer held back: {line(result['text'])}")


@cli.command(epilog=examples("consolidate --dry-run", "consolidate --since 30d"))
@click.option(
    "--since",
    metavar="DATE",
    help="Also review sessions from before the install, and turns that were set aside.",
)
@click.option("--nightly", is_flag=True, help="Run the nightly pass instead.")
@click.option("--dry-run", is_flag=True, help="Ask the model, but write nothing.")
@yes_option
def consolidate(since: str | None, nightly: bool, dry_run: bool, yes: bool) -> None:
    """Review the conversations that are pending, and wait."""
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
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint. Default: model.base_url.")
@click.option("--model", metavar="NAME", help="The model there. Default: model.name.")
@click.option("--api-key-env", metavar="VARIABLE", help="The environment variable that holds its key.")
@click.option("--max-tokens", type=int, help="The longest reply. Default: model.max_tokens.")
def evaluate(
    base_url: str | None, model: str | None, api_key_env: str | None, max_tokens: int | None
) -> None:
    """Score a model's reviews of a few made-up conversations. Your memory is not involved."""
    from sidecar.evaluation import cases as evaluation
    from sidecar.settings import ConfigFile

    configured = ConfigFile(home().config).reload().model
    if not (base_url or configured.base_url):
        raise Invalid("There is no endpoint to evaluate. Give --base-url, such as http://127.0.0.1:8080/v1.")
    settings = {
        "model.base_url": base_url or configured.base_url,
        "model.name": model or configured.name,
        # Never send the configured key to another endpoint.
        "model.api_key_env": api_key_env
        or (configured.api_key_env if base_url in (None, configured.base_url) else ""),
        "model.max_tokens": configured.max_tokens if max_tokens is None else max_tokens,
        "model.timeout_seconds": configured.timeout_seconds,
    }
    results = []
    for each in evaluation.evaluate(settings):
        results.append(each)
        found = f"{each['found']} of {each['facts']} facts, {len(each['learned'])} saved"
        warn(f"{each['name']}: {'unusable reply' if each['unusable'] else found}")
    if as_json(total := evaluation.totals(results)):
        return
    precision = "none" if total["precision"] is None else f"{total['precision']:.0%}"
    table(
        [
            ("Precision", f"{precision} ({total['right']} of {total['learned']} saved facts are right)"),
            ("Recall", f"{total['recall']:.0%} ({total['found']} of {total['facts']} facts)"),
            ("Outdated entries taken out", f"{total['retired']} of {total['outdated']}"),
            ("Unusable replies", f"{total['unusable']} of {len(results)}"),
            ("Items stopped by the guards", f"{total['dropped']} dropped, {total['proposals']} proposed"),
            ("Damage", total["damage"]),
            ("Tokens", f"{total['tokens']:,}"),
        ],
        ["cyan"],
    )
    for each in results:
        for damage in each["damage"]:
            say(line(f"{each['name']}: {damage}"), "red")
