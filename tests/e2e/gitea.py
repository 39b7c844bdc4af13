"""A real Gitea on loopback, started on first use and shared by all tests of a process.

repo = gitea.server().new_repo()
project.git("push", repo.push_url, "main", "topic")
number = repo.open_pull("topic")
"""

import atexit
import base64
import functools
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest

OWNER = "dev"
PASSWORD = "loopback-only-123"
NOBODY = 65534
SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(what, condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Gitea:
    """`token` belongs to OWNER, an administrator, and has every scope."""

    def __init__(self, program):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        self.process = None
        atexit.register(self.stop)
        self.serial = itertools.count(1)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        (self.folder / "app.ini").write_text(SETTINGS.format(folder=self.folder, port=port))
        self.command = [*self.launcher(program), "-c", str(self.folder / "app.ini")]
        self.start()
        self.token = self.new_token()

    def launcher(self, program):
        """Gitea refuses root, and another user may be unable to reach the installed program."""
        words = ["setpriv", "--pdeathsig", "KILL"]
        if os.geteuid() == 0:
            words += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            try:
                os.link(program, self.folder / "gitea")
            except OSError:
                shutil.copy(program, self.folder / "gitea")
            os.chown(self.folder, NOBODY, NOBODY)
            os.chown(self.folder / "app.ini", NOBODY, NOBODY)
            program = self.folder / "gitea"
        return [*words, str(program)]

    def start(self):
        env = {"HOME": str(self.folder), "USER": "gitea", "PATH": "/usr/local/bin:/usr/bin:/bin"}
        account = ["--username", OWNER, "--password", PASSWORD, "--email", "dev@example.invalid"]
        create = ["admin", "user", "create", "--admin", "--must-change-password=false", *account]
        with open(self.folder / "log", "wb") as log:
            options = {"cwd": self.folder, "env": env, "stdout": log, "stderr": log}
            self.process = subprocess.Popen([*self.command, "web"], **options)
            wait_for("Gitea to start", self.is_up)
            assert subprocess.call([*self.command, *create], **options) == 0, self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def is_up(self):
        assert self.process.poll() is None, self.log()
        try:
            direct.open(f"{self.api_url}/version", timeout=30).close()
        except OSError:
            return False
        return True

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def api(self, method, path, body=None, token=None, authorization=None):
        request = urllib.request.Request(
            self.api_url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={
                "Authorization": authorization or f"token {token or self.token}",
                "Content-Type": "application/json",
            },
        )
        with direct.open(request, timeout=60) as reply:
            text = reply.read().decode()
            return json.loads(text) if "json" in reply.headers.get("Content-Type", "") else text

    def new_token(self, scopes=("all",), user=OWNER):
        login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        body = {"name": f"token{next(self.serial)}", "scopes": list(scopes)}
        return self.api("POST", f"/users/{user}/tokens", body, None, f"Basic {login}")["sha1"]

    def new_user(self):
        name = f"user{next(self.serial)}"
        account = {"username": name, "password": PASSWORD, "email": f"{name}@example.invalid"}
        self.api("POST", "/admin/users", account | {"must_change_password": False})
        return name

    def new_repo(self, private=False):
        """Empty, with `main` as its default branch."""
        name = f"repo{next(self.serial)}"
        self.api(
            "POST", "/user/repos", {"name": name, "default_branch": "main", "private": private}
        )
        return Repo(self, f"{OWNER}/{name}")


class Repo:
    def __init__(self, gitea, name):
        self.gitea = gitea
        self.name = name
        self.clone_url = f"{gitea.url}/{name}.git"
        self.push_url = self.clone_url.replace("://", f"://{OWNER}:{gitea.token}@")

    def api(self, method, path, body=None, token=None):
        return self.gitea.api(method, f"/repos/{self.name}{path}", body, token)

    def open_pull(self, head, base="main"):
        """Both branches must have been pushed. Gives the number."""
        wait_for("the first push to register", lambda: not self.api("GET", "")["empty"])
        return self.api("POST", "/pulls", {"base": base, "head": head, "title": head})["number"]

    def wait_for_head(self, number, commit):
        wait_for("the push", lambda: self.api("GET", f"/pulls/{number}")["head"]["sha"] == commit)

    def post_flags(self, number):
        where = ["--api-url", self.gitea.api_url, "--repo", self.name, "--pr", str(number)]
        return ["--forge", "gitea", *where]

    def comments(self, number):
        return self.api("GET", f"/issues/{number}/comments")

    def statuses(self, commit):
        """The latest state of each context."""
        latest = self.api("GET", f"/commits/{commit}/status")["statuses"] or []
        return {status["context"]: status["status"] for status in latest}


@functools.cache
def server():
    program = shutil.which("gitea")
    if not program:
        pytest.skip("gitea is not on PATH; install micromamba, and scripts/test will fetch it")
    return Gitea(Path(program).resolve())
