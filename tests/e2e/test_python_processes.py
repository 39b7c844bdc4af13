"""Forks, daemons, signal handlers and early exits in a Python suite change no result."""

import sys

import pytest
from harness import PYTEST
from processes import survivors
from python_suites import lines

SCRIPT = [sys.executable, "test_it.py"]
OUTSIDE = "(outside any test)"
BARE = {"PRELOADED": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
two_ways = pytest.mark.parametrize(
    ("command", "fork"), [(PYTEST, True), (SCRIPT, False)], ids=["pytest-fork", "unittest-cold"]
)
both_frameworks = pytest.mark.parametrize("command", [PYTEST, SCRIPT], ids=["pytest", "unittest"])


def write_suite(project, top, *bodies):
    """A script that either framework can run, with a test for each body."""
    tests = "".join(f"    def test_{n}(self): {body}\n" for n, body in enumerate(bodies))
    project.write(
        "test_it.py",
        "import atexit, ctypes, fcntl, os, signal, subprocess, sys, unittest\n"
        + f"{top}\nclass T(unittest.TestCase):\n{tests}"
        + "if __name__ == '__main__':\n    unittest.main()\n",
    )


def run(project, command, fork=True, reruns=False, **keys):
    project.configure(
        suites=[{"name": "s", "command": command, "fork": fork}], reruns=reruns, **keys
    )
    return project.run(timeout=60)


def statuses(result):
    return list(result.statuses.values())


REAPS = """
def reap(*_):
    try:
        while os.waitpid(-1, os.WNOHANG)[0]: pass
    except ChildProcessError: pass
    open("heard", "w")
"""


@both_frameworks
@pytest.mark.parametrize(
    ("deed", "check"),
    [
        (REAPS + "signal.signal(signal.SIGCHLD, reap)", "assert not os.path.exists('heard')"),
        (
            "ctypes.CDLL(None).signal(signal.SIGCHLD, ctypes.c_void_p(1))",
            "self.assertRaises(ChildProcessError, os.waitpid, os.fork() or os._exit(0), 0)",
        ),
    ],
    ids=["handler", "ignored-by-c"],
)
def test_what_an_import_does_about_sigchld_holds_for_its_tests_alone(project, command, deed, check):
    write_suite(project, deed, "os.abort()", check)
    result = run(project, command).expect(1)
    assert statuses(result) == ["failed", "passed"]
    assert result.report["tests"][0]["cause"]["kind"] == "host-crash"


@two_ways
def test_a_child_that_returns_into_the_framework_ends_as_its_test_did(project, command, fork):
    top = """
def status_of(work):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    work()
def tearDownModule(): print("down", file=open("log", "a"))
"""
    bodies = ["assert not status_of(lambda: 1 / 0)", "assert not status_of(int)"]
    write_suite(project, top, *bodies, "print('ran', file=open('log', 'a'))")
    assert statuses(run(project, command, fork).expect(1)) == ["failed", "passed", "passed"]
    assert lines(project, "log") == ["ran", "down"]


SERVES = """
def serve():
    device = open("device", "w")
    fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
    subprocess.run("setsid sh -c 'sleep 100 & wait' &", shell=True, pass_fds=[device.fileno()])
"""


@two_ways
def test_the_daemon_of_a_crashed_test_dies_with_its_worker(project, command, fork):
    write_suite(project, SERVES, "serve(); os.abort()", "serve()")
    assert statuses(run(project, command, fork).expect(1)) == ["failed", "passed"]
    assert not survivors(project)


def test_the_test_that_leaves_a_daemon_is_named(project):
    write_suite(project, SERVES, "pass", "serve()", "serve()")
    result = run(project, PYTEST, reruns=True).expect(1)
    assert list(result.verdicts) == ["test_it.py::T::test_2"]
    assert "test_it.py::T::test_1" in result.summary


@both_frameworks
@pytest.mark.parametrize(
    "restart",
    [
        "os.execve(sys.executable, [sys.executable, '-u', *sys.argv], BARE)",
        "os.execvp('env', ['env', 'PRELOADED=1', sys.executable, *sys.argv])",
        "os._exit(subprocess.call([sys.executable, *sys.argv], env=BARE))",
    ],
    ids=["execve", "through-env", "child"],
)
def test_a_suite_may_start_itself_again(project, command, restart):
    clean = "assert not [name for name in os.environ if name.startswith('CULPRIT')]"
    top = f"BARE = {BARE}\nif 'PRELOADED' not in os.environ: {restart}"
    write_suite(project, top, "os.environ['PRELOADED']", "os.abort()", clean)
    assert statuses(run(project, command).expect(1)) == ["passed", "failed", "passed"]


def test_result_files_are_written_through_a_restart_and_an_early_exit(project):
    project.write(
        "conftest.py",
        f"""
        import os, sys
        def pytest_configure(config):
            if "PRELOADED" not in os.environ:
                config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
                os.execve(sys.executable, [sys.executable, *sys.argv], {BARE})
        def pytest_sessionfinish(exitstatus): os._exit(exitstatus)
        """,
    )
    write_suite(project, "", "print('ran', file=open('log', 'a'))", "self.fail()")
    known = [{"test": "*test_1", "reason": "known"}]
    run(project, [*PYTEST, "--junitxml=junit.xml"], quarantine=known).expect(0)
    assert 'failures="1"' in (project.path / "junit.xml").read_text()
    assert lines(project, "log") == ["ran"]


@pytest.mark.parametrize(
    ("conftest", "entries"),
    [
        ("def pytest_sessionfinish(exitstatus): os._exit(int(exitstatus))", []),
        ("def pytest_sessionfinish(exitstatus): sys.exit(exitstatus)", []),
        ("def pytest_sessionfinish(): ctypes.CDLL(None)._exit(0)", []),
        ("@pytest.fixture(scope='session', autouse=True)\ndef f(): yield; os._exit(0)", []),
        ("def pytest_sessionfinish(): os._exit(7)", [OUTSIDE]),
        ("def pytest_sessionfinish(): os._exit(1)", ["exit status"]),
    ],
)
def test_leaving_after_the_last_test_fails_only_by_a_status_of_its_own(project, conftest, entries):
    project.write("conftest.py", f"import ctypes, os, sys, pytest\n{conftest}\n")
    write_suite(project, "", "self.fail()", "pass")
    result = run(project, PYTEST).expect(1)
    assert list(result.verdicts) == ["test_it.py::T::test_0", *entries]


@pytest.mark.parametrize(
    ("top", "body", "status"),
    [
        ("", "atexit.register(os._exit, 0)", 0),
        ("", "atexit.register(os._exit, 1)", 1),
        ("def tearDownModule(): os._exit(0)", "pass", 0),
    ],
)
def test_unittest_may_leave_after_its_last_test(project, top, body, status):
    write_suite(project, top, body)
    assert statuses(run(project, SCRIPT).expect(status)) == ["passed"] + ["failed"] * status
