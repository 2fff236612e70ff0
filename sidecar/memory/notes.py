"""Notes: one Markdown file each, with optional YAML front matter."""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from sidecar.errors import Invalid
from sidecar.memory.days import end_of
from sidecar.memory.document import normalise, parse, plain, with_line_ends
from sidecar.memory.entries import one_line
from sidecar.memory.layout import file_name, is_device

NoteType = Literal["user", "feedback", "project", "reference"]
MAX_FRONT_MATTER = 64 << 10
MAX_DESCRIPTION = 200

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|\.\.')
_LINK = re.compile(r"\[\[([^\[\]\n|#]{1,120})(?:[|#][^\[\]\n]{0,120})?\]\]")
_YES, _NO = {"true", "yes", "y", "on", "1", "是"}, {"false", "no", "n", "off", "0", "否"}
_ALIASES = {"muted": "disabled", "expires": "validuntil"}


@dataclass(frozen=True)
class Note:
    path: str
    name: str  # from the file's name
    alias: str = ""  # the front matter's name, by which links may know it
    description: str = ""
    body: str = ""
    type: str = "reference"
    pinned: bool = False
    muted: bool = False
    status: str = ""  # `superseded` and `disputed` hide a note
    expires: float | None = None
    updated: float | None = None
    problem: str = ""

    @property
    def links(self) -> list[str]:
        return list(dict.fromkeys(slug(name) for name in _LINK.findall(self.body)))

    def hidden(self, now: float) -> str:
        """Why the index leaves this note out, if it does."""
        if self.expires is not None and self.expires <= now:
            return "expired"
        return "muted" if self.muted else self.status if self.status in ("superseded", "disputed") else ""


class Use(NamedTuple):
    changed: float
    reads: int
    last_read: float

    @property
    def latest(self) -> float:
        return max(self.changed, self.last_read)


def slug(name: str) -> str:
    words = re.findall(r"[^\W_]+", normalise(name).removesuffix(".md"))
    return "-".join(words)[:64].rstrip("-")


def note_name(typed: str) -> str:
    """The name under which a new note is saved. It must be a safe file name on every system."""
    name = slug(typed)
    if _UNSAFE.search(typed):
        cause = 'it holds ".." or one of / \\ : * ? " < > |'
    elif is_device(name) or is_device(typed):
        cause = "Windows reserves it"
    elif name == "memory":
        cause = "it would be taken for MEMORY.md"
    elif not name:
        cause = "it has no letter or digit"
    else:
        return name
    raise Invalid(f"A note cannot be named {typed[:80]!r}: {cause}. Use a few words, like release-steps.")


@lru_cache(maxsize=1 << 14)
def parse_note(path: str, text: str) -> Note:
    """Never fails: what cannot be read is named in `problem`, and unreadable front matter mutes the note."""
    name = slug(file_name(path)) or file_name(path)[:-3]
    front, body = _split(text)
    try:
        fields = {_field(key): value for key, value in _load(front, YAML(typ="safe")).items()}
    except Invalid as error:
        return Note(path, name, body=body.strip(), muted=True, problem=str(error))
    problems = []

    def read(key: str, convert: Callable[[Any], Any], default: Any) -> Any:
        try:
            return default if fields.get(key) in (None, "") else convert(fields[key])
        except Invalid as error:
            problems.append(f"{key}: {error}")
            return default

    first_line = body.strip().partition("\n")[0].lstrip("#-*> ")
    return Note(
        path,
        name,
        alias=slug(read("name", str, "")),
        description=one_line(read("description", str, read("title", str, first_line)), MAX_DESCRIPTION),
        body=body.strip(),
        type=read("type", _type, "reference"),
        pinned=read("pinned", _flag, False),
        muted=read("disabled", _flag, False),
        status=normalise(read("status", str, "")),
        expires=read("validuntil", end_of, None),
        updated=read("updated", end_of, None),
        problem=" ".join(problems),
    )


def rewrite(
    text: str, fields: Mapping[str, object], body: str | None = None, now: float | None = None
) -> str:
    """The note with these keys set, or removed if None. Other keys, comments and line ends survive."""
    front, old_body = _split(text)
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    mapping = _load(front, yaml)
    spelled = {_field(key): key for key in mapping}
    before = dict(mapping)
    for key, value in fields.items():
        if value is None:
            mapping.pop(spelled.get(_field(key), key), None)
        else:
            mapping[spelled.get(_field(key), key)] = value
    if dict(mapping) == before and body in (None, old_body.strip()):
        return text
    if now is not None and "updated" in spelled:  # our own notes take their age from the history
        mapping[spelled["updated"]] = int(now * 1000)
    dumped = io.StringIO()
    if mapping:
        yaml.dump(mapping, dumped)
    rest = old_body if body is None else f"\n{body.strip()}\n"
    document = parse(text)
    return document.bom + with_line_ends(f"---\n{dumped.getvalue()}---\n{rest}", document.line_end)


def _split(text: str) -> tuple[str, str]:
    text = plain(text)
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def _load(front: str, yaml: YAML) -> Any:
    if len(front.encode()) > MAX_FRONT_MATTER:
        raise Invalid("Its front matter is larger than the limit of 64 KiB.")
    try:
        if "*" in front and any(isinstance(event, AliasEvent) for event in YAML(typ="safe").parse(front)):
            raise Invalid("Its front matter uses a YAML alias (*name). Put the value in quotes.")
        mapping = yaml.load(front) if front.strip() else None
    except (YAMLError, ValueError, TypeError, LookupError, RecursionError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = (
            f"{getattr(error, 'problem', '')}, line {mark.line + 2}" if mark else one_line(str(error), 120)
        )
        raise Invalid(f"Its front matter is not valid YAML ({cause}).") from None
    if not isinstance(mapping, dict | None):
        raise Invalid("Its front matter is not a list of `key: value` lines.")
    return CommentedMap() if mapping is None else mapping


def _field(key: object) -> str:
    name = re.sub(r"[\s_-]", "", str(key)).lower()
    return _ALIASES.get(name, name)


def _flag(value: object) -> bool:
    word = normalise(str(value))
    if word not in _YES | _NO:
        raise Invalid(f"{value!r} is neither true nor false.")
    return word in _YES


def _type(value: object) -> str:
    word = normalise(str(value))
    if word not in get_args(NoteType):
        raise Invalid(f"{value!r} is not one of {', '.join(get_args(NoteType))}.")
    return word
