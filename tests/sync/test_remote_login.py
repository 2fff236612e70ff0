"""Sync through a server that wants a token, which a credential helper reads from the environment."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sidecar.errors import Unavailable

TOKEN = "made-up-for-tests"


class GitHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode():
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
            return
        path, _, query = self.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        reply = subprocess.run(
            ["git", "http-backend"], input=request, env=env, capture_output=True, check=True
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

    do_POST = do_GET


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "memory.git"], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHandler) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/memory.git"
        server.shutdown()


def use_helper(script):
    subprocess.run(["git", "config", "--global", "credential.helper", f"!f() {{ {script}; }}; f"], check=True)


def test_a_token_that_the_daemon_is_not_given_is_explained_and_the_advice_works(daemon, url, monkeypatch):
    monkeypatch.setenv("HOST_TOKEN", TOKEN)
    monkeypatch.setenv("GIT_TOKEN", TOKEN)
    use_helper("echo username=me; echo password=$HOST_TOKEN")
    subprocess.run(["git", "ls-remote", url], check=True)
    daemon.start().call("remote_add", url=url)
    assert "such as GIT_TOKEN" in daemon.cli("sync", check=False).stderr
    assert "such as GIT_TOKEN" in daemon.problems()[0]

    use_helper("echo username=me; echo password=$GIT_TOKEN")
    assert daemon.call("sync")["pushed"] and daemon.problems() == []


@pytest.mark.parametrize("script", ["exit 1", "echo quit=1"])
def test_a_helper_that_gives_up_is_a_problem_and_not_being_offline(sidecar, url, script):
    use_helper(script)
    sidecar.call("remote_add", url=url)
    with pytest.raises(Unavailable, match="environment variable"):
        sidecar.call("sync")


def test_the_daemon_keeps_the_settings_of_credential_helpers(daemon, monkeypatch):
    kept = {"GCM_CREDENTIAL_STORE", "PASSWORD_STORE_DIR", "GNOME_KEYRING_CONTROL", "GIT_SSL_KEY"}
    dropped = {"GITHUB_TOKEN", "GH_TOKEN", "PASSWORD", "DIGIT_KEY"}
    for name in kept | dropped:
        monkeypatch.setenv(name, "made-up")
    assert daemon.start().processes()[0].environ().keys() & (kept | dropped) == kept
