from pathlib import Path

import pytest

from sidecar.agents.dsh.registry import Registry, read_registry
from sidecar.errors import Invalid
from sidecar.sessions.privacy import is_excluded
from sidecar.settings.schema import ScopeSettings
from tests.session_logs import write_registry


def test_a_session_is_bound_to_the_workspace_that_lists_it(tmp_path):
    shop, empty = tmp_path / "我的 shop", tmp_path / "empty"
    write_registry(tmp_path, {shop: ["one", "two"], empty: []})
    registry = read_registry(tmp_path / "storages" / "workspace.json")
    assert registry.bindings == {"one": str(shop), "two": str(shop)}
    assert registry.titles == {str(shop): "我的 shop", str(empty): "empty"}


def test_no_registry_is_an_empty_one(tmp_path):
    assert read_registry(tmp_path / "workspace.json") == Registry()


@pytest.mark.parametrize(
    "data", [b"", b"[]", b'{"tables": {"workspaces": {"a": {}}}}', b'{"tables": 1}', b"\xff"]
)
def test_a_damaged_registry_is_named(tmp_path, data):
    (file := tmp_path / "workspace.json").write_bytes(data)
    with pytest.raises(Invalid, match=r"workspace\.json is not a workspace registry"):
        read_registry(file)


@pytest.mark.parametrize(
    ("settings", "cwd", "preset", "excluded"),
    [
        ({}, "/code", "qqbot", True),
        ({}, "/code", "standard", False),
        ({"only_presets": ["qqbot"]}, "/code", "qqbot", False),
        ({"only_presets": ["qqbot"]}, "/code", "standard", True),
        ({"only_presets": ["qqbot"]}, "/code", "", False),
        ({"exclude_directories": ["/Bots/"]}, "C:\\bots", "", True),
        ({"exclude_directories": ["\\bots\\"]}, "/code/robots", "", False),
        ({"exclude_directories": [""]}, "/code", "", False),
    ],
)
def test_who_is_excluded(settings, cwd, preset, excluded):
    assert is_excluded(ScopeSettings(**settings), cwd, preset) == excluded


def test_an_excluded_directory_may_start_from_the_users_home():
    scope = ScopeSettings(exclude_directories=["~/private/"])
    assert is_excluded(scope, str(Path.home() / "private" / "diary"), "")
    assert not is_excluded(scope, str(Path.home() / "private-jet"), "")
