"""What is wrong with a file that a person saved. It is committed as it is, whatever this finds."""

from sidecar.memory.document import parse, without_conflict_markers
from sidecar.memory.entries import Malformed, region
from sidecar.memory.layout import as_text, kind_of
from sidecar.memory.notes import parse_note
from sidecar.memory.redaction import has_credential


def find_fault(path: str, data: bytes) -> str:
    text = as_text(data)
    if text is None:
        return "It is not UTF-8 text, so its last UTF-8 version stays in the prompt. Save it as UTF-8."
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
    return ""
