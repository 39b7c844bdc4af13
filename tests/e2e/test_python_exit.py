"""What a forked worker does as it ends, when the project has native code of its own."""

import os

import pytest
from harness import PYTEST

OUTSIDE = "(outside any test)"
LIBRARY = """
    #include <cstdlib>
    static struct Cache {
        bool used = false;
        ~Cache() { if (used && %d) abort(); }
    } cache;
    extern "C" void use() {
        cache.used = true;
    }
    """
SUITE = """
    import ctypes, os, tempfile
    library = ctypes.CDLL(os.path.abspath(%r))
    shared = tempfile.NamedTemporaryFile(), tempfile.TemporaryDirectory()
    def test_uses(): library.use()
    def test_shares(): assert all(os.path.exists(each.name) for each in shared)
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
