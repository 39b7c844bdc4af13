"""pytest's popular plugins, and the result files that a command asks for."""

import json
import re
import xml.etree.ElementTree as ElementTree

import pytest
from harness import PYTEST
from python_suites import (
    MEET,
    UNITTEST,
    first_pass_only,
    junit_outcomes,
    lines,
    logs,
    short_statuses,
)


def test_an_inherited_n_gives_workers_with_names_and_folders_of_their_own(project):
    project.write("pytest.ini", "[pytest]\naddopts = -p xdist -n2\n")
    project.write("conftest.py", MEET)
    project.write(
        "test_a.py",
        """
        import os, pytest

        @pytest.fixture(scope="session")
        def folder(tmp_path_factory, worker_id):
            assert os.environ["PYTEST_XDIST_WORKER"] == worker_id
            print(worker_id, tmp_path_factory.getbasetemp().parent, file=open("seen", "a"))
            return tmp_path_factory.mktemp("data", numbered=False)

        @pytest.mark.parametrize("n", range(8))
        def test_n(folder, tmp_path, n):
            assert not list(tmp_path.iterdir())
            (tmp_path / "file").touch()
        """,
    )
    project.write("base/stale", "")
    project.run("--", *PYTEST, "--basetemp=base").expect(0)
    base = project.path / "base"
    assert sorted(lines(project, "seen")) == [f"gw0 {base}", f"gw1 {base}"]
    assert not (base / "stale").exists()


def test_a_worker_name_that_is_read_at_import_is_the_workers_own(project):
    project.write("conftest.py", MEET)
    project.write(
        "test_a.py",
        """
        import os, pytest
        AT_IMPORT = os.environ.get("PYTEST_XDIST_WORKER")

        @pytest.mark.parametrize("n", range(8))
        def test_n(worker_id, n):
            assert worker_id == AT_IMPORT
            print(worker_id, file=open("seen", "a"))
        """,
    )
    project.run("--", *PYTEST, "-p", "xdist", "-n2").expect(0)
    assert len(set(lines(project, "seen"))) == 2


@pytest.mark.parametrize(("dist", "unit"), [("loadfile", "__name__"), ("loadgroup", "group")])
def test_tests_that_belong_together_get_one_worker_in_order(project, dist, unit):
    project.write("conftest.py", MEET)
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import os, pytest
            groups = [pytest.param(g, marks=pytest.mark.xdist_group(g)) for g in "xy"]

            @pytest.mark.parametrize("group", groups)
            @pytest.mark.parametrize("n", range(3 if __name__ == "test_a" else 30))
            def test_n(n, group):
                print(os.getpid(), __name__, f"{{n:02}}", file=open(f"unit.{{{unit}}}", "a"))
            """,
        )
    project.run("--", *PYTEST, "-p", "xdist", "-n3", f"--dist={dist}").expect(0)
    units = [lines(project, path.name) for path in project.path.glob("unit.*")]
    assert [len({line.split()[0] for line in unit}) for unit in units] == [1, 1]
    assert all(unit == sorted(unit) for unit in units)
    assert len(list(project.path.glob("worker.*"))) == 2


def test_timeout_and_rerunfailures(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import time, pytest

        @pytest.mark.timeout(0.2, method="signal")
        def test_signal(): time.sleep(60)

        @pytest.mark.timeout(0.2, method="thread")
        def test_thread(): time.sleep(60)

        @pytest.mark.flaky(reruns=1)
        def test_never(): assert False
        """,
    )
    plugins = ["-p", "timeout", "-p", "rerunfailures", "-p", "xdist"]
    result = project.run("--", *PYTEST, *plugins).expect(1)
    assert short_statuses(result) == {
        "test_signal": "failed",
        "test_thread": "failed",
        "test_never": "failed",
    }
    for name in ("test_signal", "test_thread"):
        assert result.tests[f"test_a.py::{name}"]["cause"]["kind"] == "timeout"


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_timeout_is_reported_with_the_plugins_own_limit(project, method):
    project.write("pytest.ini", f"[pytest]\ntimeout = 0.3\ntimeout_method = {method}\n")
    project.write(
        "test_a.py",
        """
        import pytest, time
        @pytest.mark.timeout(0.2)
        def test_marked(): time.sleep(60)
        def test_plain(): time.sleep(60)
        """,
    )
    result = project.run("--no-reruns", "--", *PYTEST, "-p", "timeout").expect(1)
    causes = [test["cause"] for test in result.tests.values()]
    assert [(cause["message"].splitlines()[0], cause["line"]) for cause in causes] == [
        ("timed out after 0.2 s", 3),
        ("timed out after 0.3 s", 4),
    ]


RETRIED = """
    import pytest, unittest
    tries = []
    class T(unittest.TestCase):
        def run(self, result):
            super().run(result)
            if getattr(result, "failures", None):
                result.failures.pop()
                super().run(result)
        @pytest.mark.flaky(reruns=1)
        def test_a(self):
            tries.append(1)
            self.assertEqual(len(tries), 2, "the first try")
        def test_b(self): pass
    """


@pytest.mark.parametrize(
    "command",
    [[*PYTEST, "-p", "rerunfailures", "-x", "--junitxml=junit.xml"], [*UNITTEST, "-f"]],
    ids=["pytest", "unittest"],
)
def test_a_failure_that_a_retry_forgives_is_recorded_and_stops_nothing(project, command):
    project.write("test_a.py", RETRIED)
    result = project.run("--no-reruns", "--", *command)
    retried, following = result.report["tests"]
    assert "the first try" in retried["attempts"][0]["cause"]["message"]
    assert following["status"] == "passed"
    assert '"forgiven"' in (result.out / "journal.jsonl").read_text()
    if "--junitxml=junit.xml" in command:
        assert not any(tags for *_, tags in junit_outcomes(project.path / "junit.xml"))


def test_forked_agrees_with_its_native_run(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import os
        untouched = [1]

        def test_changes(): untouched.clear()
        def test_fails(): assert not untouched
        def test_crashes():
            print("last words")
            os.abort()
        """,
    )
    # Some releases of the plugin fail every test under the newest pytest, natively too.
    command = [*PYTEST, "-p", "pytest_forked", "--forked"]
    native = re.findall(r"^FAILED (\S+)", project.call(*command).stdout, re.MULTILINE)
    result = project.run("--", *command).expect(1)
    assert len(result.tests) == 3
    assert (
        set(result.verdicts) == set(native) >= {"test_a.py::test_fails", "test_a.py::test_crashes"}
    )
    assert "last words" in logs(result)


def test_junit_and_coverage_cover_the_first_pass_alone(project):
    project.write(
        "library/code.py",
        """
        def before_crash():
            return 1

        def after_crash():
            return 2

        def only_in_reruns():
            return 3
        """,
    )
    project.write("library/unused.py", "x = 1\n")
    project.write("test_broken.py", "import nothing_of_this_name\n")
    project.write(
        "test_a.py",
        """
        import os, pytest
        from library import code

        def test_before(record_property):
            record_property("answer", 42)
            print("printed")
            code.before_crash()

        def test_crashes(): os.abort()

        def test_after(record_testsuite_property):
            record_testsuite_property("gpu", "none")
            code.after_crash()

        def test_fails():
            if os.path.exists("ran"):
                code.only_in_reruns()
            open("ran", "w")
            assert False

        def test_skips(): pytest.skip("why")
        """,
    )
    options = ["--junitxml=out/junit.xml", "-o", "junit_logging=system-out", "-p", "pytest_cov"]
    options += ["--cov=library", "--cov-report=json", "--cov-report=term"]
    result = project.run("--", *PYTEST, *options).expect(1)
    assert junit_outcomes(project.path / "out/junit.xml") == [
        ("", "test_broken", ["error"]),
        ("test_a", "test_after", []),
        ("test_a", "test_before", []),
        ("test_a", "test_crashes", ["failure"]),
        ("test_a", "test_fails", ["failure"]),
        ("test_a", "test_skips", ["skipped"]),
    ]
    junit = ElementTree.parse(project.path / "out/junit.xml")
    assert {p.get("name"): p.get("value") for p in junit.iter("property")} == {
        "answer": "42",
        "gpu": "none",
    }
    assert "printed" in junit.findtext(".//testcase[@name='test_before']/system-out")
    files = json.loads((project.path / "coverage.json").read_text())["files"]
    assert {name: file["missing_lines"] for name, file in files.items()} == {
        "library/code.py": [8],
        "library/unused.py": [1],
    }
    assert "library/code.py" in result.output
    assert [path.name for path in project.path.glob(".coverage*")] == [".coverage"]


def test_too_little_coverage_fails_the_run(project):
    project.write("library.py", "def used():\n    pass\n\ndef unused():\n    pass\n")
    project.write("test_a.py", "import library\ndef test_one(): library.used()\n")
    command = ["--", *PYTEST, "-p", "pytest_cov", "--cov=library"]
    project.run(*command, "--cov-fail-under=75").expect(0)
    assert "75" in project.run(*command, "--cov-fail-under=76").expect(1).output


def test_coverage_run_gets_the_lines_of_every_worker(project):
    first_pass_only(project)
    project.write("library.py", "def a():\n    pass\ndef b():\n    pass\ndef c():\n    return\n")
    project.write(
        "test_a.py",
        """
        import os, library
        def test_a(): library.a()
        def test_crashes(): os.abort()
        def test_b(): library.b()
        """,
    )
    result = project.run("--", "coverage", "run", "--branch", *PYTEST[1:]).expect(1)
    assert len(result.tests) == 3
    assert project.call("coverage", "json").returncode == 0
    files = json.loads((project.path / "coverage.json").read_text())["files"]
    assert set(files) == {"library.py", "test_a.py"}
    assert files["library.py"]["missing_lines"] == [6]
