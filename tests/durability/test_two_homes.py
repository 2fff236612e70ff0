"""Two synced homes, each with two projects, through whatever people do to them."""

import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from sidecar.errors import Conflict, Invalid, NotFound, Unavailable
from tests.session_logs import write_registry
from tests.sidecars import InProcess
from tests.structured import SHARED, Editor, facts, words

PROJECTS = ("shop", "blog")
NOTE = "notes/runbook.md"
FILES = [(scope, name) for scope in ("global", *PROJECTS) for name in ("MEMORY.md", NOTE)]
BACKUP = ("repo", "state.db", "config.toml")

machines, files, seeds = st.integers(0, 1), st.sampled_from(FILES), st.integers(0, 2**32)


@contextmanager
def saving():
    """A write to a file that is away is acknowledged with an error."""
    try:
        yield
    except Unavailable as error:
        if not str(error).startswith("Saved in the history"):
            raise


class Machine(InProcess):
    def __init__(self, folder, remote):
        super().__init__(folder / "home")
        self.folder, self.away = folder, {}
        self.start().configure({"budgets.memory": 100_000, "budgets.project": 100_000})
        self.call("remote_add", url=remote)
        for name in PROJECTS:
            self.call("link_project", workspace=self.workspace(name, name), name=name)
        self.keys = {each["name"]: f"projects/{each['key']}" for each in self.call("projects")["projects"]}
        self.back_up()

    def live(self, scope, name):
        return (self.root if scope == "global" else self.folder / scope / ".dsh" / "memory") / name

    def stored(self, scope, name):
        with suppress(NotFound):
            return self.call("read_file", path=f"{self.keys.get(scope, scope)}/{name}")["text"]
        return ""

    def back_up(self):
        self.stop()
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        shutil.copytree(self.home.sidecar, self.folder / "backup")
        self.start()

    def restore(self):
        self.stop()
        self.root.rename(Path(tempfile.mkdtemp(dir=self.folder)) / "lost")
        self.away = {path: aside for path, aside in self.away.items() if self.root not in path.parents}
        self.home.sidecar.mkdir(parents=True)
        for name in BACKUP:
            source = self.folder / "backup" / name
            (shutil.copytree if source.is_dir() else shutil.copy)(source, self.home.sidecar / name)
        write_registry(self.root, self.bindings)
        self.start()

    def hide(self, path):
        if path.exists() and path not in self.away:
            self.away[path] = path.rename(Path(tempfile.mkdtemp(dir=self.folder)) / "away")

    def bring_back(self):
        """What was made in a folder's place meanwhile goes out of sight, as under a mount."""
        for path, aside in reversed(self.away.items()):
            if path.exists():
                path.rename(aside.with_name("covered"))
            path.parent.mkdir(parents=True, exist_ok=True)
            aside.rename(path)
        self.away = {}
        self.call("refresh", wait=False)


class TwoHomes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        subprocess.run(["git", "init", "-q", "--bare", self.folder / "remote.git"], check=True)
        self.pair = [Machine(self.folder / name, self.folder / "remote.git") for name in "ab"]
        self.written, self.removed = defaultdict(set), defaultdict(set)  # facts, by file
        self.proposed = set()  # words

    def record(self, file, before, after):
        self.written[file] |= facts(after) - facts(before)
        self.removed[file] |= facts(before) - facts(after)

    @initialize(seed=seeds, adds_shared=st.booleans())
    def begin(self, seed, adds_shared):
        random, self.editor = Random(seed), Editor(adds_shared=adds_shared)
        for file in FILES:
            self.save(self.pair[0], file, lambda text: text + self.editor.document(random))
        self.sync(0, both=True)

    def save(self, machine, file, change):
        path = machine.live(*file)
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.read_bytes().decode() if path.exists() else ""
        path.write_bytes((after := change(before)).encode())
        machine.call("refresh", wait=False)
        self.record(file, before, after)

    @rule(file=files, sides=st.lists(machines, min_size=1, max_size=4), seed=seeds)
    def edit(self, file, sides, seed):
        random = Random(seed)
        for machine in (self.pair[side] for side in sides):
            if machine.live(*file).exists():
                self.save(machine, file, lambda text: self.editor.edit(text, random))

    @rule(which=machines, scope=st.sampled_from(["global", *PROJECTS]))
    def add_by_tool(self, which, scope):
        machine, file, word = self.pair[which], (scope, "MEMORY.md"), self.editor.word()
        target = "global" if scope == "global" else "project"
        with saving():
            machine.tool(scope, "memory_remember", target=target, text=f"Learned {word}")
        (fact,) = (each for each in facts(machine.stored(*file)) if each[0] == word)
        self.written[file].add(fact)

    @rule(which=machines, scope=st.sampled_from(["global", *PROJECTS]))
    def write_note(self, which, scope):
        machine, word = self.pair[which], self.editor.word()
        workspace = None if scope == "global" else machine.folder / scope
        if not workspace or workspace.exists():
            with saving():
                machine.call("write_note", name=word, body=f"About {word}", workspace=workspace)
            self.written[scope, f"notes/{word}.md"].add((word, None))

    @rule(which=machines, file=files, age=st.integers(0, 2))
    def revert(self, which, file, age):
        machine = self.pair[which]
        with suppress(Conflict, Invalid, NotFound):
            log = machine.call("log", path=f"{machine.keys.get(file[0], file[0])}/{file[1]}")["commits"]
            for commit in (each["id"] for each in log[age : age + 1]):
                diff = machine.call("show", commit=commit)["diff"].splitlines()
                added = words("\n".join(line for line in diff if line.startswith("+")))
                before = {each: facts(machine.stored(*each)) for each in self.written}
                with saving():
                    machine.call("revert", commit=commit)
                for each, was in before.items():
                    now = facts(machine.stored(*each))
                    self.removed[each] |= {fact for fact in was - now if fact[0] in added}

    @rule(which=machines, both=st.booleans())
    def sync(self, which, both):
        for machine in [self.pair[which], self.pair[1 - which]][: 1 + both]:
            assert machine.call("sync")["state"] == "synced"
            for proposal in machine.call("proposals")["proposals"]:
                self.proposed |= words(proposal["diff"])

    @rule(which=machines, back_up=st.booleans())
    def restart(self, which, back_up):
        self.pair[which].back_up() if back_up else self.pair[which].restart()

    @rule(which=machines, fresh=st.booleans())
    def restore_into_an_empty_home(self, which, fresh):
        """What came after an older backup has to come from the remote."""
        self.pair[which].back_up() if fresh else self.sync(which, both=False)
        self.pair[which].restore()

    @rule(which=machines, what=st.sampled_from(["shop", "blog/.dsh", "shop/.dsh/memory/notes", "home/notes"]))
    def vanish(self, which, what):
        self.pair[which].hide(self.pair[which].folder / what)
        self.pair[which].call("refresh", wait=False)

    @rule(which=machines, name=st.sampled_from(["MEMORY.md", "notes"]))
    def dangle(self, which, name):
        machine = self.pair[which]
        if (link := machine.root / name).exists() and os.name != "nt":  # there, links need a privilege
            if not link.is_symlink():
                link.symlink_to(link.rename(Path(tempfile.mkdtemp(dir=machine.folder)) / name))
            machine.hide(link.resolve())
            machine.call("refresh", wait=False)

    @rule(which=machines)
    def come_back(self, which):
        self.pair[which].bring_back()

    def teardown(self):
        try:
            for machine in self.pair:
                machine.bring_back()
            self.sync(0, both=True)
            self.sync(0, both=True)
            for file in list(self.written):
                self.check(file)
        finally:
            for machine in self.pair:
                machine.stop()
            shutil.rmtree(self.folder, ignore_errors=True)

    def check(self, file):
        text, other = (machine.stored(*file) for machine in self.pair)
        assert text == other, "the homes differ"
        lost = self.written[file] - self.removed[file] - facts(text)
        assert not {fact for fact in lost if fact[0] not in self.proposed}, f"lost from {file}:\n{text}"
        strays = {fact for fact in facts(text) - self.written[file] if fact[0] != SHARED or fact[1]}
        assert not strays, f"under another heading, or from another file, in {file}:\n{text}"
        for path in (machine.live(*file) for machine in self.pair):
            if path.parent.exists():  # a folder that the backup lacked is made at the next write
                assert (path.read_text("utf-8") if path.exists() else "") == text, f"{path} is behind"


def test_two_homes_converge_and_no_line_is_lost_or_misplaced():
    """For a longer run, add `--hypothesis-profile=long`."""
    examples = settings().max_examples // 25
    run_state_machine_as_test(
        TwoHomes, settings=settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate])
    )
