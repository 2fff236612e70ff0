"""What is wrong with a file that a person saved. It is committed as it is, whatever this finds."""

from sidecar.memory.document import parse, plain, without_conflict_markers
from sidecar.memory.entries import Malformed, region
from sidecar.memory.layout import as_text, kind_of
from sidecar.memory.notes import parse_note
from sidecar.memory.redaction import has_credential


def find_fault(path: str, data: bytes) -> str:
    text = as_text(data)
    if text is None:
        cause = " (it holds NUL bytes, as UTF-16 does)" if b"\0" in data else ""
        return (
            f"It is not UTF-8 text{cause}, so its last UTF-8 version stays in the prompt. Save it as UTF-8."
        )
    if has_credential(text):
        return (
            "It seems to hold a credential, which is kept as typed, and so can reach the model and the history. "
            "`dsh-sidecar purge` removes it from both."
        )
    if without_conflict_markers(text) != text:
        return "It holds git conflict markers. The prompt has both sides until you settle them."
    if kind_of(path) == "note":
        return parse_note(path, text).problem
    if kind_of(path) == "list":
        try:
            region(parse(text), "It")
        except Malformed as error:
            return str(error)
    for number, line in enumerate(plain(text).split("\n"), 1):
        if line.startswith("\x1b"):
            return (
                f"Line {number} starts with a terminal colour code, so it is not an entry. Remove the code."
            )
    return ""
