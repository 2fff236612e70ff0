"""Trying a model on the shipped cases before trusting it with reviews."""

import click

from sidecar.cli.group import cli, home
from sidecar.cli.output import as_json, line, say, table, warn
from sidecar.errors import Invalid


@cli.command()
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint. Default: model.base_url.")
@click.option("--model", metavar="NAME", help="The model there. Default: model.name.")
@click.option("--api-key-env", metavar="VARIABLE", help="The environment variable that holds its key.")
@click.option("--max-tokens", type=int, help="The longest reply. Default: model.max_tokens.")
def evaluate(
    base_url: str | None, model: str | None, api_key_env: str | None, max_tokens: int | None
) -> None:
    """Score an endpoint's reviews of a few made-up conversations. Your memory is not involved."""
    from sidecar.operations import evaluation
    from sidecar.settings import ConfigFile

    own = ConfigFile(home().config).reload().model
    if not (base_url or own.base_url):
        raise Invalid("There is no endpoint to evaluate. Give --base-url, such as http://127.0.0.1:8080/v1.")
    settings = {
        "model.base_url": base_url or own.base_url,
        "model.name": model or own.name,
        # The configured key is for the configured endpoint alone.
        "model.api_key_env": api_key_env or (own.api_key_env if base_url in (None, own.base_url) else ""),
        "model.max_tokens": own.max_tokens if max_tokens is None else max_tokens,
        "model.timeout_seconds": own.timeout_seconds,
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
