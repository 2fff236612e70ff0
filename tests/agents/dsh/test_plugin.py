import json

import pytest

from sidecar import __version__
from sidecar.agents.dsh.plugin import ROW, install, is_installed, patch_rows, uninstall
from sidecar.errors import Invalid
from sidecar.paths import HOOKS, Home

STYLES = {
    "comments": "# 我的设置\n- id: a  # why\n  disabled: true\n\n# the end\n",
    "js tags": "- id: a\n  disabled: !!js process.platform === 'win32'\n  config: {key: !!js process.env.KEY}\n",
    "crlf": "# mine\r\n- id: a\r\n  disabled: true\r\n",
    "bom": "\ufeff- id: a\n  disabled: true\n",
    "bom and comment": "\ufeff# mine\r\n- id: a\r\n",
    "indented": "  - id: a\n    disabled: true\n",
    "document markers": "---\n- id: a\n...\n",
    "block text": "- id: a\n  config:\n    text: |\n      - one\n\n      # two\n",
    "anchors": "- &row {id: a}\n- *row\n",
    "another insert": "- insert:\n    - id: other\n      name: other\n",
    "emoji": "- id: a # 🦀🦀\n- id: b\n",
    "json": json.dumps([{"id": "a", "disabled": True}, {"id": "中文"}], indent=2, ensure_ascii=False),
    "json with tabs": json.dumps([{"id": "a"}], indent="\t") + "\n",
    "json with a bom": '\ufeff[{"id": "a"}]\r\n',
    "trailing comma": "[\n  {id: a}, # why\n]\n",
    "empty list": "# DSH's template\n[]\n",
}


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize("text", STYLES.values(), ids=STYLES)
def test_one_row_is_added_and_the_users_bytes_come_back(home, text):
    home.patch.write_bytes(text.encode())
    count = len(patch_rows(home.patch))
    assert install(home) and not install(home)
    assert patch_rows(home.patch)[count:] == [ROW]
    assert uninstall(home) and not uninstall(home)
    assert home.patch.read_bytes() == text.encode()


def test_json_stays_json(home):
    home.patch.write_text(STYLES["json"], encoding="utf-8")
    install(home)
    assert json.loads(home.patch.read_bytes())[-1] == ROW


@pytest.mark.parametrize("text", [None, "", "# only a comment", "---\n", "- id: a", "- id: a # why"])
def test_the_file_is_a_list_at_every_step(home, text):
    """DSH refuses to boot on anything else."""
    if text is not None:
        home.patch.write_bytes(text.encode())
    before = patch_rows(home.patch)
    for _ in range(2):
        install(home)
        assert patch_rows(home.patch) == [*before, ROW]
        uninstall(home)
        assert patch_rows(home.patch) == before
        assert before or b"[]" in home.patch.read_bytes()


@pytest.mark.parametrize(
    "ours",
    [
        f"- {json.dumps(ROW)}\n",
        "- insert:\n    - id: memory-sidecar\n      name: ./sidecar/plugin/index.js\n",
        "-\n  insert:\n  - {id: memory-sidecar, name: ./sidecar/plugin/index.js}  # memory\n",
    ],
)
def test_the_row_is_found_after_it_was_moved_or_reformatted(home, ours):
    home.patch.write_bytes(f"- id: a\n{ours}# about b\n- id: b\n".encode())
    assert not install(home) and uninstall(home)
    assert home.patch.read_bytes() == b"- id: a\n# about b\n- id: b\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"- id: [a\n", "not valid YAML"),
        (b"id: a\n", "not a list"),
        ("- id: a".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_alone(home, data, cause):
    home.patch.write_bytes(data)
    with pytest.raises(Invalid, match=cause):
        install(home)
    assert home.patch.read_bytes() == data


def test_a_row_shared_with_another_plugin_keeps_its_files(home):
    install(home)
    home.patch.write_text(json.dumps([{"insert": [*ROW["insert"], {"id": "other"}]}]), encoding="utf-8")
    with pytest.raises(Invalid, match="by hand"):
        uninstall(home)
    assert is_installed(home) and (home.plugin / "index.js").exists()


def test_a_linked_patch_file_stays_a_link(home, tmp_path):
    (target := tmp_path / "dotfiles.yml").write_bytes(b"- id: a\n")
    try:
        home.patch.symlink_to(target)
    except OSError:
        pytest.skip("This user cannot make symbolic links.")
    install(home)
    assert home.patch.is_symlink() and patch_rows(target)[-1] == ROW


def test_installing_again_repairs_the_copy(home):
    install(home)
    (home.plugin / "index.js").write_bytes(b"broken")
    install(home)
    assert (home.plugin / "index.js").read_bytes() == (HOOKS / "index.js").read_bytes()
    uninstall(home)
    assert not home.plugin.exists()


def test_the_copy_stays_while_a_profile_links_to_it(home):
    install(home)
    (profile := home.root / "profiles" / "web").mkdir(parents=True)
    (profile / "package.json").write_text(
        '{"dependencies": {"dsh-memory-sidecar": "link:../../sidecar/plugin"}}'
    )
    uninstall(home)
    assert (home.plugin / "index.js").exists()


def test_the_plugins_version_is_the_packages():
    assert json.loads((HOOKS / "package.json").read_bytes())["version"] == __version__
