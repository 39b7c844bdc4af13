"""What pytest does across tests holds across workers: limits, dependencies and shared files."""

import json

import pytest
from harness import PYTEST
from python_suites import MEET, first_pass_only, lines, short_statuses

DEPENDENCY = [*PYTEST, "-p", "pytest_dependency"]
FOUR = "import os, pytest, warnings\n@pytest.mark.parametrize('n', range(4))\n"


@pytest.mark.parametrize(("limit", "status"), [(4, 1), (5, 0)])
def test_max_warnings_counts_every_worker_and_collection_once(project, limit, status):
    project.write("conftest.py", MEET)
    project.write("test_a.py", FOUR + "def test_n(n): warnings.warn('old')\nwarnings.warn('early')")
    command = [*PYTEST, f"--max-warnings={limit}", "-Wignore::ResourceWarning"]
    result = project.run("-j2", "--", *command).expect(status)
    assert ("5 warnings" in result.output) == bool(status)


@pytest.mark.parametrize(("limit", "status"), [(3, 1), (4, 0)])
def test_a_hooks_limit_holds_across_a_crash_that_is_excused(project, limit, status):
    project.configure(quarantine=[{"test": "*test_crashes", "reason": "known"}], reruns=False)
    project.write(
        "tests/inner/conftest.py",
        f"""
        def pytest_sessionfinish(session):
            reporter = session.config.pluginmanager.get_plugin("terminalreporter")
            if len(reporter.stats.get("skipped", [])) > {limit} and session.items:
                session.exitstatus = 1
        """,
    )
    skips = FOUR.replace("4", "2") + "def test_skips(n): pytest.skip()\n"
    project.write("tests/inner/test_a.py", skips + "def test_crashes(): os.abort()")
    project.write("tests/inner/test_b.py", skips + "def test_passes(): pass")
    result = project.run("--", *PYTEST).expect(status)
    assert ("a hook fails the session" in result.output) == bool(status)


CHAIN = """
    import os, pytest
    def ran(name): print(name, file=open("ran", "a"))

    @pytest.mark.dependency(name="built")
    def test_builds(): ran("builds")

    def test_between(): %s

    @pytest.mark.dependency(depends=["built"])
    def test_loads(): ran("loads")

    @pytest.mark.dependency(depends=["test_loads"])
    def test_runs(): assert 1 == 2
"""


def test_tests_that_depend_on_each_other_get_one_worker(project):
    first_pass_only(project)
    project.write("conftest.py", MEET)
    project.write("test_a.py", CHAIN % "pass")
    project.write("test_b.py", "def test_other(): pass")
    result = project.run("-j2", "--", *DEPENDENCY).expect(1)
    assert list(result.verdicts) == ["test_a.py::test_runs"]
    assert lines(project, "ran") == ["builds", "loads"]


def test_an_excuse_does_not_cover_the_tests_that_were_skipped_for_it(project):
    project.configure(quarantine=[{"test": "*test_builds", "reason": "known"}], reruns=False)
    project.write("test_a.py", (CHAIN % "pass").replace('ran("builds")', "assert 2 == 3"))
    assert "was skipped for a test" in project.run("--", *DEPENDENCY).expect(3).summary
    project.write("test_a.py", (CHAIN % "pass").replace('ran("builds")', "pytest.skip()"))
    project.run("--", *DEPENDENCY).expect(0)


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("test_b[2 x 3] depends on test_builds", 3),
        ("Tests/test_a.py::test_b depends on test_builds", 3),
        ("Test depends on files that CI lacks", 0),
        ("test depends on a POSIX shell", 0),
        ("depends on CUDA", 0),
    ],
)
def test_not_every_skip_that_depends_on_something_waits_for_a_test(project, reason, status):
    project.configure(quarantine=[{"test": "*test_builds", "reason": "known"}], reruns=False)
    project.write(
        "test_a.py",
        f"""
        import pytest
        def test_builds(): assert 2 == 3
        def test_good(): pass
        def test_b(): pytest.skip({reason!r})
        """,
    )
    project.run("--", *PYTEST).expect(status)


def test_prerequisites_run_again_after_a_crash_and_on_trunk(project):
    project.write("test_a.py", CHAIN % "os.abort()")
    project.write(".gitignore", "ran")
    project.commit("trunk")
    project.commit(branch="change")
    result = project.run("--build", "true", "--", *DEPENDENCY).expect(0)
    assert result.verdicts["test_a.py::test_runs"] == "broken-on-trunk"
    line = project.culprit("repro", "--print", "test_a.py::test_runs").expect(0).stdout
    assert "1 failed, 2 passed" in project.call("sh", "-c", line).stdout


def test_a_prerequisite_that_crashes_is_blamed_once(project):
    first_pass_only(project)
    project.write("test_a.py", (CHAIN % "pass").replace('ran("builds")', "os.abort()"))
    assert short_statuses(project.run("--", *DEPENDENCY).expect(1)) == {
        "test_builds": "failed",
        "test_between": "passed",
        "test_loads": "skipped",
        "test_runs": "skipped",
    }


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("pass", 0),
        ("return bool(session.config.hook.pytest_runtest_protocol(item=item, nextitem=None))", 2),
        ("item.runtest(); return True", 2),
    ],
)
def test_a_plugins_own_loop_is_refused_unless_it_leaves_the_tests_to_pytest(project, body, status):
    project.write(
        "conftest.py",
        f"""
        import os
        def pytest_runtestloop(session):
            item, os.environ["PREPARED"] = session.items[0], "1"
            {body}
        """,
    )
    project.write("test_a.py", "import os\ndef test_a(): assert os.environ['PREPARED']")
    result = project.run("--", *PYTEST).expect(status)
    assert ("conftest runs the tests in a loop of its own" in result.stderr) == bool(status)


def test_benchmarks_of_all_workers_are_saved_once(project):
    project.write("conftest.py", MEET)
    project.write("test_a.py", FOUR + "def test_n(n, benchmark): benchmark.pedantic(int, rounds=3)")
    words = ["-p", "pytest_benchmark.plugin", "--benchmark-json=times.json"]
    project.run("-j2", "--", *PYTEST, *words).expect(0)
    saved = json.loads((project.path / "times.json").read_text())["benchmarks"]
    assert [(each["params"], each["stats"]["rounds"]) for each in saved] == [
        ({"n": n}, 3) for n in range(4)
    ]


def test_the_first_pass_keeps_the_users_variables(project):
    given = {"COVERAGE_FILE": str(project.path / "mine"), "PYTEST_XDIST_WORKER": "mine"}
    project.write(".coveragerc", "[run]\npatch = subprocess\n")
    project.write("library.py", "print('only in a child')\n")
    project.write("conftest.py", "import os; os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'mine'")
    project.write(
        "test_a.py",
        f"""
        import os, subprocess, sys
        def test_a():
            assert {given}.items() <= os.environ.items()
            assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "mine"
            subprocess.run([sys.executable, "library.py"], check=True)
        """,
    )
    words = ["-p", "pytest_cov", "--cov=.", "--cov-fail-under=100"]
    project.run("-j2", "--", *PYTEST, *words, env=given).expect(0)
    assert (project.path / "mine").exists()
