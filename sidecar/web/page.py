"""The page, with its style and scripts inline, because DSH serves it at a single path."""

import base64
import hashlib
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal, Union, get_args, get_origin

from starlette.responses import HTMLResponse, Response

from sidecar.history.provenance import Origin
from sidecar.memory.notes import NoteType
from sidecar.settings.schema import Settings

_FOLDER = Path(__file__).parent
_VIEWS = ("memory", "history", "proposals", "sessions", "settings")
# Each is listed after those that it imports.
_SCRIPTS = (
    *("texts", "api", "dom", "projects", "live", "route", "drafts", "dialogs", "filters"),
    *(
        "changes",
        "editors",
        "digest",
        "prompt",
        "transcript",
        "chart",
        "learning",
        "meaning",
        "sharing",
        "health",
    ),
    *_VIEWS,
    "app",
)
# The scripts are modules, so that a linter can check each alone. Joined, they share one scope.
_MODULE_SYNTAX = re.compile(r"^import [^']*'.*\n|^export ", re.MULTILINE)


def page_response() -> Response:
    html, policy = _render()
    return HTMLResponse(html, headers={"Content-Security-Policy": policy, "Cache-Control": "no-store"})


@cache
def _render() -> tuple[str, str]:
    import jinja2  # most daemons never show the page

    style = _read("page.css")
    script = _MODULE_SYNTAX.sub("", "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, undefined=jinja2.StrictUndefined
    )
    html = templates.get_template("page.html").render(
        views=_VIEWS,
        style=style,
        script=script,
        texts=tomllib.loads(_read("texts.toml")) | tomllib.loads(_read("settings.toml")),
        messages=tomllib.loads(_read("messages.toml")),
        choices={"origin": get_args(Origin), "type": get_args(NoteType)} | _setting_choices(),
    )
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
        "require-trusted-types-for 'script'"
    )
    return html, policy


def _setting_choices() -> dict[str, list[object]]:
    return {
        f"{name}.{key}": choices
        for name, table in Settings()
        for key, field in type(table).model_fields.items()
        if (choices := _choices(field.annotation))
    }


def _choices(annotation: object) -> list[object]:
    """All the values of a type, if it has only a few."""
    if get_origin(annotation) is Union:
        return [value for each in get_args(annotation) for value in _choices(each)]
    if annotation is bool:
        return [True, False]
    return list(get_args(annotation)) if get_origin(annotation) is Literal else []


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
