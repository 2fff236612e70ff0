"""Reading a store's files, which people may have edited. Nothing here opens one for writing."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from sidecar.errors import Invalid, TooLarge
from sidecar.memory.headers import read_keys, split_header
from sidecar.memory.layout import MAX_FILE, as_text
from sidecar.memory.notes import note_name, slug
from sidecar.memory.text import plain

MAX_JSON = 256 << 20
T = TypeVar("T")


class Record(BaseModel):
    """The part of a peer's JSON that has a meaning here."""

    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


def read_bytes(file: Path, limit: int = MAX_FILE) -> bytes:
    if file.stat().st_size > limit:
        raise TooLarge(
            f"{file.name} is larger than the limit of {limit >> 20} MiB. Split it, and import again."
        )
    if not file.is_file():
        raise Invalid(f"{file.name} is not a regular file.")
    return file.read_bytes()


def read_text(file: Path, limit: int = MAX_FILE) -> str:
    text = as_text(read_bytes(file, limit))
    if text is None:
        raise Invalid(f"{file.name} is not UTF-8 text. Save it as UTF-8, and import again.")
    return plain(text)


def read_json(file: Path, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(read_text(file, MAX_JSON))
    except ValidationError as error:
        fault = error.errors()[0]
        place = f" at {'.'.join(map(str, fault['loc']))[:80]}" if fault["loc"] else ""
        raise Invalid(
            f"{file.name} cannot be read{place}: {fault['msg']}. Mend it, and import again."
        ) from None


def markdown_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*.[mM][dD]") if not file.name.startswith("."))


def read_note(file: Path) -> tuple[str, Mapping[str, Any]]:
    """Its text and its front matter."""
    if file.is_symlink():
        raise Invalid(
            "It is a symlink, and links are not followed. Put the file in its place, and import again."
        )
    text = read_text(file)
    return text, read_keys(split_header(text)[0])


def note_file(*names: object) -> str:
    """The place in a scope of a note with the first of these names that is usable."""
    for name in filter(None, names):
        with suppress(Invalid):
            return f"notes/{note_name(slug(str(name)))}.md"
    return f"notes/{note_name(f'note-{slug(str(names[-1]))}')}.md"


def first_folder(candidates: Iterable[Path], *signs: str) -> Path | None:
    """The first that holds something which matches one of these patterns."""
    return next((each for each in candidates if any(any(each.glob(sign)) for sign in signs)), None)
