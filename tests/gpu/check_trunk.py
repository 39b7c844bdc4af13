#!/usr/bin/env python3
"""Plays a pull request on a real GPU: trunk already has some of the planted faults, and the change
adds the silent stores. Checks the verdicts with a live trunk build, and then from history alone.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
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


def commit(repository, message):
    identity = ["-c", "user.name=check", "-c", "user.email=check@example.invalid"]
    subprocess.run(["git", "add", "-A"], cwd=repository, check=True)
    subprocess.run(["git", *identity, "commit", "-qm", message], cwd=repository, check=True)
    subprocess.run(BUILD.split(), cwd=repository, check=True)


def verdicts(options, repository, name, *flags):
    out = options.keep.resolve() / name
    words = [options.culprit.resolve(), "run", "-j", "auto", "--out", out, *flags]
    with open(f"{out}.txt", "w") as log:
        subprocess.run(words, cwd=repository, stdout=log, stderr=log, check=False)
    tests = json.loads((out / "report.json").read_text())["tests"]
    return {test["name"]: test.get("verdict") for test in tests if test["status"] != "passed"}


def play(options, repository):
    history = str(repository.parent / "history.db")
    (repository / "tests").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=repository, check=True)
    (repository / ".gitignore").write_text("faults_test\n__pycache__\n")
    (repository / "culprit.json").write_text(json.dumps({"suites": SUITES}))
    for name, (planted, harmless) in HARMLESS.items():
        text = (CASES / name).read_text().replace(planted, harmless)
        (repository / "tests" / name).write_text(text)
    commit(repository, "Add the tests")
    verdicts(options, repository, "trunk", "--record", "--history", history)
    subprocess.run(["git", "checkout", "-qb", "change"], cwd=repository, check=True)
    for name in HARMLESS:
        shutil.copyfile(CASES / name, repository / "tests" / name)
    commit(repository, "Widen the stride")
    for name, flags in (("live", ["--build", BUILD]), ("recorded", ["--history", history])):
        found = verdicts(options, repository, name, *flags)
        print(f"ok    {name}" if found == EXPECTED else f"FAIL  {name}: {found}", flush=True)
        yield found == EXPECTED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("culprit", type=Path, help="the program to check")
    parser.add_argument("--keep", type=Path, default=Path("build/gpu-results"), help="for results")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if all(list(play(options, Path(scratch, "kernels")))) else 1


if __name__ == "__main__":
    sys.exit(main())
