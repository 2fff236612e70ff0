"""Which synced text no person wrote, so that background work may correct or move it on the other machines too."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic import BaseModel, TypeAdapter, ValidationError

from sidecar.history.holds import added_facts, items_of
from sidecar.history.journal import Journal
from sidecar.history.provenance import Fact, Provenance
from sidecar.history.repository import Contents, blob_id
from sidecar.memory.layout import MAX_FILE, as_text, kind_of, name_in_scope, scope_of


class _File(BaseModel):
    blob: str | None = None  # a note or a daily log, in a version that no person has written in
    facts: list[Fact] = []


_FILES = TypeAdapter(dict[str, _File])


def _read(data: bytes | None) -> dict[str, _File]:
    """With a damaged record, all text counts as a person's."""
    try:
        return _FILES.validate_json(data or b"{}")
    except ValidationError:
        return {}


def updated_record(
    data: bytes | None, outgoing: Contents, journal: Journal, is_clean: Callable[[str], bool]
) -> bytes | None:
    """A scope's record, once these files of it are pushed."""
    files = _read(data)
    for path, content in outgoing.items():
        is_whole = content and kind_of(path) != "list" and journal.machine_wrote(path)
        facts = [fact for fact in _facts(path, content, journal) if is_clean(fact.topic)]
        files[name_in_scope(path)] = _File(blob=blob_id(content) if is_whole else None, facts=facts)
    kept = {name: file for name, file in sorted(files.items()) if file != _File()}
    new = _FILES.dump_json(kept, exclude_defaults=True, indent=1)
    return new if kept and len(new) <= MAX_FILE else None


def _facts(path: str, content: bytes | None, journal: Journal) -> Iterator[Fact]:
    for text in items_of(path, (content or b"").decode()) if kind_of(path) in ("list", "note") else ():
        record = journal.facts.get(path, text)
        if journal.machine_wrote(path, text) if kind_of(path) == "list" else record:
            said = int(journal.said(path, text))
            yield Fact(text=text, said=said, topic=record.topic if record else "")


def with_authorship(
    pull: Provenance, records: Contents, versions: dict[str, tuple[bytes | None, bytes | None]]
) -> Provenance:
    """The pull's provenance, with what the scopes' `records` say of each file. `versions` are ours and theirs."""
    files = {scope: _read(data) for scope, data in records.items()}
    facts, whole, now = [], [], int(time.time())  # the other machine's clock may be ahead
    for path, (ours, theirs) in versions.items():
        if theirs and (file := files[scope_of(path)].get(name_in_scope(path))):
            new = set(added_facts(path, as_text(ours or b"") or "", theirs.decode()))
            facts += [
                Fact(text=each.text, said=min(max(each.said, 1), now), topic=each.topic)
                for each in file.facts
                if each.text in new
            ]
            whole += [path] if file.blob == blob_id(theirs) else []
    return replace(pull, facts=tuple(facts), learned=tuple(whole))
