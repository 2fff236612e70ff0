"""`doctor`'s checks. They run in the command's own process, so they work when the daemon cannot start."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sidecar.cli.checkup import harness, machine, stores
from sidecar.cli.checkup.findings import Finding, Patient
from sidecar.errors import SidecarError


class Check(NamedTuple):
    name: str
    look: Callable[[Patient], Iterator[Finding]]
    areas: tuple[str, ...] = ()  # of the daemon's own problems, those that are shown here
    advice: str = "Mend that, then run `dsh-sidecar doctor` again."  # for those, and for a look that fails


CHECKS = (
    Check("home", machine.folder, advice="Check the folder's owner and permissions."),
    Check("settings", machine.settings, ("settings",), "Correct that file, or delete the line."),
    Check("harness", harness.version),
    Check("plugin", harness.plugin, ("version",)),
    Check("rivals", harness.rivals, ("plugin",)),
    Check("state", stores.state),
    Check("repository", stores.repository, ("main",)),
    Check("index", stores.index, ("index", "logs"), "Mend that, then run `dsh-sidecar reindex`."),
    Check("sections", stores.sections, ("sections",), "Mend that, then run `dsh-sidecar refresh`."),
    Check("watching", machine.watching, ("watch",), "Run `dsh-sidecar config set daemon.watcher polling`."),
    Check("model", harness.model, ("review",), "`dsh-sidecar doctor --call-model` tries the route."),
    Check("daemon", machine.daemon),
)
_SHOWN_ELSEWHERE = {area for check in CHECKS for area in check.areas}
_HARMLESS = ("notice", "budget")


def examine(patient: Patient) -> list[tuple[str, Finding]]:
    """For each check, by name: all that is wrong, or else one line on what is right."""
    return [(check.name, finding) for check in CHECKS for finding in _run(check, patient)]


def _run(check: Check, patient: Patient) -> list[Finding]:
    try:
        found = list(check.look(patient))
    except (SidecarError, OSError) as error:
        found = [Finding("problem", re.sub(r"\s+", " ", str(error)), check.advice)]
    wrong = [each for each in found if each.level != "ok"]
    if not any(each.level == "problem" for each in wrong):  # else the daemon would only say it again
        wrong += _reported(check, patient)
    return wrong or [Finding("ok", "; ".join(each.message for each in found))]


def _reported(check: Check, patient: Patient) -> Iterator[Finding]:
    for problem in patient.status["problems"] if patient.status else ():
        area = problem["area"]
        if area in check.areas or (check.name == "daemon" and area not in _SHOWN_ELSEWHERE):
            harmless = area in _HARMLESS  # these end with their own advice
            yield Finding(
                "warning" if harmless else "problem", problem["message"], "" if harmless else check.advice
            )
