"""What a forked worker does as it ends, when the project has native code of its own."""

import os
import sys

import pytest
from harness import PYTEST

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


@pytest.mark.parametrize(
    ("library", "status"),
    [
        ("../site-packages/ops/libops.so", 1),
        ("../site-packages/another/libops.so", 0),
        ("kernels/libops.so", 0),
    ],
)
def test_only_the_projects_own_code_costs_a_shutdown(project, library, status):
    project.write("src/ops/__init__.py", "")
    build(project, library, True)
    project.run("--no-reruns", "--", *PYTEST, env={"JIT_CACHE_DIR": "kernels"}).expect(status)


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


def test_a_script_that_calls_pytest_does_not_go_on_in_a_fork(project):
    build(project, "libops.so", False)
    project.write("main.py", "import pytest\npytest.main([])\nopen('went on', 'w')")
    project.run("--framework", "pytest", "--", sys.executable, "main.py").expect(0)
    assert not (project.path / "went on").exists()
