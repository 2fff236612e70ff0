"""The entry merge as a git merge driver: `driver BASE OURS THEIRS PATH` leaves the result in OURS."""

import sys
from pathlib import Path

from sidecar.memory.merge import merge_file
from sidecar.memory.text import one_line


def main(base: str, ours: str, theirs: str, path: str) -> int:
    """A conflict makes git stop and ask. The file then holds both versions, and no conflict markers."""
    merged = merge_file(path, *(Path(name).read_bytes() for name in (base, ours, theirs)))
    Path(ours).write_bytes(merged.data or b"")
    for conflict in merged.conflicts:
        sys.stderr.buffer.write(
            f"{path}: both sides changed: {one_line(conflict.base or '', 100)}\n".encode()
        )
    return 1 if merged.conflicts else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
