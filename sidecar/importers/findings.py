"""What a reader found in a store, in our terms. Nothing here knows where it will land."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sidecar.errors import SidecarError
from sidecar.paths import Home


@dataclass(frozen=True)
class Surroundings:
    """What a reader may know of the home that imports."""

    home: Home
    logs: Path
    workspaces: Sequence[str] = ()
    directories: Sequence[str] = ()  # where its sessions ran
    # By a project's label: where the person says it is.
    moved: Mapping[str, str] = field(default_factory=dict)


class Project(NamedTuple):
    """A project as its store knows it. Wherever one is optional, None is the user scope."""

    label: str  # the store's name for it
    folder: str = ""  # its directory, if the store tells
    key: str = ""  # only an export has one


class Entry(NamedTuple):
    project: Project | None
    file: str
    text: str
    pinned: bool = False


class File(NamedTuple):
    project: Project | None
    name: str  # inside the scope, such as USER.md or notes/release.md
    data: bytes
    reads: int = 0
    last_read: float = 0
    verbatim: bool = False  # it is in our format already, so it is not scrubbed
    source: str = ""  # its name in the store, if that is another


class Edit(NamedTuple):
    project: Project | None
    name: str  # a `File`'s `source`, else its `name`
    change: Callable[[str], str | None]


class Proposal(NamedTuple):
    id: str
    reason: str
    edits: Sequence[Edit]
    session_id: str | None = None


class Held(NamedTuple):
    """A fact that the person deleted there."""

    project: Project | None
    text: str
    time: float
    anywhere: bool = False  # the store does not say which project it was in


class Cursor(NamedTuple):
    turn: int
    skipped: Sequence[int] = ()  # earlier turns that no review has seen


class Left(NamedTuple):
    what: str
    why: str  # with the way to bring it, if there is one


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)  # in the store's own terms
    entries: list[Entry] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    holds: list[Held] = field(default_factory=list)
    summaries: dict[str, str] = field(default_factory=dict)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    private_sessions: list[str] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)

    def leave(self, what: object, why: str) -> None:
        self.left.append(Left(str(what), why))

    @contextmanager
    def trying(self, what: object) -> Iterator[None]:
        """One bad file or item is listed, and does not stop the rest."""
        try:
            yield
        except SidecarError as error:
            self.leave(what, str(error))
        except OSError as error:
            self.leave(what, f"It cannot be read: {error.strerror or error}.")
