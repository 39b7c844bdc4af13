"""Opaque commands: the fence at exit, JUnit files, and code from the wrong tree."""

import sys

import cxx
import pytest
from gpu_double import PYTHON_PRELUDE
from native_suites import ONCE, case_statuses, use_fake_gpu

P, F = "passed", "failed"
# Like the CUDA runtime, it tears its context down in an exit handler.
FAULTING_C = r"""
#include <dlfcn.h>
#include <stdlib.h>
static int call(const char *name, int argument)
{
    return ((int (*)(int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(argument);
}
static void tear_down(void) { for (int i = 0; i < 8; i++) call("cuDevicePrimaryCtxRelease_v2", 0); }
int main(int argc, char **argv)
{
    call("fake_launch", 700);
    atexit(tear_down);
    return argc > 1;
}
"""
WRITES_JUNIT = r"""
    #!/bin/sh
    echo "${1-all}" >> calls
    {
        echo '<testsuite>'
        test "$1" || echo '<testcase name="good"/>'
        echo "<testcase name=\"it's \$(bad)\">"
        echo "<failure message=\"run $(wc -l < calls)\"/></testcase>"
        echo '</testsuite>'
    } > result.xml
    exit 1
"""


def faulting_program():
    return cxx.program("faulting", cxx.source("faulting.c", FAULTING_C))


def only_test(result):
    (test,) = result.report["tests"]
    return test


def test_the_status_decides(project):
    assert project.run("--", "true").expect(0).statuses == {"true": P}
    failed = only_test(project.run(*ONCE, "--", "sh", "-c", "exit 7").expect(1))
    assert "exit status 7" in failed["cause"]["message"]
    crashed = only_test(project.run(*ONCE, "--", "sh", "-c", "kill -SEGV $$").expect(1))
    assert crashed["attempts"][0]["ending"] == "crashed"


def test_the_name_does_not_hold_the_checkouts_path(project):
    script = project.write("check.sh", "#!/bin/sh\n", True)
    project.commit()
    result = project.run("--", script, f"--data={project.path}/data").expect(0)
    assert list(result.statuses) == ["./check.sh --data=./data"]


@pytest.mark.parametrize("line", ["exec {}", "{}; true", "timeout 60 {} | cat"])
def test_a_silent_fault_is_caught_at_exit(project, line):
    use_fake_gpu(project)
    result = project.run(*ONCE, "--", "sh", "-c", line.format(faulting_program())).expect(1)
    assert only_test(result)["cause"]["kind"] == "illegal-access"


def test_a_python_script_is_fenced(project):
    use_fake_gpu(project)
    project.write("train.py", PYTHON_PRELUDE + "cuda.fake_launch(710)\n")
    result = project.run(*ONCE, "--", sys.executable, "train.py").expect(1)
    assert only_test(result)["cause"]["kind"] == "device-assert"


def test_an_error_that_is_not_sticky_is_the_programs_own_business(project):
    use_fake_gpu(project)
    project.write("train.py", PYTHON_PRELUDE + "assert cuda.fake_alloc(1 << 20) == 2\n")
    project.run("--", sys.executable, "train.py").expect(0)


def test_the_fence_does_not_start_cuda(project):
    use_fake_gpu(project)
    project.env["CUDA_INJECTION64_PATH"] = str(
        cxx.program(
            "marker.so",
            cxx.source(
                "marker.c",
                "#include <stdio.h>\n"
                'int InitializeInjection(void) { return !!fopen("started", "w"); }',
            ),
            flags=("-fPIC",),
            link=("-shared",),
        )
    )
    script = "import os\nos.chdir('inner')\n" + PYTHON_PRELUDE
    (project.path / "inner").mkdir()
    project.run("--", sys.executable, "-c", script).expect(0)
    assert not (project.path / "inner/started").exists()
    project.run("--", sys.executable, "-c", script + "cuda.cuInit(0)").expect(0)
    assert (project.path / "inner/started").exists()


def test_a_child_that_faults_on_purpose_does_not_fail_its_parent(project):
    use_fake_gpu(project)
    project.run("--", "sh", "-c", f"! {faulting_program()} and-report-it").expect(0)
    parent = f"import subprocess; subprocess.run(['{faulting_program()}'], check=True)"
    project.run("--", sys.executable, "-c", parent).expect(0)


@pytest.mark.parametrize("rerun", ["./suite {test}", './suite "{test}"', "./suite '{test}'"])
def test_junit_files_and_the_rerun_command(project, rerun):
    project.write("suite", WRITES_JUNIT, True)
    project.configure(
        suites=[{"name": "s", "command": ["./suite"], "junit": ["*.xml"], "rerun": rerun}]
    )
    result = project.run().expect(1)
    assert result.statuses == {"./suite": P, "good": P, "it's $(bad)": F}
    assert (project.path / "calls").read_text().splitlines()[:2] == ["all", "it's $(bad)"]
    assert "run 1" in (project.path / "result.xml").read_text()


@pytest.mark.parametrize("script", ["true", "echo '<testsuite><testc' > result.xml"])
def test_a_stale_or_broken_junit_file_is_not_green(project, script):
    project.write("result.xml", '<testsuite><testcase name="old"/></testsuite>')
    project.configure(
        suites=[{"name": "s", "command": ["sh", "-c", script], "junit": ["result.xml"]}]
    )
    assert "old" not in case_statuses(project.run(*ONCE).expect(1))


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ('sh "$CHECKOUT/helper.sh"', "uncompared"),
        ('"$CHECKOUT/tool"', "uncompared"),
        ("python -B -c \"import sys; sys.path[0] = '$CHECKOUT'; import helper\"", "uncompared"),
        ("python -c \"import ctypes; ctypes.CDLL('$CHECKOUT/libhelper.so.1')\"", "uncompared"),
        ('sh "$CHECKOUT/.venv/helper.sh"', "broken-on-trunk"),
        ("sh ./helper.sh", "broken-on-trunk"),
    ],
)
def test_trunk_must_not_use_the_changes_code(project, line, verdict):
    project.write(".gitignore", ".venv\n")
    for name in ("helper.sh", "helper.py", ".venv/helper.sh", ".venv/pyvenv.cfg"):
        project.write(name, "")
    library = cxx.program("helper.so", cxx.source("helper.c", "int helper;"), link=("-shared",))
    project.call("cp", library, "libhelper.so.1")
    project.call("cp", "/bin/true", "tool")
    line = line.replace("$CHECKOUT", str(project.path))
    project.write("check", f"#!/bin/sh\n{line}\necho 'AssertionError: 1 != 2'\nexit 1\n", True)
    project.commit()
    project.call("sh", "-c", "echo | tee -a helper.sh helper.py tool libhelper.so.1")
    project.commit(branch="change")
    result = project.run("--base", "main", "--build", "true", "--", "./check")
    assert result.verdicts == {"./check": verdict}, result.output
