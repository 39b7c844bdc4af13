"""Doubles of GitHub and GitLab on loopback that enforce the documented rules of their APIs."""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "token-for-the-mock-forge"
HEAD = "a1" * 20
OLD = "b2" * 20
PR = 7


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: dict


@dataclass
class Reply:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Reply(status, {"message": message}, {k.replace("_", "-"): v for k, v in headers.items()})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        request = Request(self.command, url.path, query, self.headers, json.loads(raw or "{}"))
        reply = self.server.forge.receive(request)
        if reply is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        body = b"" if reply.status == 204 else body
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class MockForge:
    """One repository, o/r, with one pull request."""

    def __init__(self, tls=None):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.forge = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}"
        self.api_url = self.url + self.root
        self.login = "bot"
        self.head = HEAD
        self.commits = {HEAD, OLD}
        self.comments, self.statuses, self.requests, self.faults = [], [], [], []
        self.ids = itertools.count(2**33)
        self.closing = threading.Event()
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    @property
    def flags(self):
        return ["--forge", self.name, "--api-url", self.api_url, "--repo", "o/r", "--pr", str(PR)]

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    @property
    def states(self):
        return {status["context"]: status["state"] for status in self.statuses}

    def count(self, method, pattern=""):
        return sum(r.method == method and bool(re.search(pattern, r.path)) for r in self.requests)

    def intercept(self, method, pattern, reply, times=1):
        """`reply` is a Reply, None to hang up, or a function of the request that gives either."""
        self.faults += [(method, pattern, reply)] * times

    def add_comment(self, body, login=None):
        author = {self.login_field: login or self.login}
        self.comments.append({"id": next(self.ids), "body": body, self.author_field: author})
        return self.comments[-1]

    def receive(self, request):
        self.requests.append(request)
        for fault in self.faults:
            method, pattern, reply = fault
            if method == request.method and re.search(pattern, request.path):
                self.faults.remove(fault)
                return reply(request) if callable(reply) else reply
        return self.answer(request)

    def answer(self, request):
        if refusal := self.refuse(request):
            return refusal
        if request.body and request.headers["Content-Type"] != "application/json":
            return error(415, "Unsupported media type")
        for route, action in self.routes().items():
            method, pattern = route.split(" ")
            found = re.fullmatch(pattern, request.path.removeprefix(self.root))
            if found and method == request.method:
                return action(request, *found.groups())
        return error(404, "Not Found")

    def page(self, request, items, default_size):
        size = min(int(request.query.get("per_page", default_size)), 100)
        number = int(request.query.get("page", 1))
        headers = {}
        if number * size < len(items):
            rest = "".join(f"{k}={v}&" for k, v in request.query.items() if k != "page")
            url = f"{self.url}{request.path}?{rest}page="
            headers["Link"] = f'<{url}1>; rel="first", <{url}{number + 1}>; rel="next"'
        return Reply(200, items[(number - 1) * size : number * size], headers)

    def create(self, request):
        return self.refuse_body(request.body) or Reply(201, self.add_comment(request.body["body"]))

    def change(self, request, number):
        found = [comment for comment in self.comments if comment["id"] == int(number)]
        if not found:
            return error(404, "Not Found")
        if request.method == "DELETE":
            self.comments.remove(found[0])
            return Reply(204)
        if refusal := self.refuse_body(request.body):
            return refusal
        found[0]["body"] = request.body["body"]
        return Reply(200, found[0])

    def commit(self, _, commit):
        return Reply(200, {"sha": commit}) if commit in self.commits else error(404, "Not Found")


class GitHub(MockForge):
    """A login that ends in [bot] has an installation's token, which /user does not know."""

    name, root, author_field, login_field = "github", "/api/v3", "user", "login"
    read_only = False

    def routes(self):
        repo = "/(?:repos/o/r|repositories/1)"
        return {
            "GET /user": self.user,
            "POST /api/graphql": lambda _: Reply(200, {"data": {"viewer": {"login": self.login}}}),
            f"GET {repo}": lambda _: Reply(200, {"id": 1}),
            f"GET {repo}/pulls": self.pulls,
            f"GET {repo}/pulls/{PR}": lambda _: Reply(200, self.pull),
            rf"GET {repo}/git/commits/(\w+)": self.commit,
            f"GET {repo}/issues/{PR}/comments": lambda r: self.page(r, self.comments, 30),
            f"POST {repo}/issues/{PR}/comments": self.create,
            rf"PATCH {repo}/issues/comments/(\d+)": self.change,
            rf"DELETE {repo}/issues/comments/(\d+)": self.change,
            rf"POST {repo}/statuses/(\w+)": self.set_status,
        }

    @property
    def pull(self):
        return {"number": PR, "head": {"sha": self.head, "repo": None}}

    def pulls(self, request):
        return Reply(200, [self.pull] if request.query.get("head") == "fork:topic" else [])

    def user(self, _):
        if self.login.endswith("[bot]"):
            return error(403, "Resource not accessible by integration")
        return Reply(200, {"login": self.login})

    def refuse(self, request):
        if not request.headers["User-Agent"]:
            return error(403, "Please make sure your request has a User-Agent header")
        if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            return error(400, "Unknown API version")
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return error(401, "Bad credentials")
        if self.read_only and request.method != "GET":
            return error(403, "Resource not accessible by integration")
        return None

    def refuse_body(self, body):
        if not 0 < len(body.get("body", "").encode()) <= 65536:
            return error(422, "Body is too long (maximum is 65536 characters)")
        return None

    def set_status(self, request, commit):
        description = request.body.get("description", "")
        if (
            commit not in self.commits
            or request.body["state"] not in ("pending", "success", "failure", "error")
            or len(description) > 140
            or len(request.body["context"]) > 255
            or any(ord(character) > 0xFFFF for character in description + request.body["context"])
        ):
            return error(422, "Validation Failed")
        self.statuses.append({"commit": commit, **request.body})
        return Reply(201, self.statuses[-1])


class GitLab(MockForge):
    name, root, author_field, login_field = "gitlab", "/api/v4", "author", "username"
    pipeline = 500

    def routes(self):
        project = "/projects/(?:42|o%2Fr)"
        notes = f"{project}/merge_requests/{PR}/notes"
        return {
            "GET /user": lambda _: Reply(200, {"username": self.login}),
            f"GET {project}": lambda _: Reply(200, {"id": 42}),
            f"GET {project}/merge_requests/{PR}": lambda _: Reply(200, {"sha": self.head}),
            rf"GET {project}/repository/commits/(\w+)": self.commit,
            f"GET {notes}": self.notes,
            f"POST {notes}": self.create,
            rf"PUT {notes}/(\d+)": self.change,
            rf"DELETE {notes}/(\d+)": self.change,
            rf"POST {project}/statuses/(\w+)": self.set_status,
        }

    def notes(self, request):
        order = 1 if request.query.get("sort") == "asc" else -1
        reply = self.page(request, self.comments[::order], 20)
        following = int(request.query.get("page", 1)) + 1
        return Reply(200, reply.body, {"x-next-page": following if reply.headers else ""})

    def refuse(self, request):
        return error(401, "401 Unauthorized") if request.headers["PRIVATE-TOKEN"] != TOKEN else None

    def refuse_body(self, body):
        if not 0 < len(body.get("body", "")) <= 1_000_000:
            return error(400, {"note": ["is invalid"]})
        if re.search(r"^/\w", body["body"], re.MULTILINE):
            return error(400, {"note": ["would have run a quick action"]})
        return None

    def set_status(self, request, commit):
        body = request.body
        states = ("pending", "running", "success", "failed", "canceled", "skipped")
        if commit not in self.commits or body.get("pipeline_id", self.pipeline) != self.pipeline:
            return error(404, "404 Pipeline for pipeline_id, sha and ref Not Found")
        if body["state"] not in states or any(len(str(text)) > 255 for text in body.values()):
            return error(400, {"state": ["does not have a valid value"]})
        self.statuses.append({"commit": commit, "context": body["name"], **body})
        return Reply(201, self.statuses[-1])
