"""A `dsh` with no agent and no sessions, through which the sidecar uses the user's stored key and routes."""

import io
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sidecar.agents.dsh.plugin import PROFILE, copy_plugin, inserted_rows, patch_rows
from sidecar.agents.dsh.version import ask_version, parse_version
from sidecar.files import read_file, write_file
from sidecar.memory.redaction import redact
from sidecar.memory.text import one_line
from sidecar.paths import Home
from sidecar.processes import NO_WINDOW

_DEFAULT_ROUTE = {"provider": "deepseek-official", "model": "deepseek-flash"}
DEFAULT_KEY_VARIABLE = "DEEPSEEK_API_KEY"


def has_stored_key(home: Home, variable: str) -> bool:
    """Whether one of the two files in which DSH looks for keys has an entry of this name."""
    entry = re.compile(rf"^[^#\n]*\b{re.escape(variable)}\b".encode(), re.MULTILINE)
    return any(entry.search(read_file(home.root / name) or b"") for name in (".credentials.yaml", ".env"))


class ModelOnlyHarness:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.root / "profiles" / PROFILE
        self._output = home.sidecar / "model-only.log"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, dsh: str) -> None:
        """It exits when its standard input closes, so it cannot outlive the sidecar."""
        self.stop()
        copy_plugin(self._home)
        overlay = self._write_profile(dsh)
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [dsh, "--profile", PROFILE, "--patch", str(overlay)],
                cwd=self._folder,
                env={**os.environ, "DSH_HOME": str(self._home.root)},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                creationflags=NO_WINDOW,
            )

    def is_running(self) -> bool:
        return bool(self._process and self._process.poll() is None)

    def error_output(self) -> str:
        return one_line(redact((read_file(self._output) or b"")[:2000].decode(errors="replace")), 300)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _write_profile(self, dsh: str) -> Path:
        # DSH_VERSION is for the gate. Here a wrong version would name packages that are not there.
        home, version = self._home, parse_version(ask_version(self._home, dsh))
        packages = {"llm": "llm", "credentials": "credentials-local", "llm-pi-ai": "llm-pi-ai"}
        if version and version.release < (0, 2):
            packages |= {"llm-deepseek": "llm-deepseek", "settings": "settings-file"}
        else:
            packages["llm-deepseek"] = "llm-deepseek-api-key"
        plugins: list[Any] = [{"id": id, "name": f"@deepseek-ai/dsh-{name}"} for id, name in packages.items()]
        plugins += [
            {
                "id": "agent-default-model",
                "name": "@deepseek-ai/dsh-agent-default-model",
                "config": _DEFAULT_ROUTE,
            },
            {"id": "memory-sidecar-model", "name": str(home.plugin / "model-only.js")},
        ]
        # The web UI saves the user's routes in its own profile.
        routes = [
            row
            for row in patch_rows(home.root / "profiles" / "web" / "cordis.patch.yml")
            if isinstance(row, dict) and row.get("id") in {plugin["id"] for plugin in plugins}
        ]
        # The home's rows apply to every profile. Only those that bring a model provider are wanted here.
        unwanted = [
            {"id": row["id"], "disabled": True}
            for patch in patch_rows(home.patch)
            for row in inserted_rows(patch)
            if "id" in row and "dsh-llm" not in str(row.get("name"))
        ]
        manifest = {"name": f"dsh-profile-{PROFILE}", "private": True, "dsh": {"profile": {"bundles": []}}}
        write_file(self._folder / "package.json", json.dumps(manifest).encode(), durable=False)
        for name, rows in (("cordis.patch.yml", [{"insert": plugins}, *routes]), ("overlay.yml", unwanted)):
            YAML().dump(rows, dumped := io.BytesIO())
            write_file(self._folder / name, dumped.getvalue(), durable=False)
        return self._folder / "overlay.yml"
