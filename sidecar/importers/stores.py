"""The kinds of store that can be imported, and finding them."""

from pathlib import Path
from typing import Any, Protocol

from sidecar.errors import Invalid, NotFound
from sidecar.importers import auto_memory, claude_code, exported, file_memory, memory_inject
from sidecar.importers.findings import Findings, Surroundings
from sidecar.importers.reading import read_json


class Reader(Protocol):
    NAME: str

    def find(self, around: Surroundings) -> Path | None:
        """The store, where its tool keeps it."""

    def store_in(self, path: Path) -> Path | None:
        """The store that a person means by `path`."""

    def read(self, store: Path, around: Surroundings, /) -> Findings: ...


_ALL: list[Reader] = [file_memory, memory_inject, auto_memory, claude_code, exported]
READERS = {reader.NAME: reader for reader in _ALL}


def locate(source: str | None, typed: str | None, around: Surroundings) -> tuple[Reader, Path]:
    """With no source, `typed` is an exported file: ours, or that of dsh-memory-inject's panel."""
    path = Path(typed).expanduser().resolve() if typed else None
    if path and not path.exists():
        raise NotFound(f"{path} does not exist.")
    if not source and path and path.is_file():
        if path.suffix.lower() == ".md":
            raise Invalid(f"{path.name} is not an export. To make it a note, copy it into the home's notes/.")
        source = memory_inject.NAME if "memoryDir" in read_json(path, dict[str, Any]) else exported.NAME
    if source not in READERS:
        raise Invalid(f"Say what to import: {', '.join(list(READERS)[:-1])}, or a file that `export` wrote.")
    reader = READERS[source]
    if path:
        store = reader.store_in(path)
    else:  # version 1.0 of dsh-file-memory left no sign but in the logs
        store = reader.find(around) or (around.home.root if source == file_memory.NAME else None)
    if not store:
        where = f"{path} holds no" if path else "Found no"
        wanted = "the exported file" if source == exported.NAME else "the store's own folder"
        raise NotFound(f"{where} {source} store. Name {wanted} with --from.")
    return reader, store.resolve()
