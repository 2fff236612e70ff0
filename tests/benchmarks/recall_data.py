"""The benchmark's sets: conversations, questions with their right sessions, and the logs that hold them."""

import ast
import json
import random
import re
import sysconfig
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from tests.session_logs import SessionLog, write_registry

SESSION_MESSAGES = 50


@dataclass
class Conversation:
    id: str
    time: datetime
    title: str = ""
    project: str = "chat"
    lines: list = field(default_factory=list)  # (kind, text), with the kinds of recall_coding.txt

    def texts(self):
        return [*filter(None, [self.title]), *(text for _, text in self.lines)]


@dataclass
class Labelled:
    conversations: list
    questions: list  # (text, the ids of the right sessions)


def write_logs(home, conversations, callers=()):
    """Each of `callers` is a project, and also the id of a new session in it."""
    workspaces = {Path(home, "projects", project): [project] for project in callers}
    for each in conversations:
        workspace = Path(home, "projects", each.project)
        workspaces.setdefault(workspace, []).append(each.id)
        log = SessionLog(home, each.id, cwd=workspace, created=each.time)
        for place, (kind, text) in enumerate(each.lines):
            if kind == "U" or not log.turns:
                if log.turns:
                    log.end()
                    log.flush()
                log.begin()
            following = each.lines[place + 1 : place + 2]
            if kind == "$":
                failed = following and following[0][0] == "!"
                log.tool("bash", {"command": text}, OSError(following[0][1]) if failed else "ok")
            elif kind == "E":
                log.tool("edit", {"file_path": text}, "ok")
            elif kind != "!":
                (log.user if kind == "U" else log.assistant)(text)
        log.end()
        log.flush()
        if each.title:
            log.title(each.title)
    for workspace in workspaces:
        workspace.mkdir(parents=True, exist_ok=True)
    write_registry(home, workspaces)


def locomo(path):
    """One set per conversation. The two speakers take turns as the person and the assistant."""
    for each in json.loads(Path(path).read_text(encoding="utf-8")):
        sessions = each["sessions"]
        owners = {message["id"]: session["id"] for session in sessions for message in session["messages"]}
        yield Labelled(
            [
                Conversation(
                    session["id"],
                    datetime.fromisoformat(session["time"]).replace(tzinfo=None),
                    lines=[("UA"[place % 2], line["text"]) for place, line in enumerate(session["messages"])],
                )
                for session in sessions
            ],
            [(asked["question"], {owners[id] for id in asked["evidence"]}) for asked in each["questions"]],
        )


def recorded(sessions_path, labels_path):
    """Real coding conversations with their questions, and each question's kind. Tool results are left out."""
    conversations = []
    for each in map(json.loads, Path(sessions_path).read_bytes().splitlines()):
        lines = []
        for turn in each["turns"]:
            lines.append(("U", turn["user"]))
            for step in turn["steps"]:
                if "text" in step:
                    lines.append(("A", step["text"]))
                else:
                    lines.append(("$" if step["tool"] == "bash" else "E", *step["args"].values()))
        start = datetime.fromtimestamp(each["turns"][0]["time"])
        conversations.append(Conversation(each["id"], start, each["title"], lines=lines))
    asked = json.loads(Path(labels_path).read_bytes())["questions"]
    questions = [(each["q"], set(each["sessions"])) for each in asked]
    return Labelled(conversations, questions), [each["kind"] for each in asked]


def coding():
    """The set, the prompts that continue a session (text, that session), and the unrelated prompts."""
    noon = datetime.now().replace(hour=12, minute=0, second=0, microsecond=0)
    found, related, unrelated = Labelled([], []), [], []
    for line in Path(__file__).with_name("recall_coding.txt").read_text(encoding="utf-8").splitlines():
        kind, _, text = line.partition(" ")
        if kind == "==" and "|" in text:
            days, project, title = text.split(" | ")
            session = Conversation(
                f"s{len(found.conversations)}", noon - timedelta(int(days)), title, project
            )
            found.conversations.append(session)
        elif kind in ("U", "A", "$", "!", "E"):
            session.lines.append((kind, text))
        elif kind == "?":
            found.questions.append((text, {session.id}))
        elif kind == "+":
            related.append((text, session))
        elif kind == "-":
            unrelated.append(text)
    return found, related, unrelated


class Corpus:
    """Any number of messages: 15% English chat, 24% Chinese chat, 34% technical prose and 27% code.

    Prose and code come from Python's standard library. A message is a few pieces that stood together, one
    piece from anywhere, and now and then a new hash, so that the vocabulary keeps growing.
    """

    def __init__(self, locomo_path, kdconv_path):
        sets = list(locomo(locomo_path))
        chat = [text for each in sets for session in each.conversations for text in session.texts()]
        dialogues = Path(kdconv_path).read_text(encoding="utf-8").splitlines()
        chinese = [text for line in dialogues for text in json.loads(line)]
        prose, code = _standard_library()
        sentences = [sentence for text in chat for sentence in re.split(r"(?<=[.!?]) ", text)]
        self._pools = [(sentences, 3, " "), (chinese, 2, ""), (prose, 3, " "), (code, 6, "\n")]
        self._english = [text for each in sets for text, _ in each.questions]
        self._chinese = sorted({text for text in chinese if text.endswith("？") and len(text) > 9})
        self._prose = prose

    def conversations(self, messages):
        chance = random.Random(1)
        start = datetime.now() - timedelta(days=700)
        count = messages // SESSION_MESSAGES
        for number in range(count):
            pool, run, joint = chance.choices(self._pools, (15, 24, 34, 27))[0]
            place, lines = chance.randrange(len(pool)), []
            for line in range(SESSION_MESSAGES):
                pieces = [pool[(place + step) % len(pool)] for step in range(chance.randint(1, run))]
                place += len(pieces)
                pieces.append(chance.choice(pool))
                if chance.random() < 0.05:
                    pieces.append(f" {chance.getrandbits(40):010x}")
                lines.append(("UA"[line % 2], joint.join(pieces)))
            time = start + timedelta(days=690 * number / count)
            yield Conversation(f"s{number}", time, project=f"p{number % 20}", lines=lines)

    def questions(self, count):
        """All different: a third each of English chat, Chinese chat and technical questions."""
        chance = random.Random(2)
        technical = sorted({f"Where did we {' '.join(text.split()[:9]).lower()}?" for text in self._prose})
        thirds = (
            chance.sample(pool, count // 3) for pool in (sorted(set(self._english)), self._chinese, technical)
        )
        return [text for three in zip(*thirds, strict=True) for text in three]


def _standard_library():
    root = Path(sysconfig.get_path("stdlib"))
    files = sorted([*root.glob("*.py"), *root.glob("*/*.py")])
    prose, code = [], []
    for path in islice(
        (each for each in files if each.parent.name not in ("test", "site-packages", "encodings")), 700
    ):
        text = path.read_text(encoding="utf-8", errors="replace")
        code += [
            line.strip() for line in text.splitlines() if re.search(r"\w[(\[]| = ", line) and len(line) < 200
        ]
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                sentences = re.split(r"(?<=\.) ", " ".join((ast.get_docstring(node) or "").split()))
                prose += [sentence for sentence in sentences if 20 < len(sentence) < 400]
    return prose, code
