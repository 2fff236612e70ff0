"""Git repositories of the user's own, for tests."""

import subprocess


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    done = subprocess.run(
        ["git", *identity, "-C", folder, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert not check or done.returncode == 0, done.stderr
    return done.stdout


def repository(folder, *options, origin=None, commit=True):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main", *options)
    if origin:
        git(folder, "remote", "add", "origin", origin)
    if commit:
        git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    return folder.resolve()


def worktree(main, folder):
    git(main, "worktree", "add", "-q", folder)
    return folder.resolve()


def save(sidecar, folder, text, session="s"):
    """As the agent of a terminal session in `folder`."""
    caller = {"id": f"{session}-{abs(hash(text))}", "cwd": str(folder)}
    return sidecar.tool(caller, "memory_remember", target="project", text=text)


def told(sidecar, folder):
    """The memory that a new terminal session in `folder` is given."""
    key = sidecar.call("open_session", session={"id": f"new-{folder}", "cwd": str(folder)})["key"]
    return (sidecar.home.sections / key / "memory.md").read_text(encoding="utf-8")
