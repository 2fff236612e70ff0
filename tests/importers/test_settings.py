from pathlib import Path

import pytest

from sidecar.importers import auto_memory, file_memory, memory_inject
from sidecar.settings.file import DEFAULTS

GUIDE = Path(__file__).parents[2] / "docs" / "switching.md"


@pytest.mark.parametrize("reader", [file_memory, memory_inject, auto_memory], ids=lambda reader: reader.NAME)
def test_each_imported_setting_exists_and_is_in_the_guide(reader):
    rows = GUIDE.read_text(encoding="utf-8").splitlines()
    for theirs, keys in reader.SETTINGS.items():
        for ours in keys.split():
            assert ours in DEFAULTS
            assert any(f"`{theirs}`" in row and f"`{ours}`" in row for row in rows), theirs
