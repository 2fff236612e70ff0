"""Adding, removing and replacing entries."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sidecar.consolidation.requests import request_in
from sidecar.errors import Forbidden, Invalid, OverBudget, SidecarError
from sidecar.harness.logs import read_whole
from sidecar.history.bindings import Caller
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, require_room, size
from sidecar.memory.document import Block, normalise, parse
from sidecar.memory.draft import Draft
from sidecar.memory.entries import matching, one_line, require_one, tidy
from sidecar.memory.likeness import support
from sidecar.operations import Arguments, Result, operation, tool
from sidecar.operations.parts import Parts
from sidecar.operations.places import TargetName, project_at, require_writer, resolve_place, target_path

_MAX_BATCH = 100


class Step(Arguments):
    action: Literal["add", "remove", "replace"]
    text: str | None = None
    old: str | None = None
    target: TargetName | None = None


@operation
def remember(
    parts: Parts,
    *,
    text: str,
    target: TargetName = "global",
    workspace: str | None = None,
    force: bool = False,
) -> Result:
    """Add an entry. A near-duplicate is reported in `duplicate` and not added, unless `force`."""
    path = target_path(target, project_at(parts, workspace) if target in ("project", "daily") else None)
    entry = _entry(parts, path, text)
    with parts.history.writing(path) as repository:
        draft = Draft(repository.text)
        twin = draft.duplicate(path, entry)
        if twin and (not force or twin.key == normalise(entry)):
            return {"commit": None, "path": path, "duplicate": twin.text}
        draft.add(path, entry)
        require_room(path, draft.original(path), draft.text(path), parts.config.current.budgets)
        commit = parts.history.commit(draft.contents, Provenance("user"))
    return {"commit": commit, "path": path, "warning": parts.problems.message("file", path)}


@operation
def forget(
    parts: Parts, *, text: str, workspace: str | None = None, path: str | None = None, cwd: str | None = None
) -> Result:
    """Remove the one entry that contains `text`, also outside the markers."""
    with parts.history.lock:
        found, block = _find_entry(parts, text, workspace, resolve_place(parts, path, cwd) if path else "")
        with parts.history.writing(found) as repository:
            draft = Draft(repository.text)
            draft.remove(found, draft.find(found, block.text))
            commit = parts.history.commit(draft.contents, Provenance("user"))
    return {"commit": commit, "path": found, "removed": block.text}


@operation
def reword(parts: Parts, *, path: str, old: str, text: str) -> Result:
    """Give one entry of a file new words."""
    path = resolve_place(parts, path)
    with parts.history.writing(path) as repository:
        draft = Draft(repository.text)
        draft.replace(path, draft.find(path, old), _entry(parts, path, text))
        require_room(path, draft.original(path), draft.text(path), parts.config.current.budgets)
        return {"commit": parts.history.commit(draft.contents, Provenance("user")), "path": path}


@tool
def memory_remember(
    parts: Parts,
    caller: Caller,
    *,
    target: TargetName,
    action: Literal["add", "remove", "replace", "batch"] = "add",
    text: str | None = None,
    old: str | None = None,
    operations: list[Step] | None = None,
) -> str:
    require_writer(parts, caller)
    if action == "batch" or operations:
        if not operations or len(operations) > _MAX_BATCH or text or old:
            raise Invalid(f"A batch takes 1 to {_MAX_BATCH} `operations`, and no `text` or `old` of its own.")
    else:
        operations = [Step(action=action, text=text, old=old)]
    project, budgets = parts.bindings.scope_of(caller), parts.config.current.budgets
    paths = [target_path(step.target or target, project) for step in operations]
    with parts.history.writing(*paths) as repository:
        draft = Draft(repository.text)
        # Additions go last, so that an entry on its way out does not count as their duplicate.
        steps = sorted(zip(operations, paths, strict=True), key=lambda pair: pair[0].action == "add")
        lines = [_take_step(parts, caller, draft, step, path) for step, path in steps]
        for path in draft.contents:
            require_room(path, draft.original(path), draft.text(path), budgets)
        commit = parts.history.commit(draft.contents, Provenance("agent", caller.id))
    lines += [
        f"{layout.file_name(path)} uses {size(draft.text(path)):,} of {budget_of(path, budgets):,} characters."
        for path in draft.contents
        if layout.kind_of(path) == "list"
    ]
    return "\n".join([*lines, f"Commit {commit[:8]}." if commit else "Nothing changed."])


def require_not_held(parts: Parts, caller: Caller, text: str, scopes: Sequence[str]) -> None:
    """What a person removed comes back only after they have spoken of it, or asked to remember, again."""
    hold = next((each for each in parts.holds.all(scopes, by_person=True) if each.covers(text)), None)
    if not hold:
        return
    with suppress(SidecarError):
        if session := parts.index.session(caller.id):
            said = [
                m.text
                for m in read_whole(Path(session.path)).messages
                if m.role == "user" and m.time >= hold.time * 1000
            ]
            if any(
                request_in(each) == "remember" or (not request_in(each) and support(text, each) >= 0.3)
                for each in said
            ):
                return
    raise Forbidden(
        f'The user removed "{one_line(hold.text, 100)}" from memory, so it is not saved again unless they ask for it.'
    )


def _entry(parts: Parts, path: str, text: str) -> str:
    """One that could never fit is refused before it is compared with anything."""
    budgets = parts.config.current.budgets
    if layout.kind_of(path) == "daily":
        require_room(path, "", text.strip(), budgets)
    elif size(text.strip()) > (budget := budget_of(path, budgets)):
        raise OverBudget(
            f"That entry has {size(text):,} characters, and the whole budget of {layout.file_name(path)} is "
            f"{budget:,}. Shorten it, or save it as a note."
        )
    return tidy(text)


def _take_step(parts: Parts, caller: Caller, draft: Draft, step: Step, path: str) -> str:
    if step.action != "add" and layout.kind_of(path) == "daily":
        raise Invalid("A daily log is append-only. Add an entry that corrects it.")
    if step.action == "remove" and (words := step.old or step.text):
        block = draft.find_managed(path, words)
        draft.remove(path, block)
        return f"Removed: {one_line(block.text, 200)}"
    if not step.text or bool(step.old) != (step.action == "replace"):
        raise Invalid(
            "`add` takes `text`. `remove` takes `old`, some words of the entry. `replace` takes both."
        )
    entry = _entry(parts, path, parts.scrub(tidy(step.text)))
    old = draft.find_managed(path, step.old) if step.old else None
    if twin := draft.duplicate(path, entry, besides=old):
        if old:
            draft.remove(path, old)
        return (
            f"{'Removed the old entry. The new text is not' if old else 'Not'} added, as it is a duplicate "
            f"of: {one_line(twin.text, 200)}\nIf yours says more, `replace` that entry."
        )
    if layout.kind_of(path) == "list":
        require_not_held(parts, caller, entry, [layout.GLOBAL, layout.scope_of(path)])
    if old:
        draft.replace(path, old, entry)
    else:
        draft.add(path, entry)
    return f"{'Replaced with' if old else 'Added'}: {one_line(entry, 200)}"


def _find_entry(parts: Parts, text: str, workspace: str | None, under: str) -> tuple[str, Block]:
    """Daily logs are looked at only if no memory file has a match."""
    repository, project = parts.history.repository, project_at(parts, workspace)
    parts.history.reconcile(None)
    scopes = [layout.GLOBAL, project] if project else sorted(repository.scopes)
    paths = [each for scope in scopes for each in repository.files(scope) if each.startswith(under)]
    found: list[tuple[str, Block]] = []
    for kinds in (("list",), ("daily", "persona")):
        found = found or [
            (each, block)
            for each in paths
            if layout.kind_of(each) in kinds
            for block in matching(parse(parts.history.journal.good_text(each)).entries, text)
        ]
    found = [pair for pair in found if pair[1].key == normalise(text)] or found
    require_one([f"{block.text} ({each})" for each, block in found], text, under or "memory")
    return found[0]
