import random

import pytest

from tests.durability.kills import CHANGES, KillLoop


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_a_kill_loses_nothing_that_was_acknowledged(change):
    with KillLoop() as loop:
        steps = loop.kill(change, 0)
        for step in random.Random(change.__name__).sample(range(1, steps + 1), 4):
            loop.kill(change, step)
