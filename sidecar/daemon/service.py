"""Starting the daemon at login: a systemd user unit, a launchd agent, or a windowless Windows task."""

import getpass
import hashlib
import os
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import NamedTuple
from xml.sax.saxutils import escape

from sidecar.errors import Unavailable
from sidecar.files import remove_file, write_file
from sidecar.memory.text import one_line
from sidecar.paths import Home, shipped_text
from sidecar.processes import daemon_command


class Service(NamedTuple):
    name: str
    file: Path
    definition: str
    start: list[list[str]]
    end: list[list[str]]
    encoding: str = "utf-8"

    def install(self) -> None:
        self.uninstall()
        write_file(self.file, self.definition.encode(self.encoding))
        for command in self.start:
            if error := _run(command):
                self.uninstall()
                raise Unavailable(
                    f"`{' '.join(command)}` failed: {error}. DSH still starts the sidecar when it needs it."
                )

    def uninstall(self) -> bool:
        """Whether it was installed. Its commands may fail, as it need not be loaded."""
        if not self.file.exists():
            return False
        for command in self.end:
            _run(command)
        remove_file(self.file)
        return True


def service_for(home: Home, platform: str = sys.platform) -> Service:
    """Each home has its own. It gets the present PATH, to find `dsh` and `git`, and no other variable."""
    name = f"dsh-sidecar-{hashlib.sha256(os.fsencode(home.root)).hexdigest()[:8]}"
    command, path = daemon_command(home), os.environ.get("PATH", "")
    if platform == "win32":
        user = "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()]))
        arguments = escape(subprocess.list2cmdline(command[1:]))
        text = _fill("task.xml", user=escape(user), program=escape(command[0]), arguments=arguments)
        file = home.sidecar / "task.xml"
        start = [
            ["schtasks", "/Create", "/F", "/TN", name, "/XML", str(file)],
            ["schtasks", "/Run", "/TN", name],
        ]
        return Service(name, file, text, start, [["schtasks", "/Delete", "/F", "/TN", name]], "utf-16")
    if platform == "darwin":
        words = "".join(f"<string>{escape(word)}</string>" for word in command)
        text = _fill("launchd.plist", name=name, command=words, path=escape(path))
        file = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
        return Service(
            name, file, text, [["launchctl", "load", "-w", str(file)]], [["launchctl", "unload", str(file)]]
        )
    words = " ".join(_unit_word(word).replace("$", "$$") for word in command)
    text = _fill("systemd.service", command=words, path=_unit_word(f"PATH={path}"))
    file = Path(
        os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", f"{name}.service"
    )
    control = ["systemctl", "--user"]
    start = [[*control, "daemon-reload"], [*control, "enable", "--now", file.name]]
    return Service(name, file, text, start, [[*control, "disable", "--now", file.name]])


def _fill(template: str, **values: str) -> str:
    return Template(shipped_text(f"services/{template}")).substitute(values)


def _unit_word(text: str) -> str:
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"})) + '"'


def _run(command: list[str]) -> str:
    """What went wrong, if anything."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return one_line(done.stderr or f"exit code {done.returncode}", 300).rstrip(".") if done.returncode else ""
