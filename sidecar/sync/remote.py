"""The sync branch at a remote, reached with the user's own git and credentials, through a disposable cache."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from sidecar.errors import Conflict, Unavailable
from sidecar.history.repository import Contents, Repository
from sidecar.memory.layout import as_text, is_key, kind_of
from sidecar.memory.redaction import redact
from sidecar.memory.text import one_line
from sidecar.processes import NO_WINDOW, git_environment
from sidecar.sync.holds import HOLDS_FILE

BRANCH = "refs/heads/dsh-memory"
_FETCHED = "refs/sidecar/fetched"
_TIMEOUT = 120
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "LC_ALL": "C",
}
_NO_LOGIN = re.compile(r"(?i)authentication failed|could not read (user|pass)|told us to quit|error: 40[13]")
_LOGIN_ADVICE = (
    "If git gets your token from an environment variable: the sidecar is started without variables that are named "
    "like secrets, unless the name starts with GIT_. Have the credential helper read one such as GIT_TOKEN, then run "
    "`dsh-sidecar stop` and `dsh-sidecar up`. Or store the login, as `gh auth login` does, or use an ssh address."
)
_DENIED = re.compile(r"(?i)denied|host key|repository.*not found|error: 40\d|certificate|not allowed")
_OTHER_HASH = re.compile(
    r"mismatched algorithms|does not support this repository's (hash algorithm|object format)"
)
_RACE = re.compile(r"fetch first|non-fast-forward|cannot lock ref|failed to update ref|incorrect old value")


class Offline(Unavailable):
    code = "offline"


class Overtaken(Conflict):
    """Another machine pushed first."""


class Remote:
    def __init__(self, url: str, cache: Path) -> None:
        self._url = url
        self._folder = cache
        self._cache = Repository.disposable(cache)

    def fetch(self) -> str | None:
        """The newest snapshot, if there is one."""
        listed = [line.split() for line in self._git("ls-remote", "--", self._url, BRANCH).splitlines()]
        tip = next((words[0] for words in listed if words[1:] == [BRANCH]), None)
        if tip and tip != self._cache.ref(_FETCHED):
            self._git("fetch", "--quiet", "--no-tags", "--", self._url, f"+{BRANCH}:{_FETCHED}")
        return tip and self._cache.ref(_FETCHED)

    def includes(self, tip: str | None, commit: str | None) -> bool:
        return bool(tip and commit and self._cache.includes(tip, commit))

    def projects(self, tip: str | None) -> list[str]:
        return (
            sorted(each.name for each in self._cache.listing(tip, "projects") if is_key(each.name))
            if tip
            else []
        )

    def files(self, tip: str | None, scope: str) -> dict[str, bytes | None]:
        """A scope's memory files, by their paths inside it. None is one that is a link, too large or not text."""
        found = {}
        folders = [""]
        for inside in folders:
            for name, is_folder, blob in (
                self._cache.listing(tip, f"{scope}/{inside}".rstrip("/")) if tip else ()
            ):
                if is_folder and kind_of(f"{scope}/{inside}{name}/any.md") == "note":
                    folders.append(f"{inside}{name}/")
                elif kind_of(f"{scope}/{inside}{name}") or inside + name == HOLDS_FILE:
                    data = self._cache.data(blob)
                    found[inside + name] = data if data is not None and as_text(data) is not None else None
        return found

    def snapshot(self, tip: str | None, changes: Contents) -> str:
        """A new snapshot, not yet pushed. Its message says nothing of any conversation."""
        return self._cache.create(self._cache.store(changes), "Snapshot of memory\n", [tip] if tip else [])

    def push(self, commit: str) -> None:
        self._git("push", "--quiet", "--no-verify", "--no-signed", "--", self._url, f"{commit}:{BRANCH}")
        self._cache.set_ref(_FETCHED, commit)

    def close(self) -> None:
        self._cache.close()

    def _git(self, *arguments: str) -> str:
        if not (program := shutil.which("git")):
            raise Unavailable(
                "Sync needs git, which is not on the sidecar's PATH. Install it, then restart the sidecar."
            )
        env = git_environment() | _NO_PROMPTS
        if not {"GIT_SSH", "GIT_SSH_COMMAND"} & env.keys() and not self._cache.has_setting("core.sshCommand"):
            env["GIT_SSH_COMMAND"] = "ssh -o BatchMode=yes"
        # A file and not a pipe: ssh may leave a process behind that would hold a pipe open.
        with tempfile.TemporaryFile(dir=self._folder) as output:
            process = subprocess.Popen(
                [program, "-c", "maintenance.auto=false", *arguments],
                cwd=self._folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
            try:
                process.wait(_TIMEOUT)
            except subprocess.TimeoutExpired:
                _end(process)
                raise Offline(f"{shown(self._url)} did not answer within {_TIMEOUT} s.") from None
            output.seek(0)
            said = output.read(1 << 16).decode(errors="replace")
        if not process.returncode:
            return said
        if arguments[0] == "push" and _RACE.search(said):
            raise Overtaken("Other machines kept pushing first. The next sync tries again.")
        if _OTHER_HASH.search(said):
            raise Unavailable(
                f"{shown(self._url)} is a SHA-256 repository, and sync needs a SHA-1 one. Make one with "
                "`git init --bare --object-format=sha1`, or at your host, and give it to `dsh-sidecar remote add`."
            )
        failure = f"git {arguments[0]} failed for {shown(self._url)}: {one_line(shown(said), 300)}"
        if _NO_LOGIN.search(said):
            raise Unavailable(f"{failure.rstrip('.')}. {_LOGIN_ADVICE}")
        kind = Offline if arguments[0] == "ls-remote" and not _DENIED.search(said) else Unavailable
        raise kind(failure)


def shown(text: str) -> str:
    """Without the credentials that a URL may carry."""
    return redact(re.sub(r"(?<=http://)[^/@\s]+@|(?<=https://)[^/@\s]+@", "", text))


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
