"""pytest suites: outcomes, options, fixtures and output."""

import json
import re
import sys

import pytest
from harness import PYTEST
from python_suites import first_pass_only, junit_outcomes, lines, logs, short_statuses

OUTCOMES = """
    import os, sys, unittest, pytest

    @pytest.fixture
    def broken():
        raise RuntimeError("in set-up")

    @pytest.fixture
    def leaves_badly():
        yield
        raise RuntimeError("in teardown")

    def test_passes(): pass
    def test_fails(): assert 1 + 1 == 3
    @pytest.mark.skip(reason="marked")
    def test_marked_skip(): pass
    def test_skips(): pytest.skip("at run time")
    @pytest.mark.xfail
    def test_xfail(): assert False
    @pytest.mark.xfail
    def test_xpass(): pass
    @pytest.mark.xfail(strict=True)
    def test_strict_xpass(): pass
    def test_fixture_error(broken): pass
    def test_teardown_error(leaves_badly): pass
    def test_sys_exit(): sys.exit(0)
    def test_os_exit(): os._exit(0)
    def test_pytest_exit(): pytest.exit("enough", returncode=0)
    def test_interrupts(): raise KeyboardInterrupt
    def test_aborts(): os.abort()
    def test_missing_fixture(nowhere): pass

    class Cases(unittest.TestCase):
        @unittest.expectedFailure
        def test_expected_failure(self): self.fail()
        @unittest.expectedFailure
        def test_unexpected_success(self): pass
        def test_subtests(self):
            for n in range(3):
                with self.subTest(n=n):
                    self.assertNotEqual(n, 1)

    class BrokenClass(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise RuntimeError("in setUpClass")
        def test_a(self): pass
        def test_b(self): pass

    class BadTearDown(unittest.TestCase):
        def tearDown(self): raise RuntimeError("in tearDown")
        def test_c(self): pass

    @pytest.fixture(scope="module")
    def wide():
        yield
        raise RuntimeError("in the module's teardown")

    def test_uses_wide(wide): pass
    def test_last(): pass
"""


def test_every_outcome_gives_its_status(project):
    first_pass_only(project)
    project.write("test_outcomes.py", OUTCOMES)
    project.write("test_unimportable.py", "import nothing_of_this_name\n")
    project.write("test_needs_more.py", "import pytest\npytest.importorskip('not_installed')\n")
    result = project.run("--", *PYTEST).expect(1)
    passed = ["test_passes", "test_xpass", "test_uses_wide"]
    skipped = ["test_marked_skip", "test_skips", "test_xfail", "Cases::test_expected_failure"]
    statuses = {name.partition("::")[2] or name: s for name, s in result.statuses.items()}
    expected = dict.fromkeys(statuses, "failed") | dict.fromkeys(passed, "passed")
    assert statuses == expected | dict.fromkeys([*skipped, "test_needs_more.py"], "skipped")
    assert len(statuses) == OUTCOMES.count("def test_") + 2

    def cause(name):
        return result.tests[f"test_outcomes.py::{name}"]["cause"]

    assert (cause("test_fails")["file"], cause("test_fails")["line"]) == ("test_outcomes.py", 13)
    assert "(1 + 1) == 3" in cause("test_fails")["message"]
    assert "in teardown" in cause("test_teardown_error")["message"]
    assert "1 == 1" in cause("Cases::test_subtests")["message"]
    assert cause("test_aborts")["line"] == 29
    broken = result.tests["test_unimportable.py"]
    assert broken["scope"] == "collection"
    assert "nothing_of_this_name" in broken["cause"]["message"]


def test_fixtures_begin_and_end_as_they_do_natively(project):
    project.write(
        "conftest.py",
        """
        import pytest

        def say(*words):
            print(*words, file=open("order", "a"), flush=True)

        def traced(scope, **options):
            @pytest.fixture(scope=scope, autouse=True, name=f"{scope}_fixture", **options)
            def fixture(request):
                say("up", scope, getattr(request, "param", ""))
                yield
                say("down", scope)
            return fixture

        session, each = traced("session"), traced("function")
        module, in_class = traced("module", params=[1, 2]), traced("class")

        def pytest_runtest_teardown(item, nextitem):
            say(item.name, "then", None if nextitem is None else nextitem.name)
        """,
    )
    for name in "ab":
        project.write(
            f"test_{name}.py",
            "def test_1(): pass\nclass Test:\n def test_2(self): pass\n def test_3(self): pass",
        )
    assert project.call(*PYTEST).returncode == 0
    native = lines(project, "order")
    (project.path / "order").unlink()
    project.run("--", *PYTEST).expect(0)
    assert lines(project, "order") == native


def test_output_survives_a_crash_and_the_capture_fixtures_work(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import ctypes, logging, os, sys, pytest

        def test_capsys(capsys):
            print("kept by capsys")
            assert capsys.readouterr().out == "kept by capsys\\n"

        def test_capfd(capfd):
            os.system("echo kept by capfd")
            assert capfd.readouterr().out == "kept by capfd\\n"

        def test_caplog(caplog):
            logging.warning("logged before failing")
            assert caplog.messages == []

        def test_input():
            with pytest.raises(OSError):
                input()

        def test_closes_everything():
            os.closerange(1, 1000)

        def test_forks_and_returns_twice():
            if pid := os.fork():
                os.waitpid(pid, 0)

        def test_children_are_left_alone():
            assert not [name for name in os.environ if name.startswith("CULPRIT_")]
            assert os.environ["PYTHONPATH"] == "mine"
            assert os.environ["PYTEST_ADDOPTS"] == "-v --tb=no"

        def test_crashes():
            print("from Python", end="")
            ctypes.CDLL(None).puts(b" and from C")
            ctypes.string_at(0)
        """,
    )
    env = {"PYTHONPATH": "mine", "PYTEST_ADDOPTS": "-v --tb=no"}
    result = project.run("--", *PYTEST, env=env).expect(1)
    assert set(result.verdicts) == {"test_a.py::test_caplog", "test_a.py::test_crashes"}
    log = logs(result)
    assert "from Python and from C" in log
    assert "logged before failing" in log
    assert re.search(r"line \d+ in test_crashes", log)
    assert ">       assert caplog.messages == []" in log
    for unwanted in ("kept by", "test session starts", "PASSED", "short test summary"):
        assert unwanted not in log


def test_names_may_repeat_or_differ_between_processes(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import os, threading, pytest
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # so, no forks

        def test_crashes(): os.abort()

        @pytest.mark.parametrize("pid", [os.getpid()])
        def test_unstable_name(pid): pass

        @pytest.mark.parametrize("second", ["b-c", "c"])
        @pytest.mark.parametrize("first", ["a", "a-b"])
        def test_twins(first, second): assert (first, second) != ("a-b", "c")
        """,
    )
    tests = project.run("--", *PYTEST).expect(1).report["tests"]
    assert [test["status"] for test in tests if "unstable" in test["name"]] == ["passed"]
    twins = [test["status"] for test in tests if test["name"].endswith("[a-b-c]")]
    assert sorted(twins) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--pdb"], "--pdb"),
        (["--co"], "--collect-only"),
        (["--no-such-flag"], "--no-such-flag"),
        (["test_a.py::test_nothing"], "test_nothing"),
        (["-p", "xdist", "-n2", "--dist=each"], "--dist=each"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(project, words, named):
    project.write("test_a.py", "def test_one(): pass\n")
    result = project.run("--", *PYTEST, *words).expect(2)
    assert named in result.stderr
    assert "Traceback" not in result.output


def test_a_broken_conftest_is_a_collection_failure(project):
    first_pass_only(project)
    project.write("conftest.py", "raise RuntimeError('cannot start')\n")
    entry = project.run("--", *PYTEST).expect(1).tests["conftest.py"]
    assert entry["scope"] == "collection"
    assert "cannot start" in entry["cause"]["message"]


def test_a_hook_that_fails_the_session_is_not_green(project):
    first_pass_only(project)
    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1\n")
    project.write("test_a.py", "def test_one(): pass\n")
    result = project.run("--", *PYTEST).expect(1)
    assert [result.tests[name]["scope"] for name in result.verdicts] == ["process"]


def test_maxfail_stops_the_run(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        "import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_n(n): assert n != 1\n",
    )
    statuses = list(project.run("--", *PYTEST, "-x").expect(1).statuses.values())
    assert sorted(statuses) == ["failed"] + ["not-run"] * 7 + ["passed"]


def test_last_failed_is_read_and_left_as_pytest_would(project):
    project.write(
        "test_a.py",
        """
        import os
        def test_good(): pass
        def test_mended(): assert os.path.exists("mended")
        def test_crashes(cache):
            cache.set("mine/runs", cache.get("mine/runs", 0) + 1)
            os.abort()
        """,
    )
    command = ["--", sys.executable, "-m", "pytest"]

    def cached(key):
        return json.loads((project.path / ".pytest_cache/v" / key).read_text())

    project.run(*command).expect(1)
    assert set(cached("cache/lastfailed")) == {"test_a.py::test_mended", "test_a.py::test_crashes"}
    assert len(cached("cache/nodeids")) == 3
    assert cached("mine/runs") == 1

    first_pass_only(project)
    project.write("mended", "")
    result = project.run(*command, "--lf").expect(1)
    assert short_statuses(result) == {"test_mended": "passed", "test_crashes": "failed"}
    assert cached("cache/lastfailed") == {"test_a.py::test_crashes": True}


def test_numpy_agrees_with_its_native_run(project):
    selection = [
        "--pyargs",
        "numpy.lib.tests.test_shape_base",
        "numpy.lib.tests.test_type_check",
        "numpy.tests.test_ctypeslib",
        "numpy._core.tests.test_scalar_methods",
    ]
    project.call(*PYTEST, *selection, "--junitxml=native.xml")
    native = junit_outcomes(project.path / "native.xml")
    result = project.run("-j2", "--", *PYTEST, *selection, "--junitxml=ours.xml").expect(0)
    assert len(native) > 300
    assert junit_outcomes(project.path / "ours.xml") == native
    reported = [
        (test["name"].rpartition("::")[2], test["status"]) for test in result.report["tests"]
    ]
    assert sorted(reported) == sorted(
        (name, "skipped" if tags else "passed") for _, name, tags in native
    )


def test_the_plain_command_names_one_test_from_the_commands_folder(project):
    first_pass_only(project)
    project.write("pytest.ini", "[pytest]\n")
    project.write(
        "sub/tests/test_a.py",
        "import pytest\n@pytest.mark.parametrize('x', ['a b::c', 'd'])\ndef test_x(x): 1 / 0\n",
    )
    project.run("--", *PYTEST, "tests", "-q", cwd="sub").expect(1)
    line = project.culprit("repro", "--print", "sub/tests/test_a.py::test_x[a b::c]", cwd="sub")
    assert "1 failed in" in project.call("sh", "-c", line.expect(0).stdout).stdout
