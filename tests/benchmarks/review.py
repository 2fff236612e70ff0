"""Characters sent to the model over a scripted day of 100 turns, beside one review per turn.

    python -m tests.benchmarks.review

Both runs go through the real backlog, prompts and guards. Only the clock and the model are scripted.
"""

import json
import math
import random
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.scripted_endpoint import ScriptedEndpoint
from tests.sidecars import InProcess

TARGET = 0.5
SESSIONS = (30, 8, 22, 15, 25)  # turns
# In seconds, each the median of a log-normal spread: the person reads and types, then the agent works.
PAUSE, WORK, BREAK = 90, 30, 1800
WORDS = (
    "order cart retry cache index worker queue schema token route build deploy test handler timeout config"
)


class Step(NamedTuple):
    session: str
    start: float  # seconds into the day
    end: float
    user: str
    assistant: str
    tools: list


def scripted_day(seed):
    """Of the turns, 10% are a bare thanks, 4% ask to remember, 26% are talk and 60% use tools."""
    chance, now, steps = random.Random(seed), 0, []

    def around(median, spread=1.0):
        return chance.lognormvariate(math.log(median), spread)

    def prose(median):
        return " ".join(chance.choices(WORDS.split(), k=int(around(median, 0.7) / 7) + 4)) + "."

    for number, turns in enumerate(SESSIONS):
        now += around(BREAK, 0.5)
        for _ in range(turns):
            start = now + around(PAUSE)
            now, kind = start + around(WORK), chance.random()
            if kind < 0.1:
                said = "Thanks!", "You are welcome.", []
            elif kind < 0.14:
                said = f"Remember that {prose(60)}", "I will.", []
            else:
                calls = range(chance.randint(1, 8) if kind > 0.4 else 0)
                said = prose(140), prose(700), [("bash", {"command": prose(50)}, prose(1500)) for _ in calls]
            steps.append(Step(f"session-{number}", start, now, *said))
    return steps


def reply(request):
    """A summary of the usual length. Memory stays as it is, so that both runs send the same."""
    return {"summary": "The user and the agent worked on the order service. " * 5, "operations": []}


def measure(steps, settings):
    """Calls, characters, and the turns that the model was shown."""
    with tempfile.TemporaryDirectory() as folder, ScriptedEndpoint() as endpoint:
        endpoint.default = reply
        with InProcess(Path(folder, "home")) as sidecar:
            sidecar.start().configure(endpoint.settings | settings)
            logs = {id: sidecar.session(id, "shop") for id in sorted({step.session for step in steps})}
            fill_memory(sidecar)
            play(sidecar, logs, steps)
        sent = sum(len(message["content"]) for each in endpoint.requests for message in each["messages"])
        return len(endpoint.requests), sent, sum(len(json.loads(each)["turns"]) for each in endpoint.prompts)


def fill_memory(sidecar):
    """Each file is about a third full."""
    chance = random.Random(0)
    for path, entries in (("USER.md", 7), ("MEMORY.md", 18), ("../shop/.dsh/memory/MEMORY.md", 14)):
        file = sidecar.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"- {' '.join(chance.sample(WORDS.split(), 10))}\n" for _ in range(entries)))
    sidecar.call("refresh")


def play(sidecar, logs, steps):
    """The daemon's tick, every two seconds of a day that starts now."""
    backlog, index, dawn, now = sidecar.app.backlog, sidecar.app.index, time.time(), 0

    def pass_time(until):
        nonlocal now
        while (now := now + 2) < until:
            if backlog.is_due(dawn + now):
                backlog.run_due(dawn + now)

    def write(log):
        log.flush()
        index.notice(log.folder)
        index.wait()

    for step in steps:
        log = logs[step.session]
        pass_time(step.start)
        log.begin(int((dawn + step.start) * 1000))
        log.user(step.user)
        write(log)
        pass_time(step.end)
        log.time = int((dawn + step.end) * 1000)
        for tool in step.tools:
            log.tool(*tool)
        log.assistant(step.assistant)
        log.end()
        write(log)
    pass_time(now + 3600)


def main():
    print(f"{'day':<5}{'run':<22}{'calls':>7}{'turns':>7}{'characters':>12}{'ratio':>7}")
    ratios = []
    for seed in (1, 2, 3):
        steps = scripted_day(seed)
        baseline = measure(steps, {"consolidation.max_turns": 1, "model.daily_token_limit": 10**9})
        ours = measure(steps, {})
        ratios.append(ours[1] / baseline[1])
        for name, (calls, sent, turns) in (("one review per turn", baseline), ("defaults", ours)):
            print(f"{seed:<5}{name:<22}{calls:>7}{turns:>7}{sent:>12,}{sent / baseline[1]:>7.2f}")
    print(f"The worst day's ratio is {max(ratios):.2f}. The target is {TARGET}.")


if __name__ == "__main__":
    main()
