"""What the plugin is told besides memory: the tools, the skill, the reminders, and how to start the sidecar."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from sidecar import __version__
from sidecar.harness.registry import excluded_directories
from sidecar.harness.version import MINIMUM
from sidecar.operations import tools
from sidecar.paths import Home, shipped_text
from sidecar.processes import SECRET_NAMES, daemon_command
from sidecar.sections.texts import TEXTS
from sidecar.settings import ConfigFile

_SKILL = {"name": "memory", "description": TEXTS["skill"], "content": shipped_text("skill.md")}


class Manifest:
    def __init__(self, home: Home, registry: Path, config: ConfigFile) -> None:
        self._launch = [*daemon_command(home), "--on-demand"]
        self._registry = str(registry)
        self._config = config
        self._notice = ""

    def set_notice(self, *, proposals: bool, failing: bool) -> None:
        """The one line that a new session gets, so that neither goes unseen."""
        self._notice = " ".join([TEXTS["proposals_wait"]] * proposals + [TEXTS["reviews_fail"]] * failing)

    def describe(self) -> dict[str, Any]:
        settings = self._config.current
        agent, orders, scope = settings.agent, settings.sections, settings.scope
        return {
            "version": __version__,
            "registry": self._registry,
            "orders": {
                "persona": orders.persona_order,
                "memory": orders.memory_order,
                "notes": orders.notes_order,
                "scope": orders.scope_order,
            },
            "tools": tool_definitions() if agent.tools else [],
            "skill": _SKILL if agent.skill else None,
            "command": {"name": "memory", "description": TEXTS["command"]},
            "reminders": {
                "flush": TEXTS["flush"] if agent.flush_reminder and agent.tools else "",
                "notice": self._notice,
                "unreachable": TEXTS["unreachable"],
            },
            "recall": settings.search.auto_recall,
            "scope": scope.model_dump() | {"exclude_directories": excluded_directories(scope)},
            "gate": {"mode": settings.harness.version_gate, "minimum": MINIMUM},
            "launch": {
                "command": self._launch if settings.daemon.autostart else None,
                "secrets": SECRET_NAMES,
                "keep": settings.model.api_key_env,
            },
        }


@cache
def tool_definitions() -> list[dict[str, Any]]:
    """Types come from each tool's signature, and words from `config/tools/<name>.toml`."""
    definitions = []
    for name, verb in sorted(tools().items()):
        words = tomllib.loads(shipped_text(f"tools/{name}.toml"))
        schema = verb.arguments.model_json_schema()
        parameters = _brief(schema, schema.get("$defs", {}))
        for argument, description in words.get("arguments", {}).items():
            parameters["properties"][argument]["description"] = description
        definitions.append({"name": name, "description": words["description"], "parameters": parameters})
    return definitions


def _brief(schema: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """Every request pays for the schemas, so they keep only what a model needs."""
    if "anyOf" in schema:
        return _brief(schema["anyOf"][0], named)
    if "$ref" in schema:
        return _brief(named[schema["$ref"].rpartition("/")[2]], named)
    brief: dict[str, Any] = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "items" in schema:
        brief["items"] = _brief(schema["items"], named)
    if "properties" in schema:
        brief["properties"] = {name: _brief(each, named) for name, each in schema["properties"].items()}
    return brief
