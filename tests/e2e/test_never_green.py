"""Ways in which a regression could hide behind an exit status, an excuse or a stopped run."""

import signal
import sys

import cxx
import pytest
import scripted
from gpu_double import FakeGpus
from harness import PYTEST
from processes import start, survivors, wait_until
from repositories import branch_off

UNITTEST = [sys.executable, "-m", "unittest"]
OUTSIDE = "(outside any test)"
ONE_CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
BUILD = ["--build", "true"]


@pytest.mark.parametrize(("command", "fork"), [(PYTEST, False), (UNITTEST, True)])
def test_a_python_process_that_fails_after_its_last_test(project, command, fork):
    project.write("test_it.py", ONE_CASE + "import atexit, os; atexit.register(os._exit, 23)")
    project.configure(suites=[{"name": "s", "command": command, "fork": fork}], reruns=False)
    result = project.run().expect(1)
    assert result.verdicts == {OUTSIDE: "uncompared"}
    assert "exit status 23" in result.tests[OUTSIDE]["cause"]["message"]


def test_a_fork_server_that_crashes_as_it_ends(project):
    project.write("test_it.py", ONE_CASE)
    project.write("conftest.py", "import os\ndef pytest_unconfigure(): os.abort()")
    result = project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert result.verdicts == {OUTSIDE: "uncompared"}
    assert result.tests[OUTSIDE]["cause"]["file"] == "conftest.py"


LEAKY = r"""
#include <gtest/gtest.h>
TEST(S, Known) { FAIL(); }
TEST(S, Leaks) { for (int i = 0; i < 99; i++) (void)new int[9]; }
"""


def test_a_leak_report_does_not_hide_behind_an_excused_failure(project):
    flags = [*cxx.GTEST_MAIN, "-fsanitize=address"]
    program = cxx.program("leaky", cxx.source("leaky.cc", LEAKY), link=flags)
    project.configure(quarantine=[{"test": "S.Known", "reason": "known"}], reruns=False)
    result = project.run("--", program, env={"ASAN_OPTIONS": "detect_leaks=1"}).expect(1)
    assert result.verdicts == {"S.Known": "unstable", OUTSIDE: "uncompared"}


@pytest.mark.parametrize("broken", ["conftest.py", "test_broken.py"])
def test_an_excused_collection_error_with_no_test_run_is_not_green(project, broken):
    project.write("test_it.py", ONE_CASE)
    project.write(broken, "import a_missing_module")
    project.configure(quarantine=[{"test": broken, "reason": "known"}], reruns=False)
    filters = ["--filter", "*no_such_test*"] if broken != "conftest.py" else []
    assert project.run(*filters, "--", *PYTEST).expect(3).verdicts == {broken: "unstable"}


def test_a_hook_that_stops_every_worker_does_not_start_them_for_ever(project):
    project.write("test_it.py", ONE_CASE)
    project.write("conftest.py", "def pytest_collection_finish(session): session.shouldstop = 'x'")
    assert project.run("--no-reruns", "--", *PYTEST, timeout=60).expect(3).statuses == {
        "test_it.py::T::test_a": "not-run"
    }


@pytest.mark.parametrize("framework", ["pytest", "unittest", "gtest"])
def test_stopping_at_the_first_failure_goes_on_past_excused_ones(project, framework):
    outcomes = {"a_known": False, "b": True, "c_known": False, "d": False, "e": True}
    project.configure(quarantine=[{"test": "*_known", "reason": "known"}], reruns=False)
    cases = "".join(f"    def test_{name}(self): assert {ok}\n" for name, ok in outcomes.items())
    project.write("test_it.py", "import unittest\nclass T(unittest.TestCase):\n" + cases)
    command = {"pytest": [*PYTEST, "-x"], "unittest": [*UNITTEST, "-f"]}.get(framework)
    if not command:
        scripts = {name: "nap 500" if ok else "false" for name, ok in outcomes.items()}
        command = [scripted.suite(project, **scripts), "--gtest_fail_fast"]
    statuses = list(project.run("--", *command).expect(1).statuses.values())
    assert statuses == ["failed", "passed", "failed", "failed", "not-run"]


def test_fail_fast_goes_on_to_the_next_suite_after_a_failure_that_trunk_has(project):
    project.write("test_it.py", ONE_CASE.replace("pass", "assert 2 == 3"))
    suites = [{"name": "one", "command": UNITTEST}, {"name": "two", "command": ["true"]}]
    project.configure(suites=suites)
    branch_off(project)
    result = project.run("--fail-fast", *BUILD).expect(0)
    assert list(result.statuses.values()) == ["failed", "passed"]


def test_maxfail_with_a_collection_error_ends(project):
    project.write("test_a.py", ONE_CASE)
    project.write("test_broken.py", "import a_missing_module")
    project.run("--no-reruns", "--", *PYTEST, "-x", timeout=30).expect(1)


def test_an_interrupted_trunk_build_is_not_held_against_the_resumed_run(project, tmp_path):
    project.write("test_it.py", ONE_CASE.replace("pass", "assert 2 == 3"))
    project.write("test_other.py", ONE_CASE)
    branch_off(project)
    build = f"test -e {tmp_path}/building || {{ touch {tmp_path}/building; sleep 1000; }}"
    runner = start(project, "run", "--build", build, "--", *UNITTEST)
    wait_until((tmp_path / "building").exists)
    runner.send_signal(signal.SIGINT)
    assert runner.wait(60) == 130
    assert not survivors(project)
    result = project.run("--resume", "--build", build, "--", *UNITTEST).expect(0)
    assert "interrupted" not in result.output


@pytest.mark.parametrize(("framework", "name"), [("gtest", "hangs"), ("pytest", "pytest")])
def test_the_deadline_ends_a_listing_that_hangs(project, framework, name):
    project.write(name, "#!/bin/sh\nsleep 1000\n", executable=True)
    words = ["--deadline", "2", "--framework", framework, "--", f"./{name}"]
    assert not project.run(*words, timeout=30).expect(3).tests
    assert not survivors(project)


def test_a_filter_that_leaves_only_fixtures_selects_nothing(project):
    project.write(
        "CTestTestfile.cmake",
        """
        add_test(prepare true)
        add_test(real false)
        set_tests_properties(prepare PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(real PROPERTIES FIXTURES_REQUIRED f)
        """,
    )
    assert "no test" in project.run("--filter", "raal", "--", "ctest").expect(2).stderr


def test_a_rank_that_fails_for_want_of_a_dead_one_is_not_blamed(project):
    project.write(
        "test_it.py",
        """
        import os, time
        RANK = os.environ["OMPI_COMM_WORLD_RANK"]
        ran = []
        def test_guilty():
            ran.append(1)
            if RANK == "1":
                for _ in range(100):
                    time.sleep(0 if os.path.exists("noticed") else 0.1)
                time.sleep(0.2)
                os.abort()
        def test_innocent():
            open("noticed", "w").close()
            assert not ran, "connection reset by peer"
        """,
    )
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    result = project.run("--no-reruns", "--", *mpirun, *PYTEST).expect(1)
    assert list(result.verdicts) == ["test_it.py::test_guilty"]


def test_no_stored_file_holds_a_secret(project):
    secrets = {"A_TOKEN": "first-5ecret", "B_KEY": "second-5ecret", "CULPRIT_TOKEN": "third-5ecret"}
    project.write(
        "test_it.py",
        """
        import os, pytest
        A, B = os.environ["A_TOKEN"], os.environ["B_KEY"]
        @pytest.mark.parametrize("word", [A, B])
        def test_named(word):
            print(A, B)
            assert word == ""
        def test_skips(): pytest.skip(B)
        """,
    )
    project.write(".gitignore", "culprit.json")
    branch_off(project)
    suite = {"name": "s", "command": [*PYTEST, "-o", "x=first-5ecret"]}
    project.configure(
        suites=[suite | {"env": {"B_KEY": secrets.pop("B_KEY"), "C": "first-5ecret"}}]
    )
    result = project.run("-v", "--build", "echo $A_TOKEN; false first-5ecret", env=secrets).expect(
        1
    )
    assert "5ecret" not in result.output
    stored = [path for path in result.out.rglob("*") if path.is_file()]
    assert not [path.name for path in stored if b"5ecret" in path.read_bytes()]


def test_a_command_that_skips_every_test_inside_is_not_green(project):
    cases = "<testsuite><testcase name='a'><skipped/></testcase></testsuite>"
    command = ["sh", "-c", f'echo "{cases}" >r.xml']
    project.configure(suites=[{"name": "s", "command": command, "junit": ["r.xml"]}])
    assert "every test was skipped" in project.run().expect(3).output


def test_skips_beside_an_excused_collection_error_are_not_green(project):
    project.write("test_it.py", ONE_CASE.replace("pass", "self.skipTest('no GPU')"))
    project.write("test_broken.py", "import a_missing_module")
    project.configure(quarantine=[{"test": "test_broken", "reason": "known"}], reruns=False)
    assert "every test was skipped" in project.run("--", *UNITTEST).expect(3).output


def test_an_advisory_run_that_never_got_to_a_suite_is_not_green(project):
    project.write("hangs", "#!/bin/sh\nsleep 1000\n", executable=True)
    second = {"name": "b", "command": ["./hangs"], "framework": "gtest"}
    project.configure(suites=[{"name": "a", "command": ["true"]}, second])
    project.run("--advisory", "--deadline", "2").expect(3)


def test_the_death_of_a_fork_server_loses_no_test(project):
    project.write(
        "test_it.py",
        """
        import os, time, unittest
        SERVER = os.getpid()
        def stall():
            time.sleep(1)
            os.kill(SERVER, 9)
        if not os.path.exists("once"):
            open("once", "w").close()
            os.register_at_fork(after_in_child=stall)
        class T(unittest.TestCase):
            test_a = test_b = test_c = test_d = test_e = test_f = lambda self: None
        """,
    )
    assert len(project.run("-j", "4", "--", *UNITTEST).expect(0).tests) == 6


def test_a_failure_that_waits_for_a_health_check_keeps_its_place(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus").env
    project.write(
        "test_it.py",
        """
        import unittest
        handles = []
        class T(unittest.TestCase):
            def test_a_pollutes(self): handles.append(1)
            def test_b_suffers(self):
                if handles:
                    raise RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED")
            def test_c_cleans(self): handles.clear()
        """,
    )
    victim = project.run("--", *UNITTEST).expect(1).tests["test_it.T.test_b_suffers"]
    assert victim["polluted_by"] == ["test_it.T.test_a_pollutes"]


def test_many_failed_teardowns_take_linear_room(project):
    project.write(
        "test_it.py",
        """
        import unittest
        members = {f"test_{i}": lambda self: None for i in range(20)}
        members["tearDownClass"] = classmethod(lambda cls: 1 / 0)
        for i in range(250):
            globals()[f"T{i}"] = type(f"T{i}", (unittest.TestCase,), members)
        """,
    )
    result = project.run("--no-reruns", "--", *UNITTEST).expect(1)
    assert len(result.verdicts) == 250
    assert (result.out / "journal.jsonl").stat().st_size < 3 << 20
