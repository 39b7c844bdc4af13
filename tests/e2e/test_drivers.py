"""Suites that a Python program starts inside itself."""

import re
import shlex
import sys

import pytest

LIB = "mode = 'plain'\nlive = []\ndef add(a, b): return a + b\n"
CASES = """
    import os, unittest, lib
    class A(unittest.TestCase):
        def test_add(self): self.assertEqual(lib.add(2, 2), 4)
        def test_known(self): self.assertEqual("x", "y")
    class B(unittest.TestCase):
        def test_mode(self): self.assertEqual(lib.mode, "fused")
        @unittest.skip("why")
        def test_skipped(self): pass
    """
DRIVE = ["--", sys.executable, "run.py"]


@pytest.fixture(autouse=True)
def state(project, tmp_path):
    project.write(".gitignore", "*.log\n*.xml\nculprit-out\n__pycache__\n.pytest_cache\n.culprit\n")
    project.write("lib.py", LIB)
    project.env["STATE"] = str(tmp_path / "state.log")
    return tmp_path / "state.log"


def suites(result):
    return [suite["name"] for suite in result.report["runs"][0]["suites"]]


def branch_off(project, lib):
    project.commit()
    project.write("lib.py", lib)
    project.commit(branch="change")


def test_a_driver_runs_once_and_each_call_has_the_memory_of_its_moment(project, state):
    project.write("test_a.py", CASES)
    project.write(
        "run.py",
        """
        import os, pathlib, shutil, subprocess, sys, pytest, lib
        def say(word):
            with open(os.environ["STATE"], "a") as file: print(word, file=file)
        say("begun")
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        tag = subprocess.check_output("echo ran >>$STATE; echo fused", shell=True, text=True)
        first = pytest.main(["-k", "known", "--junitxml=out/a.xml"])
        os.system("echo between >>$STATE")
        lib.mode = tag.strip()
        second = pytest.main(["-k", "not known"])
        say(f"ended {first:d} {second:d} {pathlib.Path('out/a.xml').exists()}")
        sys.exit(first or second)
        """,
    )
    branch_off(project, LIB.replace("return a + b", "import os; os.abort()"))
    result = project.run(*DRIVE).expect(1)
    assert result.verdicts == {
        "test_a.py::A::test_known": "broken-on-trunk",
        "test_a.py::A::test_add": "new",
    }
    assert result.statuses["test_a.py::B::test_mode"] == "passed"
    assert state.read_text() == "begun\nran\nbetween\nended 0 1 True\n"
    assert suites(result)[2] == "run.py: pytest -k not known"

    line = re.search(r"culprit (repro \S*test_add.*)", result.stdout)[1]
    assert "Reproduced" in project.culprit(*shlex.split(line)).expect(1).stdout


def test_a_drivers_plugins_serve_the_tests_and_hear_the_results(project, state):
    project.configure(quarantine=[{"test": "*known", "reason": "known"}], reruns=False)
    project.write("test_a.py", "def test_a(port): assert port == 7\ndef test_known(): assert 0")
    project.write(
        "run.py",
        """
        import os, sys, pytest
        class Plugin:
            heard = {}
            @pytest.fixture
            def port(self): return 7
            def pytest_runtest_logreport(self, report):
                if report.when == "call": self.heard[report.head_line] = report.outcome
        plugin = Plugin()
        pytest.main([], plugins=[plugin])
        open(os.environ["STATE"], "a").write(str(plugin.heard))
        sys.exit("failed" in plugin.heard.values())
        """,
    )
    assert project.run(*DRIVE).expect(0).statuses["test_a.py::test_a"] == "passed"
    assert state.read_text() == "{'test_a': 'passed', 'test_known': 'skipped'}"
    project.configure(reruns=False)
    assert len(project.run(*DRIVE).expect(1).verdicts) == 1
    assert state.read_text().endswith("'test_known': 'failed'}")


RUNNER = """
    import concurrent.futures, multiprocessing, os, sys, tempfile, unittest, lib
    def set_up(): lib.mode = "fused"
    def run(suite):
        result = unittest.TextTestRunner().run(suite)
        return result.testsRun, len(result.failures + result.errors)
    def run_named(name):
        return run(unittest.defaultTestLoader.loadTestsFromName(name))
    def main():
        names = ["test_a.A", "test_a.B"]
        parts = [unittest.defaultTestLoader.loadTestsFromName(name) for name in names]
        spawn = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder:
            %s
            ran, failed = map(sum, zip(*counts))
            open(os.environ["STATE"], "a").write(f"{ran} {failed} {os.path.isdir(folder)}")
        sys.exit(failed)
    if __name__ == "__main__":
        main()
    """
EXECUTOR = "with concurrent.futures.ProcessPoolExecutor(2, spawn, set_up) as pool: "


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("set_up(); counts = [run(unittest.TestSuite(parts))]", ["unittest"]),
        (EXECUTOR + "counts = list(pool.map(run, parts))", ["unittest"]),
        (
            "with multiprocessing.Pool(2, set_up) as pool: counts = pool.map(run_named, names)",
            ["unittest test_a.A", "unittest test_a.B"],
        ),
    ],
    ids=["in its process", "a map over suites", "a task that loads its own"],
)
def test_a_projects_own_runner_gets_results_per_test(project, state, line, names):
    project.write("test_a.py", CASES)
    project.write("run.py", RUNNER % line)
    branch_off(project, LIB.replace("return a + b", "import ctypes; ctypes.string_at(0)"))
    result = project.run(*DRIVE).expect(1)
    assert result.verdicts == {"test_a.A.test_add": "new", "test_a.A.test_known": "broken-on-trunk"}
    assert result.tests["test_a.A.test_add"]["cause"]["kind"] == "host-crash"
    assert result.statuses["test_a.B.test_mode"] == "passed"
    assert result.statuses["test_a.B.test_skipped"] == "skipped"
    assert sorted(suites(result)[1:]) == [f"run.py: {name}" for name in names]
    assert state.read_text() == "4 2 True"


def test_a_runner_is_told_of_an_excused_failure_as_a_skip(project, state):
    project.configure(quarantine=[{"test": "*known", "reason": "known"}], reruns=False)
    project.write("test_a.py", CASES)
    project.write("run.py", RUNNER % "set_up(); counts = [run(unittest.TestSuite(parts))]")
    assert project.run(*DRIVE).expect(0).verdicts == {"test_a.A.test_known": "unstable"}
    assert state.read_text() == "4 0 True"


def test_trunk_excuses_nothing_for_a_call_that_its_own_driver_does_not_make(project):
    driver = "import os, pytest\nos.environ['FUSED'] = '%d'\nraise SystemExit(pytest.main([]))"
    project.write("test_a.py", "import os\ndef test_a(): assert os.environ['FUSED'] == '0'")
    project.write("test_b.py", "def test_b(): pass")
    project.write("run.py", driver % 0)
    project.commit()
    project.write("run.py", driver % 1)
    project.commit(branch="change")
    assert project.run(*DRIVE).expect(1).verdicts == {"test_a.py::test_a": "uncompared"}


LEAKS = "import lib\ndef test_leaks(): lib.live.append(1)\n"
NOTES = """
class Notes:
    live = []
    def pytest_runtest_teardown(self): self.live += sys.modules["lib"].live
notes = Notes()
pytest.main([], plugins=[notes])
sys.exit(len(notes.live))
"""
CALLS_OUT = """
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
sys.exit(pytest.main([]) + 1)
"""


@pytest.mark.parametrize(
    ("driver", "told"),
    [
        ("def check(): sys.exit(len(lib.live))\npytest.main([])\ncheck()", "uses `lib` after"),
        (NOTES, "pytest_runtest_teardown may keep"),
        (CALLS_OUT, "connects to 127.0.0.1"),
    ],
    ids=["memory", "plugin", "connection"],
)
def test_a_driver_that_would_notice_runs_as_it_is(project, driver, told):
    project.write("test_a.py", LEAKS)
    project.write("run.py", f"import socket, sys, pytest, lib\n{driver}")
    result = project.run("--no-reruns", *DRIVE).expect(1)
    assert list(result.statuses.values()) == ["failed"]
    assert told in str(result.report)


def test_a_drivers_exit_handler_sees_what_the_tests_did(project):
    project.write("test_a.py", LEAKS)
    handler = "atexit.register(lambda: lib.live and os._exit(3))"
    project.write("run.py", f"import atexit, os, pytest, lib\n{handler}\npytest.main([])")
    result = project.run("--no-reruns", *DRIVE).expect(1)
    assert list(result.verdicts) == ["(outside any test)"]


def test_a_python_program_of_a_script_finds_nothing_of_the_agent(project):
    project.write("mine/sitecustomize.py", "import builtins; builtins.mine = True")
    show = "import os, sys; print(mine, os.environ['PYTHONPATH'], sys.path)"
    project.write("ci.sh", f'PYTHONPATH=mine python -c "{show}" >$1 2>&1')
    project.call("sh", "ci.sh", "native.log")
    project.run("--", "sh", "ci.sh", "ours.log").expect(0)
    assert (project.path / "ours.log").read_text() == (project.path / "native.log").read_text()
