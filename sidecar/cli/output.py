"""Printing: coloured and aligned on a terminal, plain in a pipe. Stored text is never a terminal command."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import click

OPTIONS: dict[str, Any] = {}  # --home and --json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def safe(text: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def line(text: object) -> str:
    return safe(" ".join(str(text).split()))


def styled(text: object, colour: str | None = None, **style: Any) -> str:
    return safe(text) if os.environ.get("NO_COLOR") else click.style(safe(text), fg=colour, **style)


def say(text: object = "", colour: str | None = None, **style: Any) -> None:
    click.echo(styled(text, colour, **style))


def warn(text: object) -> None:
    click.echo(styled(text, "yellow"), err=True)


def print_json(result: object) -> None:
    text = json.dumps(result, ensure_ascii=False, indent=2)
    click.echo(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def as_json(result: object) -> bool:
    """Print the result if `--json` was given, and say whether it was."""
    if wanted := bool(OPTIONS.get("json")):
        print_json(result)
    return wanted


def report_error(error: Exception) -> None:
    as_json({"error": {"code": getattr(error, "code", "failed"), "message": str(error)}})
    click.echo(styled("Error: ", "red") + safe(error), err=True)


def table(rows: Iterable[Sequence[object]], colours: Sequence[str | None] = ()) -> None:
    """Aligned columns on a terminal, and tabs in a pipe."""
    cells = [[line("" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        if sys.stdout.isatty():
            padded = [
                cell + " " * (width - _width(cell)) for cell, width in zip(row[:-1], widths, strict=False)
            ] + row[-1:]
            click.echo("  ".join(map(styled, padded, [*colours, *[None] * len(row)])))
        else:
            click.echo("\t".join(row))


def entries(change: Any) -> None:
    """What a commit, a proposal or a review removed and added."""
    for sign, key in (("-", "removed"), ("+", "added")):
        for text in change[key]:
            say(f"{sign} {line(text)}", _DIFF_COLOURS[sign])


def diff(text: str) -> None:
    for row in text.splitlines():
        is_header = row.startswith(("+++ ", "--- "))
        say(row, None if is_header else _DIFF_COLOURS.get(row[:1]), bold=is_header)


def when(iso: str) -> str:
    return iso[:16].replace("T", " ")


def confirm(question: str, *, yes: bool) -> None:
    """Stop unless the person agrees. The question goes to standard error, so that `--json` stays JSON."""
    if not yes:
        click.confirm(safe(question), abort=True, err=True)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
