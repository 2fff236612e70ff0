"""Past sessions: their list, the turns around a message, and the transcript in pages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sidecar.errors import Invalid, NotFound
from sidecar.harness.logs import Message, Session, read_whole
from sidecar.history.bindings import Caller
from sidecar.memory.text import one_line, visible
from sidecar.operations import Result, operation
from sidecar.operations.hits import SEARCH_TEXTS
from sidecar.operations.moments import iso, minute
from sidecar.operations.parts import Parts
from sidecar.operations.reach import Moment, Reach, window, within_workspace, workspace_of
from sidecar.search.store import Source
from sidecar.sections.render import as_record

_PAGE_MESSAGES = 50
_PAGE_CHARS = 12_000
_MATCH_CHARS = 5000
_NEIGHBOUR_CHARS = 1200


@operation
def sessions(
    parts: Parts,
    *,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
    after: Moment | None = None,
    before: Moment | None = None,
    workspace: str | None = None,
) -> Result:
    """The sessions in which a person wrote, newest first, each with its `opening` words."""
    scope = within_workspace(parts, window(after, before), workspace)
    found: dict[str, Source] = {}

    def collect(source: Source) -> bool:
        """Turns each one down, so that the index offers them all and reads none."""
        if source.session and scope.allows(source):
            found.setdefault(source.session.id, source)
        return False

    parts.index.recent(replace(scope, allows=collect), 1)
    page = sorted(found.values(), key=lambda source: -source.time)[offset : offset + limit]
    keys = {source.key for source in page}
    hits = parts.index.recent(replace(scope, allows=lambda source: source.key in keys), limit)
    openings = {hit.source.key: hit.matches[0].snippet.text for hit in hits}
    listed = [
        _facts(parts, source.session, source.summary) | {"opening": openings.get(source.key, "")}
        for source in page
        if source.session
    ]
    return {"sessions": listed, "total": len(found), "rebuilding": parts.index.building}


@operation
def session(
    parts: Parts,
    *,
    id: str,
    around: str | None = None,
    page: Annotated[int, Field(ge=1)] = 1,
    turns: Annotated[int, Field(ge=0)] | None = None,
) -> Result:
    """A page of a transcript, or the page that holds the message `around`, or only `turns` on each side of it."""
    found = _find(parts, id)
    messages = read_whole(Path(found.path), parts.scrub).messages
    pages = max(1, -(-len(messages) // _PAGE_MESSAGES))
    place = _place(messages, around) if around else None
    page = _checked(page, pages) if place is None else place // _PAGE_MESSAGES + 1
    if place is None or turns is None:
        shown = messages[(page - 1) * _PAGE_MESSAGES : page * _PAGE_MESSAGES]
    else:
        near = messages[max(0, place - _PAGE_MESSAGES) : place + _PAGE_MESSAGES + 1]
        shown = [each for each in near if abs(each.turn - messages[place].turn) <= turns]
    described = [
        {
            "id": each.id,
            "turn": each.turn,
            "role": each.role,
            "time": iso(each.time / 1000),
            "text": each.text,
        }
        for each in shown
    ]
    return _facts(parts, found, _summary(parts, found)) | {
        "messages": described,
        "page": page,
        "pages": pages,
    }


def read_session(parts: Parts, caller: Caller, session_id: str, around: str | None, page: int) -> str:
    """The same for a model, in pages of a bounded size. A long message runs on over several."""
    found = parts.index.session(session_id)
    if not found or not Reach(parts, caller).may_read(found):
        raise NotFound(
            f"There is no session {session_id[:80]!r} within reach. Take its id from a search hit."
        )
    messages = read_whole(Path(found.path), parts.scrub).messages
    lines = list(map(_line, messages))
    transcript = "\n".join(lines)
    pages = max(1, -(-len(transcript) // _PAGE_CHARS))
    if around:
        place = _place(messages, around)
        page = sum(len(line) + 1 for line in lines[:place]) // _PAGE_CHARS + 1
        text, foot = _around(messages, lines, place), SEARCH_TEXTS["around"]
    else:
        start = (_checked(page, pages) - 1) * _PAGE_CHARS
        text, foot = transcript[start : start + _PAGE_CHARS], SEARCH_TEXTS["page"]
    head = [
        f"session={one_line(found.id, 100)} | {minute(found.updated / 1000)} | {one_line(found.title, 120)}"
    ]
    if summary := _summary(parts, found):
        head.append(f"summary: {one_line(summary, 800)}")
    record = as_record("\n".join([*head, "", text]))
    return f"{record}\n{foot.format(page=page, pages=pages)}"


def _find(parts: Parts, id: str) -> Session:
    """By its id, or by enough of its start."""
    if exact := parts.index.session(id):
        return exact
    starts = (id, f"session-{id}")
    near = [each for each in parts.index.sessions().values() if id and each.id.startswith(starts)]
    if len(near) > 1:
        raise Invalid(f"{len(near)} sessions start with {id[:80]!r}. Give more of the id.")
    if not near:
        later = " The index is still being built, so try again soon." * parts.index.building
        raise NotFound(f"There is no session {id[:80]!r}. `dsh-sidecar sessions` lists them.{later}")
    return near[0]


def _facts(parts: Parts, session: Session, summary: str) -> Result:
    return {
        "session_id": session.id,
        "title": session.title,
        "time": iso(session.updated / 1000),
        "summary": summary,
        "workspace": workspace_of(parts, session),
        "turns": session.turn,
    }


def _summary(parts: Parts, session: Session) -> str:
    return parts.scrub(parts.progress.summary(session.id))


def _place(messages: Sequence[Message], id: str) -> int:
    for place, message in enumerate(messages):
        if message.id == id:
            return place
    raise NotFound(f"That session has no message {id[:80]!r}. Take one from a search hit, or read by page.")


def _checked(page: int, pages: int) -> int:
    if page > pages:
        raise Invalid(f"That session has only {pages} page(s).")
    return page


def _line(message: Message) -> str:
    """Its later lines are indented, so that no text can pass for another speaker's."""
    text = "\n  ".join(visible(message.text).strip().splitlines())
    asked = f", {minute(message.time / 1000)}" if message.role in ("user", "task") else ""
    return f"[turn {message.turn}{asked}] {message.role}: {text}"


def _around(messages: Sequence[Message], lines: Sequence[str], place: int) -> str:
    """The message's turn and the one on each side. What was said comes before tool calls, nearest first."""
    near = [at for at, each in enumerate(messages) if abs(each.turn - messages[place].turn) <= 1]
    near.sort(key=lambda at: (at != place, messages[at].role in ("tool", "result"), abs(at - place)))
    shown, room = {}, _PAGE_CHARS
    for at in near:
        most = _MATCH_CHARS if at == place else _NEIGHBOUR_CHARS
        line = lines[at] if len(lines[at]) <= most else f"{lines[at][:most]}… (cut)"
        if (room := room - len(line) - 1) < 0:
            break
        shown[at] = line
    return "\n".join(shown[at] for at in sorted(shown))
