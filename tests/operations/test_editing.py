import pytest

from sidecar.errors import Conflict


def test_a_save_merges_later_changes_and_never_overwrites_one(sidecar):
    file = sidecar.root / "MEMORY.md"
    file.write_bytes(b"- Staging is on port 8443\r\n")
    opened = sidecar.call("read_file", path="memory.md")
    sidecar.call("remember", text="Uses zsh")

    def save(port):
        return sidecar.call("save_file", **opened | {"text": opened["text"].replace("8443", port)})

    assert save("9443")["merged"]
    with pytest.raises(Conflict, match=r"now reads .*9443"):
        save("7443")
    assert (
        file.read_bytes().startswith(b"- Staging is on port 9443\r\n")
        and b"- Uses zsh\r\n" in file.read_bytes()
    )
