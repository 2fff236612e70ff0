"""Opening a whole memory file in an editor, and saving it."""

from sidecar.errors import Conflict, Invalid
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.document import parse
from sidecar.memory.merge import merge_file
from sidecar.memory.text import one_line, plain, with_line_ends
from sidecar.operations import Result, operation
from sidecar.operations.parts import Parts
from sidecar.operations.places import resolve_place


@operation
def read_file(parts: Parts, *, path: str) -> Result:
    """A memory file's text, and the `base` that `save_file` wants back."""
    path = _file(parts, path)
    with parts.history.writing(path) as repository:
        return {"path": path, "text": plain(repository.text(path)), "base": repository.blob_of(path)}


@operation
def save_file(parts: Parts, *, path: str, text: str, base: str | None = None) -> Result:
    """Save an edited file. Changes since `base` are merged in; one to the same entry is a conflict."""
    path = _file(parts, path)
    with parts.history.writing(path) as repository:
        if base and base not in parts.history.journal.blobs(path):
            raise Conflict(f"{path} never had the version that this edit started from. Open it again.")
        opened = repository.data(base or None)
        style = parse(layout.as_text(opened or b"") or "")
        edited = style.bom + with_line_ends(plain(text), style.line_end)
        merged = merge_file(path, opened, repository.read(path), edited.encode())
        for clash in merged.clashes:
            raise Conflict(
                f'Nothing was saved: "{one_line(clash.base or path, 80)}" has been changed since you opened '
                f'{layout.file_name(path)}, and now reads "{one_line(clash.ours or "(removed)", 200)}".'
            )
        commit = parts.history.commit({path: merged.data}, Provenance("user"))
    return {"commit": commit, "path": path, "merged": merged.data != edited.encode()}


def _file(parts: Parts, typed: str) -> str:
    path = typed if layout.kind_of(typed) else resolve_place(parts, typed)
    if not layout.kind_of(path) or (
        layout.file_name(path).lower() == "memory.md" and layout.kind_of(path) == "note"
    ):
        raise Invalid(f"{typed!r} is not a memory file.")
    return path
