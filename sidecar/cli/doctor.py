"""Finding out what is wrong, and mending it."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from sidecar.cli.group import cli, home, yes_option
from sidecar.cli.output import as_json, line, say, styled, warn
from sidecar.errors import SidecarError

if TYPE_CHECKING:
    from sidecar.cli.checkup.findings import Finding

_COLOURS = {"ok": "green", "fixed": "green", "warning": "yellow", "problem": "red"}
_INDENT = " " * 21


@cli.command()
@click.option("--fix", is_flag=True, help="Mend what is safe, and ask about the rest.")
@click.option("--call-model", is_flag=True, help="Also make one tiny model call, to try the route.")
@yes_option
def doctor(fix: bool, call_model: bool, yes: bool) -> None:
    """Check the plugin, DSH, the repository, the index and the model route. Exits with 1 on a problem."""
    from sidecar.cli.checkup import examine
    from sidecar.cli.checkup.findings import Patient

    before = examine(Patient(home())) if fix else []
    tried = [(name, each) for name, each in before if _mend(each, yes=yes)]
    found = examine(Patient(home(), call_model=call_model))
    left = {(name, each.message) for name, each in found}
    fixed = [(name, each.message) for name, each in tried if (name, each.message) not in left]
    problems = [each for _, each in found if each.level == "problem"]
    result = {
        "ok": not problems,
        "checks": [
            {
                "name": name,
                "level": each.level,
                "message": each.message,
                "advice": each.advice,
                "fixable": bool(each.fix),
            }
            for name, each in found
        ],
        "fixed": [{"name": name, "message": message} for name, message in fixed],
    }
    if not as_json(result):
        for name, message in fixed:
            _print(name, "fixed", message)
        for name, each in found:
            _print(name, each.level, each.message, each.advice)
        fixable = 0 if fix else sum(bool(each.fix) for each in problems)
        hint = f" `dsh-sidecar doctor --fix` can mend {fixable}." if fixable else ""
        count = f"{len(problems)} problem{'s' * (len(problems) > 1)}." if problems else "No problems."
        restart = " Restart DSH to load the plugin." if any(name == "plugin" for name, _ in fixed) else ""
        say(f"\n{count}{hint}{restart}", "red" if problems else "green")
    sys.exit(bool(problems))


def _mend(finding: "Finding", *, yes: bool) -> bool:
    """Whether its fix was carried out."""
    if not finding.fix or (finding.question and not yes and not _agrees(finding.question)):
        return False
    try:
        finding.fix()
    except (SidecarError, OSError) as error:
        warn(f"A fix failed. {str(error).splitlines()[0]}")
        return False
    return True


def _agrees(question: str) -> bool:
    """With nobody there to answer, the answer is no, and the other fixes go on."""
    with suppress(click.Abort):
        return click.confirm(line(question), err=True)
    click.echo(err=True)
    return False


def _print(name: str, level: str, message: str, advice: str = "") -> None:
    click.echo(f"{styled(f'{level:<9}', _COLOURS[level])}{name:<12}{_wrapped(message)}")
    if advice:
        click.echo(_INDENT + click.style(_wrapped(advice), fg="cyan"))


def _wrapped(text: str) -> str:
    import shutil
    import textwrap

    if not sys.stdout.isatty():
        return line(text)
    width = max(40, shutil.get_terminal_size().columns - len(_INDENT) - 1)
    return f"\n{_INDENT}".join(
        textwrap.wrap(line(text), width, break_long_words=False, break_on_hyphens=False)
    )
