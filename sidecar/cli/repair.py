"""Mending session logs. It needs no daemon, and is the only command that writes under `sessions/`."""

import sys
from pathlib import Path
from typing import Any

import click

from sidecar.cli.group import cli, home
from sidecar.cli.output import as_json, say, table, warn
from sidecar.errors import SidecarError


@cli.command("repair-logs")
@click.option("--apply", is_flag=True, help="Mend the logs, and keep a backup of each.")
@click.option(
    "--wrap",
    is_flag=True,
    help="Wrap each event in one that DSH knows. DSH 0.1.5 and later need this to open a log of DSH 0.1.0.",
)
def repair_logs(apply: bool, wrap: bool) -> None:
    """Mark the events of dsh-file-memory 1.0 as ignorable, so that stock DSH opens those logs again.

    Without --apply, only list the logs.
    """
    from sidecar.harness.locations import logs_folder
    from sidecar.harness.logs import find_logs
    from sidecar.settings import ConfigFile

    sessions = logs_folder(home(), ConfigFile(home().config).reload().harness)
    checked = [_mend(log, apply=apply, wrap=wrap) for log in sorted(find_logs(sessions))]
    logs = [each for each in checked if each["events"] or each["error"]]
    result = {
        "checked": len(checked),
        "applied": apply,
        "logs": logs,
        "need_wrap": sum(each["needs_wrap"] for each in checked),
    }
    if not as_json(result):
        _print(result)
    if any(each["error"] for each in logs):
        sys.exit(1)


def _mend(log: Path, *, apply: bool, wrap: bool) -> dict[str, Any]:
    from sidecar.harness.repair import count_legacy_events, repair

    found: dict[str, Any] = {
        "path": str(log),
        "events": 0,
        "backup": None,
        "error": None,
        "needs_wrap": False,
    }
    try:
        if count_legacy_events(log, wrap=True):
            is_first_format = log.name.startswith("session.jsonl")
            found["needs_wrap"] = is_first_format and not wrap
            wrap = wrap and is_first_format
            found["events"] = count_legacy_events(log, wrap=wrap)
            if apply and found["events"]:
                home().create()
                found["backup"] = str(repair(log, _backups(), wrap=wrap))
    except (SidecarError, OSError) as error:
        found["error"] = str(error)
    return found


def _backups() -> Path:
    return home().sidecar / "log-backups"


def _print(result: Any) -> None:
    good = [each for each in result["logs"] if not each["error"]]
    table([(f"{each['events']} event(s)", each["path"]) for each in good], ["cyan"])
    for each in result["logs"]:
        if each["error"]:
            warn(f"{each['path']} was left as it is: {each['error']}")
    if not result["logs"]:
        say(f"None of {result['checked']} log(s) has an event to mend.")
    elif good and result["applied"]:
        say(f"Mended {len(good)} of {result['checked']} log(s). Backups are in {_backups()}.")
    elif good:
        say(
            f"{len(good)} of {result['checked']} log(s) need mending. Nothing was changed: close DSH, and add --apply."
        )
    if result["need_wrap"]:
        say(
            f"{result['need_wrap']} log(s) are in the format of DSH 0.1.0. The mark is enough for that version; "
            "DSH 0.1.5 and later open them only after --wrap."
        )
