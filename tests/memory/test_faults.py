import pytest

from sidecar.memory.faults import find_fault
from sidecar.memory.markdown import START


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("- 端口".encode("gbk"), "not UTF-8"),
        (b"- Port\0", "NUL bytes"),
        (b"- token=a1B2c3D4a1B2c3D4", "credential"),
        (b"<<<<<<< HEAD\n- A\n=======\n- B\n>>>>>>> abc\n", "conflict markers"),
        (START.encode(), "but has: start."),
        (b"- A\r\n\x1b[32m- B\x1b[0m\r\n", "Line 2 starts with a terminal colour code"),
    ],
)
def test_a_file_that_would_be_misread_has_its_cause_named(data, cause):
    assert cause in find_fault("global/MEMORY.md", data)
