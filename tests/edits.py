"""What a person does to memory files, and what the history then holds."""

from sidecar.memory.document import parse
from sidecar.memory.markdown import END


def texts(text):
    return [entry.text for entry in parse(text).entries]


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def rewrite(file, old, new):
    text = file.read_bytes().decode()
    assert old in text
    save(file, text.replace(old, new))


def add_line(file, entry):
    rewrite(file, END, f"- {entry}\n{END}")


def remember(sidecar, text, workspace=None):
    """The commit that adds `text` to the global memory, or to a project's."""
    target = "project" if workspace else "global"
    return sidecar.call("remember", text=text, target=target, workspace=workspace, force=True)["commit"]


def log(sidecar, path=None, **filters):
    return sidecar.call("log", path=path, limit=1000, **filters)["commits"]


def removals(sidecar):
    return [text for commit in log(sidecar) for text in commit["removed"]]


def entries(sidecar, workspace=None):
    return texts(sidecar.text("MEMORY.md", workspace))


def assert_settled(sidecar):
    """Both views of the global memory are the truth, and git finds no fault."""
    assert len(set(sidecar.git("rev-parse", "main", "refs/sidecar/head").stdout.split())) == 1
    assert sidecar.git("status", "--porcelain").stdout == ""
    assert (sidecar.home.repo / "global/MEMORY.md").read_bytes().decode() == sidecar.text("MEMORY.md")
    assert sidecar.git("fsck", "--strict", "--no-dangling").stderr == ""
