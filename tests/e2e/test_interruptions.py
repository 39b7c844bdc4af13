"""A run that is stopped from outside says which test was running, and where."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cxx
import pytest
from harness import PYTEST, Result
from processes import start, survivors, wait_until

TESTS = """
    import os, threading, unittest

    def wait_for_peer(name):
        open(f"stuck.{name}", "w").close()
        threading.Event().wait()

    class Both(unittest.TestCase):
        def test_one(self): wait_for_peer("one")
        def test_two(self): wait_for_peer("two")
"""
NATIVE = """#include <cstdio>
#include <gtest/gtest.h>
#include <unistd.h>
static void wait_for_peer() { fclose(fopen("stuck.one", "w")); pause(); }
TEST(S, quick) {}
TEST(S, stuck) { wait_for_peer(); }
"""


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def like_github(runner):
    runner.send_signal(signal.SIGINT)


def like_gitlabs_shell(runner):
    os.killpg(runner.pid, signal.SIGTERM)


def like_a_container(runner):
    for pid in [runner.pid, *descendants(runner.pid)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


def cancel(project, how, *words, stuck=1):
    runner = start(project, "run", *words, stdout=subprocess.PIPE, start_new_session=True)
    wait_until(lambda: len(list(project.path.glob("stuck.*"))) == stuck)
    how(runner)
    output = runner.communicate(timeout=60)[0].decode()
    result = Result(runner.returncode, output, "", project.path / "culprit-out")
    assert result.status > 128
    assert not result.verdicts
    return result


def assert_names(result, test, *places):
    for text in (result.stdout, result.summary, "\n".join(result.report["distrust"])):
        (line,) = (line for line in text.splitlines() if f"{test}` was still running after" in line)
        assert all(place in line for place in places), line


@pytest.mark.parametrize("how", [like_github, like_a_container])
def test_each_workers_test_is_named_with_its_stack(project, how):
    project.write("test_a.py", TESTS)
    result = cancel(project, how, "-j2", "--", *PYTEST, stuck=2)
    assert_names(result, "test_one", "wait_for_peer", "test_a.py:8")
    assert_names(result, "test_two", "wait_for_peer", "test_a.py:9")
    (attempt,) = result.tests["test_a.py::Both::test_one"]["attempts"]
    assert (attempt["ending"], attempt["cause"]) == ("unfinished", None)
    assert attempt["duration"] > 0
    assert not survivors(project)


@pytest.mark.parametrize("how", [like_gitlabs_shell, like_a_container])
def test_a_native_test_is_named_with_its_stack(project, how):
    program = cxx.program("stuck", cxx.source("stuck.cc", NATIVE), link=cxx.GTEST_MAIN)
    result = cancel(project, how, "--", program)
    assert_names(result, "S.stuck", "stuck.cc:4", "stuck.cc:6")
    assert result.statuses == {"S.quick": "passed", "S.stuck": "not-run"}


def test_a_scripts_test_is_named_and_not_the_script(project):
    project.write("test_a.py", TESTS)
    project.write("ci.sh", f"#!/bin/sh\n{sys.executable} -m unittest\ntrue\n", executable=True)
    result = cancel(project, like_github, "--", "./ci.sh")
    assert_names(result, "test_one", "wait_for_peer")
    assert result.summary.count("still running") == 1


def test_a_python_program_without_a_framework_shows_its_stack(project):
    project.write("peers.py", TESTS)
    project.write("check.py", "import peers\npeers.wait_for_peer('one')\n")
    result = cancel(project, like_github, "--", sys.executable, "check.py")
    assert_names(result, "check.py", "wait_for_peer", "check.py:2")


def test_an_import_that_hangs_is_placed(project):
    project.write("peers.py", TESTS)
    project.write("test_a.py", "import peers\npeers.wait_for_peer('one')\n")
    summary = cancel(project, like_github, "--", *PYTEST).summary
    assert "still collecting its tests" in summary
    assert "test_a.py:2" in summary


def test_a_long_grace_does_not_hold_up_the_report(project):
    project.configure(grace=1000)
    project.write("deaf", "#!/bin/sh\ntrap '' TERM\n: >stuck.one\nsleep 1000\n", executable=True)
    assert_names(cancel(project, like_gitlabs_shell, "--", "./deaf"), "deaf")
    assert not survivors(project)


def test_the_report_of_a_killed_run_names_its_test(project):
    project.write("test_a.py", TESTS)
    journal = project.path / "culprit-out/journal.jsonl"
    runner = start(project, "run", "--", *PYTEST)
    wait_until(lambda: journal.exists() and json.dumps("start") in journal.read_text())
    runner.kill()
    runner.wait()
    summary = project.culprit("report", "culprit-out").expect(3).summary
    assert "test_one` was still running when the run was killed" in summary
