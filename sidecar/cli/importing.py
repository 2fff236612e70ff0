"""Switching from another tool."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from sidecar.cli.group import call, cli
from sidecar.cli.output import as_json, line, say, table, warn

_SOURCES = ("dsh-file-memory", "dsh-memory-inject", "dsh-auto-memory", "claude-code", "json")


def _pairs(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for name, _sign, place in (each.partition("=") for each in typed):
        if not name or not place:
            raise click.BadParameter("Write it as PROJECT=DIR, or PROJECT=user.")
        folder = Path(place).expanduser()
        pairs[name] = str(folder.resolve()) if place != "user" and folder.is_dir() else place
    return pairs


@cli.command("import")
@click.argument("source", required=False)
@click.option("--from", "path", metavar="DIR", help="The store's own folder, or an exported file.")
@click.option("-n", "--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option(
    "--map",
    "projects",
    metavar="PROJECT=DIR",
    multiple=True,
    callback=_pairs,
    help="Put one of the store's projects in this workspace or, with PROJECT=user, in the user scope.",
)
@click.option("--again", is_flag=True, help="Also bring back what was imported before and removed since.")
@click.option(
    "--disable/--keep-enabled", default=None, help="Switch the old plugin off or not, without asking."
)
def import_store(source: str | None, path: str | None, disable: bool | None, **arguments: Any) -> None:
    """Import another tool's memory, or an export. Alone, list what there is to import.

    SOURCE is dsh-file-memory, dsh-memory-inject, dsh-auto-memory, claude-code, or a file that `export` wrote.
    """
    if not source and not path:
        _list_stores()
        return
    if source and source not in _SOURCES:
        if path or not Path(source).is_file():
            raise click.UsageError(f"{source!r} is neither a file nor one of {', '.join(_SOURCES)}.")
        source, path = None, source
    result = call(
        "import_store", source=source, path=path and str(Path(path).expanduser().resolve()), **arguments
    )
    may_disable = bool(result["rivals"]) and not result["dry_run"]
    if may_disable and disable:
        result["disabled"] = call("disable_plugin", name=result["source"])
    if as_json(result):
        return
    _print(result)
    if may_disable and disable is None and sys.stdin.isatty():
        question = f"\n{result['source']} is still enabled, so both would inject memory. Switch it off?"
        if click.confirm(question, default=True):
            result["disabled"] = call("disable_plugin", name=result["source"])
    if "disabled" in result:
        say(f"Switched {result['source']} off in {result['disabled']['patch']}. Restart DSH.")
    elif result["rivals"]:
        warn(f"{result['source']} is enabled, so both inject memory. Add --disable to switch it off.")


def _list_stores() -> None:
    if as_json(found := call("find_stores")):
        return
    states = {"stores": "not imported", "imported": "imported"}
    table([(each["source"], states[key], each["path"]) for key in states for each in found[key]], ["cyan"])
    for problem in found["problems"]:
        warn(problem)
    if found["stores"]:
        say(f"`dsh-sidecar import {found['stores'][0]['source']} --dry-run` shows what an import would do.")
    elif not found["imported"]:
        say("Found no other tool's memory. `dsh-sidecar import SOURCE --from DIR` reads one from elsewhere.")


def _print(result: Any) -> None:
    say(f"{result['source']} in {result['path']}", bold=True)
    say(f"Found: {', '.join(f'{label} {count}' for label, count in result['found'].items()) or 'nothing'}.")
    sections = _additions(result)
    for title, rows in sections.items():
        say(f"\n{title}", "cyan")
        for row in rows:
            say(f"  + {line(row)}", "green")
    if result["left"]:
        say("\nNot imported", "yellow")
    for each in result["left"]:
        say(f"  {line(each['what'])}\n    {line(each['why'])}")
    _print_unplaced(result["unplaced"])
    say()
    for each in result["unregistered"]:
        folder = line(each["folder"] or "its folder")
        say(
            f"{each['project']} is in use once {folder} is a workspace. --map {each['project']}=DIR moves it."
        )
    if result["found"].get("version 1.0 logs"):
        say(
            "Version 1.0 wrote into session logs. `dsh-sidecar repair-logs` checks whether DSH can open them."
        )
    if result["present"]:
        say(f"{result['present']} item(s) are here already, or were imported before.")
    if not sections:
        say("Nothing new to import.")
    elif result["dry_run"]:
        say("That was a preview: nothing was changed. Leave out --dry-run to import.")
    elif commit := (result["commit"] or "")[:8]:
        say(f"Imported as {commit}. `dsh-sidecar revert {commit}` takes the entries and notes out again.")
    else:
        say("Imported. No memory file had to change.")


def _additions(result: Any) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for each in result["entries"]:
        sections.setdefault(each["path"], []).append(each["text"])
    for each in result["files"]:
        folder, _, name = each["path"].rpartition("/")
        remarks = f" [{'; '.join(each['remarks'])}]" if each["remarks"] else ""
        sections.setdefault(f"{folder}/", []).append(f"{name}{remarks}: {each['text']}")
    counted = {
        "cursors": "reviewed there, and not paid for again",
        "summaries": "with a summary",
        "private": "with memory off",
    }
    sections = dict(sorted(sections.items())) | {
        "Deleted there, and so not learned again": result["holds"],
        "Proposals, for `dsh-sidecar proposals`": [each["reason"] for each in result["proposals"]],
        "Sessions": [f"{result[key]} {label}" for key, label in counted.items() if result[key]],
        "Settings": [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in result["settings"].items()
        ],
    }
    return {title: rows for title, rows in sections.items() if rows}


def _print_unplaced(projects: Any) -> None:
    if not projects:
        return
    say("\nProjects that are not a workspace here, and so were not imported", "yellow")
    for each in projects:
        folder = f", from {each['folder']}" if each["folder"] not in (None, each["project"]) else ""
        say(f"  {line(each['project'])}: {each['items']} item(s){line(folder)}")
    say(
        "  Add the folder as a workspace in DSH (or `dsh-sidecar config set scope.by_directory true`), and\n"
        "  import again. If it has moved, add --map PROJECT=DIR. --map PROJECT=user shows it in every project."
    )
