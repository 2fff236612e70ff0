"""`python -m tests.durability.kill_loop 1000` kills before every write step, and then inside random ones."""

import random
import sys
import traceback

from tests.durability.kills import CHANGES, KillLoop


def main(kills):
    rng, failures = random.Random(7), 0
    with KillLoop() as loop:
        steps = {kind: loop.kill(kind, 0) for kind in CHANGES}
        print("Write steps:", {kind.__name__: count for kind, count in steps.items()}, flush=True)
        plan = [(kind, step, None) for kind in CHANGES for step in range(1, steps[kind] + 1)]
        for kind in rng.choices(CHANGES, k=max(0, kills - len(plan))):
            plan.append((kind, rng.randint(1, steps[kind]), rng.uniform(0, 0.001)))
        for each in plan:
            try:
                loop.kill(*each)
            except Exception:
                failures += 1
                traceback.print_exc()
    print(f"{len(plan)} kills, {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
