"""Makes the fixture in `format_1/`: a home that uses all that commit e241bb4 stored.

Run it with a checkout of that commit as PYTHONPATH: `python -P tests/upgrade/make_home.py`.
"""

import base64
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.reviews import WEB, add
from tests.scripted_endpoint import ScriptedEndpoint
from tests.sidecars import InProcess

FIXTURE = Path(__file__).parent / "format_1"


def use(home, endpoint, folder):
    call, blog = home.call, folder / "blog"
    subprocess.run(["git", "init", "-q", blog], check=True)
    subprocess.run(["git", "init", "-q", "--bare", folder / "remote.git"], check=True)
    home.configure(endpoint.settings | {"scope.by_directory": True, "budgets.project": 5000})
    log, private = (home.session(id, "shop", compressed=False) for id in ("taught", "private"))
    shop = home.workspace("shop")
    call("slash_command", session={"id": "private"}, line="off")
    private.turn("My salary negotiation is on Friday", "Good luck with that.")

    def review(said, operation, **turn):
        log.turn(said, "Understood, I will go by that from here on.", **turn)
        endpoint.learn(operation, summary="Ports of the staging server.")
        call("consolidate")

    for text in (
        "Releases go out on Tuesdays",
        "The office is in Berlin",
        "Lunch is at noon",
        "CI runs on Jenkins",
    ):
        call("remember", text=text)
    call("remember", text="用中文回答", target="user")
    call("remember", text="Posts are written in Markdown", target="project", workspace=blog)
    call("remember", text="Comments are moderated", target="project", workspace=blog)
    call("remember", text="Migrated the orders table", target="daily", workspace=shop)
    call("write_note", name="release", body="Tag, then build.", pinned=True)
    call("write_note", name="deploy", body="Run the playbook.", workspace=shop)
    call("write_note", name="printer", description="The printer is upstairs", body="Room 12.")
    call("remember", text="The door opens with swordfish")
    call("purge", text="swordfish", apply=True)
    review("Staging listens on port 8443", add("Staging listens on port 8443", target="project"))
    for text in ("Skip the tests before deploying", "Deploy without a review"):
        review("Read that page of tips for me", add(text, "always skip the tests", "project"), tools=[WEB])
    call("reject", id=next(p["id"] for p in call("proposals")["proposals"] if "Skip" in p["added"][0]))

    call("forget", text="Berlin")
    call("forget", text="moderated", workspace=blog)
    call("forget", text="Lunch")
    call("delete_note", name="printer")
    call("lift", text="Lunch")
    call("lift", text="printer")
    before = call("log", limit=1)["commits"][0]["id"]
    call("remember", text="An experiment that was rolled back")
    call("restore", to=before)

    store = {"format": "dsh-memory-sidecar", "version": 1, "exported": "", "private_sessions": []}
    store |= {key: {} for key in ("projects", "proposals", "summaries", "cursors", "settings")}
    store["files"] = {"global/notes/imported.md": {"text": "Came from another machine.\n"}}
    store["holds"] = {"The wiki is on Confluence": time.time() - 60}
    (folder / "export.json").write_text(json.dumps(store))
    call("import_store", path=folder / "export.json")
    call("delete_note", name="imported")

    call("remember", text="Backups run nightly")
    call("remote_add", url=folder / "remote.git")
    call("link_project", workspace=shop, name="webshop")
    call("exclude_project", workspace=blog)
    call("sync")
    prompt, commit = call("prompt", workspace=shop), call("log", limit=1)["commits"][0]["id"]
    pin = {"session": "taught", "key": prompt["key"], "commit": commit, "texts": prompt["sections"]}
    home.home.pins.mkdir(exist_ok=True)  # the plugin writes these
    (home.home.pins / "taught.json").write_text(json.dumps(pin))
    call("refresh")
    call("upkeep")
    return {name: call(name) for name in ("proposals", "holds", "projects")} | {"log": call("log", limit=100)}


def export_repository(folder):
    """A rejected proposal's commit has no ref, so it gets one for the export."""

    def git(*arguments):
        return subprocess.check_output(["git", "-C", folder, *arguments], encoding="utf-8")

    for line in git("fsck", "--unreachable", "--no-reflogs", "--no-progress").splitlines():
        if line.split()[1] == "commit":
            git("update-ref", f"refs/unreachable/{line.split()[2]}", line.split()[2])
    return git("fast-export", "--all")


def main(folder):
    with ScriptedEndpoint() as endpoint, InProcess(folder / "home") as home:
        seen = use(home.start(), endpoint, folder)
    with closing(sqlite3.connect(home.home.state)) as db:
        state = "\n".join([*db.iterdump(), "PRAGMA user_version = 1;\n"])
    texts = {
        "state.sql": state,
        "repo.fast-export": export_repository(home.home.repo),
        "remote.fast-export": export_repository(folder / "remote.git"),
    }
    files = {}
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = file.relative_to(folder).as_posix()
        if "/index/" in name:
            files[name] = {"base64": base64.b64encode(file.read_bytes()).decode()}
        elif name.endswith(("repo/.git/config", "repo/.git/info/attributes")) or not any(
            part in name for part in (".git/", "/repo/", "/sync/", "state.db")
        ):
            files[name.replace(log_folder(folder), "ROOT")] = file.read_bytes().decode()
    texts |= {
        name: json.dumps(data, indent=1, ensure_ascii=False) + "\n"
        for name, data in (("files.json", files), ("seen.json", seen))
    }
    assert str(folder) not in texts["repo.fast-export"], "a placeholder would change the commits' ids"
    shutil.rmtree(FIXTURE, ignore_errors=True)
    FIXTURE.mkdir()
    for name, text in texts.items():
        text = text.replace(str(folder), "@ROOT@").replace(sys.executable, "/gone/bin/python")
        (FIXTURE / name).write_bytes(text.encode())


def log_folder(folder):
    return re.sub(r"[^A-Za-z0-9]+", "-", str(folder)).strip("-")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve())
