"""What a forked worker does as it ends."""

import os
import sys

import pytest
from harness import PYTEST
from python_suites import lines

OUTSIDE = "(outside any test)"
LIBRARY = """
    #include <cstdio>
    #include <cstdlib>
    static struct Cache {
        bool used = false;
        int buffers = 0;
        Cache() { fclose(fopen("scratch", "w")); }
        ~Cache() { remove("scratch"); if ((used && %d) || buffers) abort(); }
    } cache;
    extern "C" void count(int change) { cache.buffers += change; }
    extern "C" void use() {
        cache.used = true;
    }
    """
SUITE = """
    import ctypes, os, tempfile
    library = ctypes.CDLL(os.path.abspath(%r))
    shared = tempfile.NamedTemporaryFile(), tempfile.TemporaryDirectory()
    def test_uses(): library.use()
    def test_shares(): assert all(map(os.path.exists, ["scratch", *(f.name for f in shared)]))
    """


def build(project, library, crashes, *flags):
    project.write("ops.cc", LIBRARY % crashes)
    project.write("test_it.py", SUITE % library)
    (project.path / library).parent.mkdir(parents=True, exist_ok=True)
    command = " ".join(["c++ -shared -fPIC -g", *flags, "ops.cc -o", library])
    assert project.call("sh", "-c", command).returncode == 0
    return command


def test_a_destructor_that_starts_to_crash_is_a_new_failure(project):
    project.write(".gitignore", "*.so")
    command = build(project, "libops.so", False)
    project.commit("trunk")
    build(project, "libops.so", True)
    project.commit(branch="change")
    assert project.call(*PYTEST).returncode != 0
    result = project.run("--build", command, "--", *PYTEST).expect(1)
    assert result.verdicts == {OUTSIDE: "new"}
    assert result.tests["test_it.py::test_uses"]["attempts"][0]["forked"]


def test_an_installed_library_that_aborts_at_exit_fails_the_run(project):
    build(project, "../site-packages/another/libops.so", True)
    assert list(project.run("--no-reruns", "--", *PYTEST).expect(1).verdicts) == [OUTSIDE]


def test_a_fork_writes_gcov_data_wherever_the_library_was_built(project):
    build(project, "../build/libops.so", False, "--coverage")
    project.run("--", *PYTEST).expect(0)
    (data,) = (project.path.parent / "build").glob("*.gcda")
    lines = project.call("gcov", "--stdout", os.fspath(data)).stdout.splitlines()
    assert [line.split(":")[0].strip() for line in lines if "used = true" in line] == ["1"]


def test_a_fork_that_shuts_down_leaves_the_files_that_later_forks_share(project):
    build(project, "libops.so", False)
    with (project.path / "test_it.py").open("a") as file:
        file.write("def test_fails():\n    test_shares()\n    raise KeyError\n")
    attempts = project.run("--", *PYTEST).expect(1).tests["test_it.py::test_fails"]["attempts"]
    assert sum(bool(each.get("forked")) for each in attempts) > 1
    assert {each["cause"]["type"] for each in attempts} == {"KeyError"}


def test_objects_are_freed_before_a_destructor_looks_for_leaks(project):
    build(project, "libops.so", False)
    project.write(
        "test_buffers.py",
        """
        import functools, pytest
        from test_it import library
        class Buffer:
            def __init__(self): library.count(1)
            def __del__(self, count=library.count): count(-1)
        made_at_import = Buffer()
        cached = functools.cache(Buffer)
        @pytest.mark.parametrize("given", [Buffer()])
        def test_skips(given):
            local = cached(), Buffer()
            pytest.skip()
        """,
    )
    assert project.call(*PYTEST).returncode == 0
    project.run("--no-reruns", "--", *PYTEST).expect(0)


@pytest.mark.parametrize(
    "command",
    [
        ["pytest"],
        [sys.executable, "-m", "coverage", "run", "-m", "pytest"],
        ["coverage", "run", "-m", "pytest"],
        [sys.executable, "-m", "unittest"],
    ],
)
def test_each_way_of_starting_the_suite_sees_a_crash_at_exit(project, command):
    build(project, "libops.so", True)
    case = "class T(unittest.TestCase):\n    def test_a(self): library.use()\n"
    project.write("test_case.py", "import unittest\nfrom test_it import library\n" + case)
    assert project.run("--no-reruns", "--", *command).expect(1).verdicts == {OUTSIDE: "uncompared"}


@pytest.mark.parametrize(
    ("rest", "forked", "status"),
    [("sys.exit(status)", True, 0), ("import test_it\nassert not test_it.ran", False, 1)],
)
def test_a_named_driver_that_looks_at_its_tests_goes_on_in_cold_workers(
    project, rest, forked, status
):
    project.write("test_it.py", "ran = []\ndef test_a(): ran.append(1)")
    project.write("main.py", f"import sys, pytest\nstatus = pytest.main([])\n{rest}")
    words = ["--no-reruns", "--framework", "pytest", "--", sys.executable, "main.py"]
    result = project.run(*words).expect(status)
    assert bool(result.tests["test_it.py::test_a"]["attempts"][0].get("forked")) == forked


def test_the_last_collection_reaches_what_a_fork_inherited_where_that_can_fail(project):
    project.write(
        "test_it.py",
        """
        class Stream:
            def __del__(self): raise OSError("still busy")
        streams = [Stream()]
        streams[0].owner = streams[0]
        def test_drops(): streams.clear()
        """,
    )
    result = project.run("--no-reruns", "--", *PYTEST, "-W", "error").expect(1)
    assert "still busy" in result.summary


@pytest.mark.parametrize(
    "look",
    [
        "def pytest_configure(config): config.add_cleanup(pool.check)",
        "@pytest.fixture(autouse=True)\ndef late(request): request.config.add_cleanup(pool.check)",
        "pool.check_at_exit()",
    ],
)
def test_a_last_look_of_the_projects_sees_what_inherited_objects_did_as_they_went(project, look):
    project.write(
        "pool.py",
        """
        import atexit, os
        errors = []
        class Stream:
            def __del__(self): errors.append("still busy")
        streams = [Stream()]
        streams[0].owner = streams[0]
        def check(): errors and os._exit(4)
        def check_at_exit(): atexit.register(check)
        """,
    )
    project.write("conftest.py", f"import pool, pytest\n{look}")
    project.write("test_it.py", "import pool\ndef test_drops(): pool.streams.clear()")
    assert "status 4" in project.run("--no-reruns", "--", *PYTEST).expect(1).summary


def test_an_unraisable_exception_that_pytest_finds_last_fails_the_run(project):
    project.write(
        "test_it.py",
        """
        import gc
        class Stream:
            def __del__(self): raise OSError("still busy")
        def test_leaks():
            gc.disable()
            stream = Stream()
            stream.owner = stream
        """,
    )
    result = project.run("--no-reruns", "--", *PYTEST, "-W", "error").expect(1)
    assert list(result.verdicts) == ["pytest's clean-up"]
    assert "still busy" in result.summary


SERVICE = """
    import atexit, os, shutil, subprocess
    os.makedirs("shared/inner")
    # A daemon, since a suite that has a child at import gets no forks.
    server = int(subprocess.check_output("sleep 100 >/dev/null & echo $!", shell=True))
    open("config", "w").write("in use")
    leaks = []
    def tidy(): shutil.rmtree("shared"); leaks and os._exit(9)
    def kill(): os.kill(server, 9)
    def tell(): subprocess.run(["touch", "stopped"])
    def restore(): open("config", "w").write("restored")
    STEPS = (tidy, kill, tell, restore)
    """


@pytest.mark.parametrize("register", ["atexit.register", "config.add_cleanup"])
def test_inherited_clean_up_sees_the_tests_and_spares_what_forks_share(project, register):
    project.write("service.py", SERVICE)
    project.write(
        "plugin.py",
        f"import atexit, service\ndef pytest_configure(config): [*map({register}, service.STEPS)]",
    )
    project.write(
        "test_it.py",
        """
        import os, pathlib, pytest, service
        def test_ends_a_worker(): pytest.exit("in good order")
        def test_shares():
            assert os.path.isdir("shared/inner") and not os.path.exists("stopped")
            assert open("config").read() == "in use"
            assert b") S " in pathlib.Path(f"/proc/{service.server}/stat").read_bytes()
            service.leaks.append(1)
        """,
    )
    result = project.run("--no-reruns", "--", *PYTEST, "-p", "plugin").expect(1)
    assert result.tests["test_it.py::test_shares"]["attempts"][0]["forked"]
    assert list(result.verdicts) == ["test_it.py::test_ends_a_worker", OUTSIDE]
    assert "exit status 9" in result.tests[OUTSIDE]["cause"]["message"]
    assert not (project.path / "shared").exists()
    assert (project.path / "stopped").exists()
    assert lines(project, "config") == ["restored"]


def test_unconfigure_is_not_repeated_where_no_test_ran(project):
    project.write(
        "conftest.py",
        """
        import os
        def pytest_sessionfinish(session, exitstatus): session.config.status = exitstatus
        def pytest_unconfigure(config):
            print("ended", file=open("log", "a"), flush=True)
            os._exit(config.status)
        """,
    )
    project.write("test_it.py", "def test_a(): pass")
    project.run("--", *PYTEST).expect(0)
    assert lines(project, "log") == ["ended"]


def test_forks_do_not_share_a_line_to_another_process(project):
    project.write(
        "test_it.py",
        """
        import subprocess
        helper = subprocess.Popen("cat", stdin=subprocess.PIPE)
        def test_a(): assert helper.poll() is None
        """,
    )
    assert "left a connection to another process" in project.run("--", *PYTEST).expect(0).output


def test_a_hook_that_fails_the_session_does_not_hide_behind_a_failed_test(project):
    project.configure(quarantine=[{"test": "*test_a", "reason": "known"}], reruns=False)
    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    project.write("test_it.py", "def test_a(): assert False\ndef test_b(): pass")
    assert "pytest exit status" in project.run("--", *PYTEST).expect(1).verdicts
