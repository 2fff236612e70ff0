"""Installing the plugin: a copy of `hooks/` in the home, and one row in `cordis.patch.yml`.

The row is added and removed as text. Dumping the YAML again would not give back the user's bytes.
"""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sidecar.errors import Invalid
from sidecar.files import read_file, write_file
from sidecar.memory.document import parse
from sidecar.paths import HOOKS, Home

ROW_ID = "memory-sidecar"
PROFILE = "memory-sidecar"  # of the model-only dsh
# From the home, so that the home can move.
ROW = {"insert": [{"id": ROW_ID, "name": "./sidecar/plugin/index.js"}]}


def copy_plugin(home: Home) -> None:
    for source in filter(Path.is_file, HOOKS.iterdir()):
        if read_file(home.plugin / source.name) != source.read_bytes():
            write_file(home.plugin / source.name, source.read_bytes())


def install(home: Home) -> bool:
    """Whether the row is new. The files come first: a row without them stops older harnesses from booting."""
    copy_plugin(home)
    home.uninstalled.unlink(missing_ok=True)
    if is_installed(home):
        return False
    add_row(home, ROW)
    return True


def uninstall(home: Home) -> bool:
    text = _read(home.patch)
    rows = _rows(home.patch, text)
    ours = next((at for at, row in enumerate(rows) if ROW_ID in _inserted(row)), None)
    if ours is not None:
        if len(_inserted(rows[ours])) > 1:
            raise Invalid(
                f"{home.patch} inserts {ROW_ID} together with other plugins. Remove it there by hand."
            )
        _write(home, _without(text, ours), len(rows) - 1)
    if not bundled_profiles(home):  # they may link to the copy
        shutil.rmtree(home.plugin, ignore_errors=True)
        if home.sidecar.is_dir():
            home.uninstalled.touch()
    shutil.rmtree(home.root / "profiles" / PROFILE, ignore_errors=True)
    return ours is not None


def bundled_profiles(home: Home) -> list[str]:
    """The profiles that have the plugin through `dsh plugin add`."""
    manifests = sorted(home.root.glob("profiles/*/package.json"))
    return [file.parent.name for file in manifests if b'"dsh-memory-sidecar"' in file.read_bytes()]


def is_installed(home: Home) -> bool:
    return any(ROW_ID in _inserted(row) for row in patch_rows(home.patch))


def patch_rows(patch: Path) -> list[Any]:
    return _rows(patch, _read(patch))


def inserted_rows(row: Any) -> list[Any]:
    """The plugins that one row of a patch file inserts."""
    plugins = row.get("insert") if isinstance(row, dict) else None
    return [plugin for plugin in plugins if isinstance(plugin, dict)] if isinstance(plugins, list) else []


def add_row(home: Home, row: object) -> None:
    """Append a row, in the file's own style. JSON is YAML, so one spelling serves both."""
    text, spelled = _read(home.patch), json.dumps(row)
    count, line_end = len(_rows(home.patch, text)), parse(text).line_end
    root = YAML().compose(text)
    if root is None or root.id != "sequence":
        text += f"{'' if parse(text).terminated else line_end}- {spelled}{line_end}"
    elif root.flow_style:
        at = root.value[-1].end_mark.index if count else root.start_mark.index + 1
        text = f"{text[:at]}{', ' if count else ''}{spelled}{text[at:]}"
    else:
        head, tail = text[: root.end_mark.index], text[root.end_mark.index :]
        head = head.rstrip(" ") if tail else head
        start = "" if head.endswith(("\n", "\r")) else line_end
        text = f"{head}{start}{' ' * root.start_mark.column}- {spelled}{line_end}{tail}"
    _write(home, text, count + 1)


def _without(text: str, number: int) -> str:
    root = YAML().compose(text)
    node, last = root.value[number], list(_leaves(root.value[number]))[-1]
    start, end = node.start_mark.index, last.end_mark.index
    if root.flow_style:
        if number:
            start = root.value[number - 1].end_mark.index
        elif len(root.value) > 1:
            end = root.value[1].start_mark.index
        return text[:start] + text[end:]
    start = text.rfind("\n", 0, text.rindex("-", 0, start)) + 1
    rest = re.sub(r"\A[^\n]*\n?", "", text[end:])
    # DSH wants a list there, also when ours was the only row.
    return text[:start] + rest + ("" if len(root.value) > 1 else "[]\n")


def _leaves(node: Any) -> Iterator[Any]:
    """A block node's own end lies past the comments that follow it."""
    if node.id == "scalar" or node.flow_style:
        yield node
    else:
        for child in node.value:
            yield from _leaves(child[1] if node.id == "mapping" else child)


def _inserted(row: Any) -> list[object]:
    return [plugin.get("id") for plugin in inserted_rows(row)]


def _read(patch: Path) -> str:
    try:
        return (read_file(patch) or b"").decode()
    except UnicodeDecodeError:
        raise Invalid(f"{patch} is not UTF-8. Save it as UTF-8.") from None


def _rows(patch: Path, text: str) -> list[Any]:
    try:
        rows = YAML().load(text)
    except YAMLError as error:
        raise Invalid(f"{patch} is not valid YAML, and was left as it is: {error}") from None
    if not isinstance(rows, list | None):
        raise Invalid(f"{patch} is not a list of rows, and was left as it is.")
    return rows or []


def _write(home: Home, text: str, count: int) -> None:
    if len(_rows(home.patch, text)) != count:
        raise Invalid(
            f"Cannot edit {home.patch} safely. Our row, to add or remove by hand: - {json.dumps(ROW)}"
        )
    write_file(home.patch.resolve(), text.encode())
