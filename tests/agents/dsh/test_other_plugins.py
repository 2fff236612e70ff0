import pytest

from sidecar.agents.dsh.other_plugins import disable_other_plugin, other_plugins, plugin_config
from sidecar.errors import Invalid
from sidecar.paths import Home
from tests.importers.stores import write


def bundles(*names):
    return {"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", *names]}}}


def test_rivals_are_found_in_bundles_and_in_either_patch(tmp_path):
    files = {
        "profiles/web/package.json": bundles("dsh-auto-memory"),
        "profiles/sdk/cordis.patch.yml": "- insert: [{id: mem, name: 'D:\\x\\dsh-memory-inject\\index.js'}]\n",
        "cordis.patch.yml": "- insert:\n  - {id: m, name: dsh-file-memory}\n  - {id: n, name: dsh-file-memory-ui}\n",
    }
    home = Home(write(tmp_path, files))
    assert set(other_plugins(home)) == {
        (home.root / "profiles/web/cordis.patch.yml", "auto-memory", "dsh-auto-memory"),
        (home.root / "profiles/sdk/cordis.patch.yml", "mem", "dsh-memory-inject"),
        (home.patch, "m", "dsh-file-memory"),
    }


def test_disabling_keeps_the_users_text_and_the_plugins_settings(tmp_path):
    patch = "# Mine\n- id: auto-memory\n  config: {maxBytes: 2048, memoryDir: !!js here()}\n"
    files = {
        "profiles/web/package.json": bundles("dsh-auto-memory", "dsh-file-memory"),
        "cordis.patch.yml": patch,
    }
    home = Home(write(tmp_path, files))
    disable_other_plugin(home, "dsh-auto-memory")
    assert [rival.name for rival in other_plugins(home)] == ["dsh-file-memory"]
    assert home.patch.read_text().startswith(patch)
    assert plugin_config(home, "dsh-auto-memory")["maxBytes"] == 2048


def test_a_manifest_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"package\.json"):
        other_plugins(Home(write(tmp_path, {"profiles/web/package.json": "{"})))
