#!/usr/bin/env python3
"""Plays pull requests on a real GPU, side by side, and checks their verdicts.

faults: trunk already has some of the planted faults, and the change adds the silent stores. It is
judged against a live trunk, and then from history alone.

triton, inductor, library: one test is broken on trunk, and the change breaks another behind a cache
that does not notice the edit. The first must be excused and the second not, and the change's cache
must still hold the change's kernel afterwards.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CASES = Path(__file__).resolve().parent / "cases"
BUILD = "nvcc -arch=native -lineinfo -g tests/faults_test.cu -lgtest -lgtest_main -o faults_test"
HARMLESS = {
    "test_cascade.py": ("(1 << 34) if PLANT else 1", "1"),
    "faults_test.cu": ("1ull << 34", "1"),
}
SUITES = [
    {"name": "python", "command": "python -m pytest tests"},
    {"name": "native", "command": "./faults_test"},
]
EXPECTED = {
    "tests/test_cascade.py::test_guilty_silent_store": "new",
    "tests/test_cascade.py::test_guilty_index": "broken-on-trunk",
    "Guilty.SilentStore": "new",
    "AlsoGuilty.DeviceAssert": "broken-on-trunk",
    "Guilty.Race": "broken-on-trunk",
}
CACHED = {"triton": None, "inductor": None, "library": "sh build.sh"}
EXPECTED_BEHIND_CACHE = {
    "test_scale.py::test_regressed": "new",
    "test_scale.py::test_known": "broken-on-trunk",
}
PYTEST = [sys.executable, "-m", "pytest"]


class Repository:
    def __init__(self, options, path):
        self.options = options
        self.path = path
        self.env = os.environ | {
            "CACHE_KEY": uuid.uuid4().hex,
            "TORCHINDUCTOR_COMPILE_THREADS": "2",
        }
        path.mkdir()
        (path / ".gitignore").write_text("faults_test\n*.so\n__pycache__\n")
        self.call("git", "init", "-q", "-b", "main")

    def call(self, *words, check=True, **options):
        return subprocess.run(words, cwd=self.path, env=self.env, check=check, **options)

    def commit(self, message, branch=None):
        identity = ["-c", "user.name=check", "-c", "user.email=check@example.invalid"]
        if branch:
            self.call("git", "checkout", "-qb", branch)
        self.call("git", "add", "-A")
        self.call("git", *identity, "commit", "-qm", message)

    def failures(self, name, *flags):
        out = self.options.keep.resolve() / name
        words = [self.options.culprit.resolve(), "run", "--out", out, *flags]
        with open(f"{out}.txt", "w") as log:
            self.call(*words, stdout=log, stderr=log, check=False)
        tests = json.loads((out / "report.json").read_text())["tests"]
        return [test for test in tests if test["status"] != "passed"]

    def expect(self, expected, name, *flags):
        began = time.monotonic()
        tests = self.failures(name, *flags)
        right = {test["name"]: test.get("verdict") for test in tests} == expected
        lines = [f"{'ok' if right else 'FAIL':6}{name} ({time.monotonic() - began:.0f} s)"]
        if not right:
            lines += [f"  {t['name']}: {t.get('verdict')}: {t.get('evidence')}" for t in tests]
        print("\n".join(lines), flush=True)
        return right


def play_faults(repository):
    tests = repository.path / "tests"
    history = ["-j", "auto", "--history", repository.path.parent / "history.db"]
    tests.mkdir()
    (repository.path / "culprit.json").write_text(json.dumps({"suites": SUITES}))
    for name, (planted, harmless) in HARMLESS.items():
        (tests / name).write_text((CASES / name).read_text().replace(planted, harmless))
    repository.commit("Add the tests")
    repository.call(*BUILD.split())
    repository.failures("trunk", "--record", *history)
    for name in HARMLESS:
        shutil.copyfile(CASES / name, tests / name)
    repository.commit("Widen the stride", branch="change")
    repository.call(*BUILD.split())
    with ThreadPoolExecutor() as pool:
        live = pool.submit(repository.expect, EXPECTED, "live", "-j", "auto", "--build", BUILD)
        return repository.expect(EXPECTED, "recorded", "--no-trunk", *history) & live.result()


def play_cached(repository):
    name = repository.path.name
    shutil.copytree(CASES / "cached" / name, repository.path, dirs_exist_ok=True)
    shutil.copy(CASES / "cached/test_scale.py", repository.path)
    repository.commit("Add the compiler")
    source = repository.path / ("scale.cu" if CACHED[name] else "compiler.py")
    source.write_text(source.read_text().replace("FACTOR = 2", "FACTOR = 3"))
    repository.commit("Change the factor", branch="change")
    flags = ["--no-reruns", "-j", "3", "--budget", "5m"]
    if CACHED[name]:
        repository.call(*CACHED[name].split())
        flags += ["--build", CACHED[name]]
    right = repository.expect(EXPECTED_BEHIND_CACHE, name, *flags, "--", *PYTEST)
    # With trunk's sources, only the cache can make the test fail.
    repository.call("git", "checkout", "-q", "main")
    if CACHED[name]:
        repository.call(*CACHED[name].split())
    again = repository.call(*PYTEST, "-k", "regressed", check=False, capture_output=True)
    kept = b"9.0 == 6.0" in again.stdout
    print(f"{'ok' if kept else 'FAIL':6}{name}: the change's cache holds its kernel", flush=True)
    return right and kept


def main():
    plays = {"faults": play_faults} | dict.fromkeys(CACHED, play_cached)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("culprit", type=Path, help="the program to check")
    parser.add_argument("--only", nargs="+", choices=plays, default=list(plays))
    parser.add_argument("--keep", type=Path, default=Path("build/gpu-results"), help="for results")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(plays)) as pool:
        repositories = [Repository(options, Path(scratch, name)) for name in options.only]
        results = list(pool.map(lambda each: plays[each.path.name](each), repositories))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
