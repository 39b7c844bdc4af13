"""history push and pull, against a real Gitea and plain folders."""

import base64
import contextlib
import http.server
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import gitea
import pytest
from repositories import github_job, pull_request, seed

REF = "refs/culprit/history"
TOKEN = {"CULPRIT_TOKEN": "made-up-for-this-test"}


def share(project, verb, history, *flags, **options):
    return project.culprit("history", verb, "--history", history, *flags, **options)


def seeded(project, name):
    history = project.path.parent / f"{name}.db"
    seed(project, {name: None}, "--history", history).expect(0)
    return history


def known_tests(project, history):
    shown = share(project, "show", history, "*").expect(0).stdout
    return {line.split()[0] for line in shown.splitlines() if " in unit" in line}


@pytest.fixture
def folder(project, tmp_path):
    project.commit()
    project.git("init", "-q", "--bare", tmp_path / "origin.git")
    project.git("remote", "add", "origin", "../origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def repo(project):
    made = gitea.server().new_repo(private=True)
    project.commit()
    return made


def push_all_at_once(project, tmp_path, *flags, **options):
    names = {f"job{number}" for number in range(4)}
    histories = [seeded(project, name) for name in names]
    with ThreadPoolExecutor() as pool:
        for result in pool.map(lambda h: share(project, "push", h, *flags, **options), histories):
            assert "Pushed 1 new run" in result.expect(0).stdout
    pulled = share(project, "pull", tmp_path / "all.db", *flags, **options).expect(0)
    assert "Pulled 4 new runs" in pulled.stdout
    assert known_tests(project, tmp_path / "all.db") == names
    assert "0 new runs" in share(project, "push", tmp_path / "all.db", *flags, **options).stdout


def test_concurrent_jobs_lose_nothing_on_gitea(project, repo, tmp_path):
    env = {"CULPRIT_TOKEN": repo.gitea.token}
    empty = share(project, "pull", tmp_path / "none.db", "--remote", repo.clone_url, env=env)
    assert "Pulled 0 new runs" in empty.expect(0).stdout
    push_all_at_once(project, tmp_path, "--remote", repo.clone_url, env=env)
    assert REF in project.git("ls-remote", repo.push_url)
    assert project.git("for-each-ref", "refs/culprit") == ""


def test_concurrent_jobs_lose_nothing_in_a_folder(project, folder, tmp_path):
    push_all_at_once(project, tmp_path)


class GitBackend(http.server.BaseHTTPRequestHandler):
    """git's own HTTP server behind a token, since this Gitea's git is too old for SHA-256."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if not given.decode().endswith(":" + TOKEN["CULPRIT_TOKEN"]):
            self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=x\r\n\r\n")
            return
        path, _, query = self.path.partition("?")
        env = {"PATH_TRANSLATED": f"{self.server.root}{path}", "QUERY_STRING": query}
        env |= {"REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers["Content-Type"] or ""}
        env |= {"GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "ci"}
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def test_a_sha256_remote(project, tmp_path):
    project.env["ASAN_OPTIONS"] = "detect_leaks=0"  # libgit2 leaks as it refuses the checkout
    project.git("init", "-q", "-b", "main", "--object-format=sha256")
    project.commit()
    project.git("init", "-q", "--bare", "--object-format=sha256", tmp_path / "bare.git")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), GitBackend) as server:
        server.root = tmp_path
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/bare.git"
        push_all_at_once(project, tmp_path, "--remote", url, env=TOKEN)
        server.shutdown()
    pulled = share(project, "pull", "new.db", "--remote", tmp_path / "bare.git", cwd="..")
    assert "Pulled 4 new runs" in pulled.expect(0).stdout


def test_the_ref_keeps_few_commits_and_every_run(project, folder, repo, tmp_path):
    for number in range(8):
        share(project, "push", seeded(project, f"job{number}")).expect(0)
    project.git("-C", folder, "push", "-q", repo.push_url, REF)
    env = github_job(repo.gitea.url, repo.name) | {"GITHUB_TOKEN": repo.gitea.token}
    share(project, "push", seeded(project, "ninth"), env=env).expect(0)
    project.git("fetch", "-q", repo.push_url, REF)
    assert project.git("rev-list", "--count", "FETCH_HEAD") == "1"
    assert "Pulled 9" in share(project, "pull", tmp_path / "all.db", env=env).stdout


def test_credentials(project, repo):
    history = seeded(project, "job")
    flags = ["--remote", repo.clone_url]
    assert "did not accept" in share(project, "push", history, *flags, env=TOKEN).expect(3).stderr
    reader = {"CULPRIT_TOKEN": repo.gitea.new_token(["read:repository"])}
    assert "403" in share(project, "push", history, *flags, env=reader).expect(3).stderr

    project.git("remote", "add", "origin", repo.clone_url)
    env = {"CULPRIT_TOKEN": repo.gitea.token}
    assert "is sent only to" in share(project, "push", history, env=env).expect(3).stderr
    header = f"Authorization: token {repo.gitea.token}"
    project.git("config", f"http.{repo.gitea.url}/.extraheader", header)
    assert "Pushed 1" in share(project, "push", history).expect(0).stdout
    inline = share(project, "pull", history, "--remote", repo.push_url).expect(0)
    assert repo.gitea.token not in inline.output


@contextlib.contextmanager
def listener(redirect=None, tls=None):
    """Asks every caller for a password, or sends it on. Gives its address and what it was sent."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_response(302 if redirect else 401)
            if redirect:
                self.send_header("Location", f"{redirect}{self.path}")
            else:
                self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Length", "0")
            self.send_header("Connection", "close")
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()


def test_the_token_goes_only_where_the_user_or_the_ci_system_says(project, tmp_path):
    project.commit()
    history = tmp_path / "history.db"
    with listener() as (other, heard), listener(other) as (forwarder, _):
        project.git("remote", "add", "origin", f"{other}/a.git")
        job = github_job("http://127.0.0.1:1", "a/b") | {"GITHUB_TOKEN": "made-up-for-the-job"}
        for flags, env in [
            ([], TOKEN),
            (["--remote", "origin"], TOKEN | job),
            (["--remote", f"{other}/a.git"], job),
            (["--remote", f"{forwarder}/a.git"], TOKEN),
        ]:
            share(project, "pull", history, *flags, env=env).expect(3)
            assert not any(heard), flags
        share(project, "pull", history, "--remote", f"{other}/a.git", env=TOKEN).expect(3)
        assert any(heard)


def test_https_trusts_only_the_hosts_certificates(project, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -days 2".split()  # noqa: SIM905
    project.call("openssl", *request, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with listener(tls=tls) as (address, heard):
        words = ["pull", tmp_path / "h.db", "--remote", f"{address}/a.git"]
        assert "certificate" in share(project, *words, env=TOKEN).expect(3).stderr
        assert not heard
        share(project, *words, env=TOKEN | {"SSL_CERT_FILE": str(certificate)}).expect(3)
        assert any(heard)


def test_a_silent_server_is_given_up_on(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ["--remote", f"http://127.0.0.1:{silent.getsockname()[1]}/a", "--timeout", "1"]
        assert "no answer" in share(project, "pull", tmp_path / "h.db", *flags).expect(3).stderr


def test_a_pull_request_job_does_not_push(project, folder):
    env = pull_request(project, project.git("rev-parse", "HEAD"))
    result = share(project, "push", seeded(project, "job"), "--remote", folder, env=env)
    assert "pull request" in result.expect(2).stderr
    assert project.git("ls-remote", folder) == ""


@pytest.mark.parametrize("version", [1, 2])
def test_a_corrupt_or_newer_ref_is_left_alone(project, folder, version):
    history = seeded(project, "job")
    before = history.read_bytes()
    project.write("format", f"culprit history ref {version}\n")
    project.write("part-0000", "not a database " * 99)
    commit = project.commit()
    project.git("push", "-q", "origin", f"HEAD:{REF}")
    for verb in ("pull", "push"):
        assert "left as it is" in share(project, verb, history).expect(3).stderr
    assert project.git("ls-remote", "origin", REF).startswith(commit)
    assert history.read_bytes() == before
