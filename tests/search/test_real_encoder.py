"""With `--encoder`: the real model, from the hub. It needs the `meaning` extra, and downloads 220 MB."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sidecar.search.meaning.model_files import TOKEN_TABLE
from tests.sidecars import until


@pytest.fixture(autouse=True)
def opt_in(request, monkeypatch, tmp_path):
    if not request.config.getoption("--encoder"):
        pytest.skip("needs --encoder")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


def test_it_finds_paraphrases_and_other_languages_and_recovers_from_damage(daemon):
    def first(query):
        result = daemon.call("search", query=query, kind="session")
        return result["mode"], result["hits"][0]["session_id"]

    def downloaded():
        status = daemon.call("meaning_status")
        reports.append(status["download"])
        return status["state"] != "downloading"

    daemon.session("gym").turn("I took up kickboxing last month.", "Wrap your hands before sparring.")
    daemon.session("db").turn("Checkout cannot reach Postgres.", "The connection pool was exhausted.")
    daemon.session("zh").turn("发票一直没寄出去，客户在催。", "邮件队列卡住了，我已经重新发送。")
    reports = []
    assert daemon.call("meaning_on")["state"] == "downloading"
    until(downloaded, 600)
    assert daemon.json("meaning", "on", "--wait")["state"] == "ready"
    assert any(report and report["done"] for report in reports)
    assert first("martial arts") == ("hybrid", "gym")
    assert first("数据库连不上") == ("hybrid", "db")
    assert first("a customer is waiting for an invoice") == ("hybrid", "zh")

    daemon.stop()
    with (daemon.home.encoder / TOKEN_TABLE).open("r+b") as table:
        table.write(b"damage")
    assert first("kickboxing") == ("lexical-fallback", "gym")
    checks = daemon.json("doctor", check=False)["checks"]
    assert any(each["name"] == "meaning" and "damaged" in each["message"] for each in checks)
    assert "ready" in daemon.cli("meaning", "on", "--wait").stdout
    assert first("martial arts") == ("hybrid", "gym")


def test_a_mirror_or_a_folder_without_the_model_changes_nothing(daemon, tmp_path):
    (folder := tmp_path / "other").mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{mirror.server_port}"
        refused = daemon.cli("meaning", "on", env={"HF_ENDPOINT": url}, check=False)
        mirror.shutdown()
    assert refused.returncode == 1 and "Could not download" in refused.stderr and url in refused.stderr
    refused = daemon.cli("meaning", "on", "--model", folder, check=False)
    assert refused.returncode == 1 and "only xlm-roberta" in refused.stderr
    assert "There is no folder" in daemon.cli("meaning", "on", "--model", "./absent", check=False).stderr
    assert not daemon.home.encoder.exists() and not daemon.processes()
