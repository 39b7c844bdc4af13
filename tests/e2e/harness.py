"""Running the real binary against real files and repositories."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CULPRIT_BUILD", ROOT / "build")).resolve()
CULPRIT = BUILD / "culprit"
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
KEPT_VARIABLES = ("PATH", "LANG", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS")


def clean_environment(home):
    """Nothing of the CI system that runs these tests, so no forge but a local one is known."""
    env = {name: value for name, value in os.environ.items() if name in KEPT_VARIABLES}
    env["PATH"] = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), env["PATH"]])
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"] = "test"
        env[f"GIT_{role}_EMAIL"] = "test@example.invalid"
    return env | {"HOME": str(home), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def output(self):
        return self.stdout + self.stderr

    @cached_property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @cached_property
    def tests(self):
        return {test["name"]: test for test in self.report["tests"]}

    @property
    def statuses(self):
        return {name: test["status"] for name, test in self.tests.items()}

    @property
    def verdicts(self):
        return {name: t["verdict"] for name, t in self.tests.items() if t["status"] == "failed"}

    @property
    def summary(self):
        return (self.out / "summary.md").read_text()

    def expect(self, status):
        assert self.status == status, self.output
        return self


class Project:
    """A folder to put a suite in; `commit` makes it a repository."""

    def __init__(self, path, home):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        Path(home).mkdir(parents=True, exist_ok=True)
        self.env = clean_environment(home)

    def write(self, name, text, executable=False):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        if executable:
            file.chmod(0o755)
        return file

    def configure(self, **keys):
        self.write("culprit.json", json.dumps(keys, indent=1))

    def call(self, *words, env=None, cwd=".", timeout=120, **options):
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.path / cwd,
            env=self.env | (env or {}),
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=timeout,
            check=False,
            **options,
        )

    def git(self, *words):
        done = self.call("git", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="change", branch=None):
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        if branch:
            self.git("checkout", "-q", "-b", branch)
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def culprit(self, *words, cwd=".", wrapper=(), **options):
        done = self.call(*wrapper, CULPRIT, *words, cwd=cwd, **options)
        assert "Sanitizer" not in done.stderr, done.stderr
        assert "runtime error:" not in done.stderr, done.stderr
        out = words[words.index("--out") + 1] if "--out" in words else "culprit-out"
        return Result(done.returncode, done.stdout, done.stderr, self.path / cwd / out)

    def run(self, *words, **options):
        return self.culprit("run", *words, **options)
