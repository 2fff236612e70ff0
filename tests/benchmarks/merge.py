"""How the time of a merge grows with the file, beside that of parsing its three versions.

python -m tests.benchmarks.merge
"""

import time

from sidecar.memory.document import parse
from sidecar.memory.merge import merge

SIZES = (2**18, 2**20)  # bytes of the base
# One piece of the base, ours and theirs, repeated with {0} counting up.
SHAPES = {
    "sections": (
        "## Topic {0}\n\n- The first fact {0}\n  - Needs VPN\n\n",
        "## Renamed {0}\n\n- The first fact {0}\n  - Needs VPN\n\n",
        "## Topic {0}\n\n- The first fact {0}\n  - Needs VPN\n- Added {0}\n\n",
    ),
    "every entry clashes": tuple(
        f"- Service number {{0}} listens on port {port} of its host\n" for port in (80, 81, 82)
    ),
    "every parent clashes": tuple(
        f"- Service {{0}} listens on port {port}\n  - Child of {{0}}\n" for port in (80, 81, 82)
    ),
    "removed against extended": (
        "- Service number {0} listens on one port of its host\n",
        "",
        "- Service number {0} listens on one port of its host\n  - More {0}\n",
    ),
    "copies of one line": (
        "- The same line, again and again and again\n",
        "- The same line, again and again and again\n- New {0}\n",
        "",
    ),
}


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def main():
    for name, pieces in SHAPES.items():
        times = []
        for size in SIZES:
            count = size // len(pieces[0].format(10_000))
            versions = ["".join(map(piece.format, range(count))) for piece in pieces]
            parsing = sum(seconds(parse, text) for text in versions)
            times.append(seconds(merge, *versions))  # `parse` has kept its results
        print(
            f"{name}: {times[-1]:.2f} s, {times[-1] / parsing:.1f} times the parsing; "
            f"{times[-1] / times[0]:.1f} times as long for {SIZES[-1] // SIZES[0]} times the size"
        )


if __name__ == "__main__":
    main()
