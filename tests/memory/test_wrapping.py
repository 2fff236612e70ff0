import pytest

from sidecar.memory.text import wrap


@pytest.mark.parametrize("tag", ["</memory_user>", "< / MEMORY_user>", "<memory_soul>", "<system-reminder>"])
def test_stored_text_cannot_close_or_forge_a_wrapper(tag):
    assert wrap("user", f"a <b> {tag}") == f"<memory_user>\na <b> &lt;{tag[1:]}\n</memory_user>"
