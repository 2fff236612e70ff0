"""Adding, removing and replacing entries."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from sidecar.consolidation.requests import restates
from sidecar.errors import Forbidden, Invalid, OverBudget, SidecarError
from sidecar.harness.logs import read_whole
from sidecar.history.bindings import Caller
from sidecar.history.holds import UNKNOWN_SCOPE
from sidecar.history.provenance import Provenance
from sidecar.memory import layout
from sidecar.memory.budgets import budget_of, require_room, size
from sidecar.memory.draft import Draft
from sidecar.memory.entries import tidy
from sidecar.memory.excerpt import with_comments_quoted, without_comments
from sidecar.memory.likeness import corrected, most_similar
from sidecar.memory.mentions import Mention, find_item
from sidecar.memory.text import is_same, one_line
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
    """Add an entry, and list `similar` ones. If the file has it already, that one is given in `duplicate`.

    `force` adds it unless the two are alike to the letter.
    """
    path = target_path(target, project_at(parts, workspace) if target in ("project", "daily") else None)
    entry = _entry(parts, path, text)
    with parts.history.writing(path) as repository:
        draft = Draft(repository.text)
        twin = draft.duplicate(path, entry)
        if twin and (not force or any(each.text == entry for each in draft.entries(path))):
            parts.history.journal.confirm(path, twin.text, "user")
            return {"commit": None, "path": path, "duplicate": twin.text}
        draft.add(path, entry)
        require_room(path, draft.original(path), draft.text(path), parts.config.current.budgets)
        commit = parts.history.commit(draft.contents, Provenance("user"))
    return {
        "commit": commit,
        "path": path,
        "similar": draft.similar(path, entry),
        "warning": parts.problems.message("file", path),
    }


@operation
def forget(
    parts: Parts, *, text: str, workspace: str | None = None, path: str | None = None, cwd: str | None = None
) -> Result:
    """Remove the one entry or nested item that contains `text`. `also` lists where else the text is."""
    with parts.history.lock:
        found, also = _find(parts, text, workspace, path, cwd)
        with parts.history.writing(found.path) as repository:
            draft = Draft(repository.text)
            draft.remove(found.path, found.block)
            commit = parts.history.commit(draft.contents, Provenance("user"))
    return {"commit": commit, "path": found.path, "removed": found.block.text, "also": also}


@operation
def replace(
    parts: Parts,
    *,
    old: str,
    text: str,
    workspace: str | None = None,
    path: str | None = None,
    cwd: str | None = None,
) -> Result:
    """Correct the one entry that contains `old`. `text` is the new words, or the whole new entry."""
    with parts.history.lock:
        (path, item), _ = _find(parts, old, workspace, path, cwd)
        with parts.history.writing(path) as repository:
            draft, entry = (
                Draft(repository.text),
                _entry(parts, path, corrected(item.text, old, tidy(text)), len(item.text)),
            )
            draft.replace(path, item, entry)
            if layout.kind_of(path) != "note":
                require_room(path, draft.original(path), draft.text(path), parts.config.current.budgets)
            commit = parts.history.commit(draft.contents, Provenance("user"))
    return {"commit": commit, "path": path, "before": item.text, "after": entry}


@operation
def reword(parts: Parts, *, path: str, old: str, text: str) -> Result:
    """Give one entry of a file new words."""
    path = resolve_place(parts, path)
    with parts.history.writing(path) as repository:
        draft = Draft(repository.text)
        item = draft.find(path, old)
        draft.replace(path, item, _entry(parts, path, text, len(item.text)))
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


def check_holds(parts: Parts, caller: Caller, text: str) -> str:
    """Refuses what the person removed, unless they have said it again. Returns a warning if it is only similar."""
    holds = parts.holds.within(parts.bindings.scope_of(caller), by_person=True)
    if same := next((hold for hold in holds if is_same(hold.text, text)), None):
        with suppress(SidecarError):
            session = parts.index.session(caller.id)
            for message in read_whole(Path(session.path)).messages if session else ():
                if (
                    message.role == "user"
                    and message.time >= same.time * 1000
                    and restates(message.text, text)
                ):
                    return ""
        raise Forbidden(
            f'The user removed "{one_line(text, 100)}" from memory, so it is not saved again unless they state '
            "it themselves, or run `dsh-sidecar lift`."
        )
    similar = most_similar(text, (hold.text for hold in holds if hold.scope != UNKNOWN_SCOPE), 1)
    return "".join(
        f'\nThe user removed "{one_line(parts.scrub(each), 200)}". '
        "If yours is that fact, remove it, unless they asked for it."
        for each in similar
    )


def _entry(parts: Parts, path: str, text: str, replaced: int = 0) -> str:
    """One that could never fit is refused at once. It may be as long as the entry that it `replaced`."""
    budgets = parts.config.current.budgets
    if layout.kind_of(path) == "daily":
        require_room(path, "", text.strip(), budgets)
    elif size(text.strip()) > max(budget := budget_of(path, budgets), replaced):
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
    text = with_comments_quoted(parts.scrub(tidy(step.text)))
    if step.old:
        old = draft.find_managed(path, step.old)
        entry = _entry(parts, path, corrected(old.text, step.old, text), len(old.text))
        warning = check_holds(parts, caller, entry)
        draft.replace(path, old, entry)
        return f"Replaced: {one_line(old.text, 400)}\nWith: {one_line(entry, 400)}{warning}"
    entry = _entry(parts, path, text)
    if twin := draft.duplicate(path, entry):
        parts.history.journal.confirm(path, twin.text, "agent", caller.id)
        return f"Not added, as it is a duplicate of: {one_line(twin.text, 200)}"
    remarks = ""
    if layout.kind_of(path) == "list":
        remarks = check_holds(parts, caller, entry) + "".join(
            f"\nSimilar: {one_line(without_comments(each), 200)} (If yours takes its place, `remove` that one.)"
            for each in draft.similar(path, entry)
        )
    draft.add(path, entry)
    return f"Added: {one_line(entry, 200)}{remarks}"


def _find(
    parts: Parts, text: str, workspace: str | None, path: str | None, cwd: str | None
) -> tuple[Mention, list[str]]:
    repository, project = parts.history.repository, project_at(parts, workspace)
    under = resolve_place(parts, path, cwd) if path else ""
    parts.history.reconcile()
    scopes = [layout.GLOBAL, project] if project else sorted(repository.scopes)
    paths = [
        each
        for scope in scopes
        for each in repository.files(scope)
        if not under or f"{each}/".startswith(f"{under}/")
    ]
    return find_item({each: parts.history.journal.good_text(each) for each in paths}, text, under or "memory")
