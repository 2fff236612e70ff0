"""`doctor`'s checks. They run in the command's own process, so they work when the daemon cannot start."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sidecar.doctor import agents, harness, machine, stores
from sidecar.doctor.findings import CheckContext, Finding
from sidecar.errors import SidecarError


class Check(NamedTuple):
    name: str
    run: Callable[[CheckContext], Iterator[Finding]]
    areas: tuple[str, ...] = ()  # the areas of the daemon's own problems that this check reports
    advice: str = "Mend that, then run `dsh-sidecar doctor` again."  # for those, and if `run` raises


CHECKS = (
    Check("home", machine.folder, advice="Check the folder's owner and permissions."),
    Check("settings", machine.settings, ("settings",), "Correct that file, or delete the line."),
    Check("harness", harness.version),
    Check("plugin", harness.plugin, ("version",)),
    Check("rivals", harness.competing_plugins, ("plugin",)),
    Check("agents", agents.connected, ("agents",)),
    Check("state", stores.state),
    Check("repository", stores.repository, ("main",)),
    Check("index", stores.index, ("index", "logs"), "Mend that, then run `dsh-sidecar reindex`."),
    Check("meaning", stores.meaning, ("meaning",), "Run `dsh-sidecar meaning on` again, or `meaning off`."),
    Check("sections", stores.sections, ("sections",), "Mend that, then run `dsh-sidecar refresh`."),
    Check("watching", machine.watching, ("watch",), "Run `dsh-sidecar config set daemon.watcher polling`."),
    Check("model", harness.model, ("review",), "`dsh-sidecar doctor --call-model` tries the route."),
    Check("daemon", machine.daemon),
)
_COVERED_AREAS = {area for check in CHECKS for area in check.areas}
_WARNING_AREAS = ("notice", "budget")  # their messages end with their own advice


def run_checks(context: CheckContext) -> list[tuple[str, Finding]]:
    """Each check's name with each of its warnings and problems, or with one `ok` finding."""
    return [(check.name, finding) for check in CHECKS for finding in _run(check, context)]


def _run(check: Check, context: CheckContext) -> list[Finding]:
    try:
        found = list(check.run(context))
    except (SidecarError, OSError) as error:
        found = [Finding("problem", re.sub(r"\s+", " ", str(error)), check.advice)]
    wrong = [each for each in found if each.level != "ok"]
    if not any(each.level == "problem" for each in wrong):  # the daemon would report the same problem
        wrong += _daemon_problems(check, context)
    return wrong or [Finding("ok", "; ".join(each.message for each in found))]


def _daemon_problems(check: Check, context: CheckContext) -> Iterator[Finding]:
    for problem in context.status["problems"] if context.status else ():
        area = problem["area"]
        if area in check.areas or (check.name == "daemon" and area not in _COVERED_AREAS):
            harmless = area in _WARNING_AREAS
            yield Finding(
                "warning" if harmless else "problem", problem["message"], "" if harmless else check.advice
            )
