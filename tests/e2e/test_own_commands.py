"""The command that a report gives, and the switches that its clues credit."""

import os

from harness import BUILD, PYTEST

LICENCE = "0123456789abcdefghij"
SETTINGS = {
    "MYLIB_DEVICE": "CL",
    "MYLIB_LICENCE": LICENCE,
    "OTHER_TESTS": "1",
    "UNREAD": "1",
    "NCCL_ALGO": "Ring",
}


def pasted(project, command, **env):
    """With no culprit to be found, and none of the run's variables."""
    path = project.env["PATH"].replace(f"{BUILD}{os.pathsep}", "")
    return project.call("sh", "-c", command, env={"PATH": path} | env)


def test_pytest_gets_one_test_and_the_variables_that_it_read(project):
    project.write("src/mylib.py", "import os\nDEVICE = os.getenv('MYLIB_' + 'DEVICE', 'CPU')")
    project.write(
        "sub/tests/test_a.py",
        """
        import os, mylib, pytest
        def test_other(): os.getenv("OTHER" + "_TESTS")
        def copy(): return dict(os.environ)
        @pytest.mark.parametrize("n", ["a b"])
        def test_k(n):
            copy(), os.environ["HOME"], os.environ["MYLIB_LICENCE"]
            assert mylib.DEVICE == "CPU"
        """,
    )
    project.commit()
    env = SETTINGS | {"PYTHONPATH": f"{project.path}/src:/elsewhere", "PYTHONHASHSEED": "7"}
    words = ["--junitxml", "j.xml", "-k", "test", "tests", "-q"]
    result = project.run("--", *PYTEST, *words, cwd="sub", env=env).expect(1)
    test = result.tests["tests/test_a.py::test_k[a b]"]
    assert test["reproduce"] == test["own_command"]
    assert test["reproduce"] == (
        '(cd sub && MYLIB_DEVICE=CL MYLIB_LICENCE="$MYLIB_LICENCE" PYTHONHASHSEED=7 '
        f"PYTHONPATH=../src {os.path.basename(PYTEST[0])} -m pytest -p no:cacheprovider -q "
        "'tests/test_a.py::test_k[a b]')"
    )
    assert test["reproduce"] in result.summary and "culprit repro" not in result.summary
    assert LICENCE not in (result.out / "journal.jsonl").read_text()
    done = pasted(project, test["reproduce"], MYLIB_LICENCE="x")
    assert "'CL' == 'CPU'" in done.stdout and "1 failed in" in done.stdout
    again = project.culprit("repro", test["name"], cwd="sub", env={"MYLIB_LICENCE": "x"})
    assert "'CL' == 'CPU'" in again.expect(1).stdout


def test_a_compiled_program_and_its_ctest_entry_likewise(project):
    project.write(
        "main.c",
        """
        #include <stdlib.h>
        static const char *device;
        __attribute__((constructor)) static void choose(void) { device = getenv("MYLIB_DEVICE"); }
        int main(void) { return device != NULL; }
        """,
    )
    project.write("build/CTestTestfile.cmake", 'add_test("a+b" ../main)\nadd_test(aab false)')
    project.commit()
    assert project.call("cc", "-o", "main", "main.c").returncode == 0
    result = project.run("--", "ctest", "--test-dir", "build", "-j2", env=SETTINGS).expect(1)
    command = result.tests["a+b"]["reproduce"]
    assert command == r"MYLIB_DEVICE=CL ctest --test-dir build -R '^a\+b$' --output-on-failure"
    assert "1 tests failed out of 1" in pasted(project, command).stdout


def test_a_script_is_searched_and_what_a_stack_may_have_read_stays(project):
    project.write("check.sh", '#!/bin/sh\ntest "$MYLIB_DEVICE" != CL', executable=True)
    project.configure(env={"WRITTEN": LICENCE}, reruns=False)
    project.commit()
    (test,) = project.run("--", "./check.sh", env=SETTINGS).expect(1).report["tests"]
    assert test["reproduce"] == f"MYLIB_DEVICE=CL NCCL_ALGO=Ring WRITTEN={LICENCE} ./check.sh"


def test_each_run_of_a_scripts_program_adds_the_variables_that_it_reads(project):
    project.write(
        "reader.c",
        """
        #include <stdlib.h>
        int main(int argc, char **argv) {
            return getenv("OTHER_TESTS") && argc > 1 && getenv("MYLIB_DEVICE");
        }
        """,
    )
    project.call("cc", "reader.c", "-o", "reader")
    project.write("check.sh", "#!/bin/sh\n./reader; ./reader; ./reader more", executable=True)
    project.configure(reruns=False)
    project.commit()
    (test,) = project.run("--", "./check.sh", env=SETTINGS).expect(1).report["tests"]
    assert test["reproduce"] == "MYLIB_DEVICE=CL NCCL_ALGO=Ring OTHER_TESTS=1 ./check.sh"


def test_a_clue_credits_only_a_switch_that_was_read(project):
    project.write(
        "test_a.py",
        """
        import ctypes, os, pytest
        @pytest.mark.parametrize("reader", ["native", "none"])
        def test_k(reader):
            serial = b"MAX_" + b"JOBS=1" in open("/proc/self/environ", "rb").read()
            if reader == "native":
                ctypes.CDLL(None).getenv(b"MAX_" + b"JOBS")
                assert serial
            assert serial or reader == "native"
        """,
    )
    result = project.run("--", *PYTEST).expect(1)
    native, none = (" ".join(test["clues"]) for test in result.report["tests"])
    assert "passes with serial compilation" in native
    assert "not through any switch" in none and "compil" not in none


def test_the_shards_and_workers_of_the_whole_run_are_left_out(project):
    project.write(
        "conftest.py",
        """
        def pytest_addoption(parser):
            for name in ("--num-shards", "--shard-id"):
                parser.addoption(name, type=int, default=0)
        """,
    )
    project.write("test_a.py", "def test_k(): assert 0")
    project.write("test_b.py", "import missing")
    words = ["-p", "xdist", "-n", "2", "--num-shards", "2", "--shard-id=1"]
    result = project.run("--no-reruns", "--", *PYTEST, *words).expect(1)
    assert result.tests["test_a.py::test_k"]["reproduce"].endswith("-p xdist test_a.py::test_k")
    assert result.tests["test_b.py"]["own_command"].endswith(" ".join(words))


def test_a_test_inside_a_program_gets_the_configured_rerun(project):
    xml = "<testsuite><testcase name='a b'><failure/></testcase></testsuite>"
    project.write("run", f'#!/bin/sh\necho "{xml}" >j.xml; exit 1', executable=True)
    suite = {"name": "s", "command": ["./run"], "junit": ["j.xml"], "rerun": "./run --only={test}"}
    project.configure(suites=[suite], reruns=False)
    assert project.run().expect(1).tests["a b"]["reproduce"] == "./run '--only=a b'"
