"""Steps that run in another environment are followed, or else taken to have stopped early."""

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import write_lit
from repositories import branch_off
from step_scripts import BUILD, CALL, expect_stopped, link_known, write_steps


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("setpriv --reset-env ./known", ""),
        ("env A=1 setpriv --reset-env ./known", ""),
        ("sh", "setpriv --reset-env ./known || s=1\nexit $s"),
        ("sh", "exec setpriv --reset-env ./known"),
    ],
)
def test_a_step_that_may_leave_our_reach_may_have_stopped(project, driver, steps):
    write_steps(project, [], steps)
    words = [*driver.split(), *["steps"][: len(steps)]]
    define(project, entry("steps", words), entry("other", "true"))
    expect_stopped(project, ["ctest"])


def test_so_may_one_under_lit(project):
    link_known(project)
    write_lit(project, ok="RUN: true", steps="RUN: setpriv --reset-env %S/../known")
    expect_stopped(project, ["lit", "t"])


@pytest.mark.parametrize("helper", ["true", "false || true"])
def test_but_not_a_mere_helper(project, helper):
    write_steps(project, ["sh"], f"setpriv --reset-env {helper}\n./known\nexit")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(
    "driver",
    ["env -i PATH=/usr/bin sh", "env -i /usr/bin/nice sh", "cmake -E env LD_PRELOAD= sh"],
)
def test_a_script_is_followed_into_another_environment(project, driver):
    write_steps(project, driver.split(), "./known && cmp got want")
    expect_stopped(project, ["ctest"])
    project.git("checkout", "-q", "main")
    project.write("steps", "./known || s=1\nuname\nexit $s")
    project.commit()
    project.commit(branch="second")
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


# Go's runtime makes the call itself, and passes on the environment that the kernel gave it.
BYPASSES = """
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    auto unhooked = (long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    switch (*argv[1]) {
    case 'g': return unhooked(SYS_execve, argv[2], argv + 2, argv + argc + 1);
    case 'a': return syscall(SYS_execveat, AT_FDCWD, argv[2], argv + 2, environ, 0);
    default: return syscall(SYS_execve, argv[2], argv + 2, environ);
    }
}
"""


@pytest.mark.parametrize("way", ["go", "at", "plain"])
def test_also_through_a_program_that_bypasses_libc(project, way):
    program = cxx.program("bypasses", cxx.source("bypasses.cc", BYPASSES), link=["-ldl"])
    driver = ["env", "-i", "PATH=/usr/bin", program, way, "/bin/sh"]
    write_steps(project, driver, "./known && uname")
    expect_stopped(project, ["ctest"])


def test_a_program_that_starts_so_is_still_one_step(project):
    write_steps(project, ["sh"], "mkdir -p python\nenv -i ./known ./python")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(("line", "status"), [("cd %S/..; sh all", 3), ("%S/../known", 0)])
def test_lit_may_be_given_an_environment_of_its_own(project, line, status):
    write_steps(project, [], "")
    write_lit(project, ok="RUN: true", steps=f"RUN: {line}")
    with (project.path / "t/lit.cfg").open("a") as settings:
        settings.write("\nconfig.environment = {'PATH': os.environ['PATH']}\n")
    branch_off(project)
    result = project.run(*BUILD, "--", "lit", "t").expect(status)
    assert result.verdicts == {"my suite :: steps.txt": "broken-on-trunk"}


CLEARS = r"""
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef GO
asm(".section .note.go.buildid, \"a\", %note; .long 4, 0, 4; .ascii \"Go\\0\\0\"; .text");
#define syscall ((long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall"))
#endif
int main(int, char **argv) { return syscall(SYS_execve, argv[1], argv + 1, nullptr); }
"""


def link_launchers(project):
    source = cxx.source("clears.cc", CLEARS)
    (project.path / "static").symlink_to(cxx.program("clears", source, link=["-static"]))
    (project.path / "go").symlink_to(cxx.program("go", source, flags=["-DGO"], link=["-ldl"]))
    project.write("both", "#!/bin/sh\n./known && cmp got want", executable=True)


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("./static /bin/sh", "./known && cmp got want"),
        ("./go both", ""),
        ("sh", "./go ./known --script=./both\nexit"),
        ("sh", "./static ./known './both --all'\nexit"),
        ("sh", "PATH=$PWD:$PATH\ncd /\nstatic /bin/true both\nknown\nexit"),
        ("sh", "setpriv --reset-env echo 'a && b'\n./known\nexit"),
        (
            "sh",
            "echo '#! ./static /bin/true' >$TMPDIR/x; chmod +x $TMPDIR/x; $TMPDIR/x; ./known; exit",
        ),
        ("python", CALL + "try: os.setuid(os.getuid() + 1)\nfinally: exit('error: no')"),
        ("timeout 60 ./go /bin/sh", "./known && cmp got want"),
        ("sh", "PATH=.:$PATH\nstatic ./both || s=1\nexit $s"),
        ("sh", "setpriv --reset-env sh all 2>/dev/null || true\n./known\nexit"),
        ("sh", "setpriv --reset-env ./known >log 2>&1 || true\ncat log\ngrep -q OK log"),
        ("python", CALL + "subprocess.call(['./go', '/bin/sh', '-c', './both; true']), exit('no')"),
    ],
)
def test_a_script_that_no_agent_can_enter_may_have_stopped(project, driver, steps):
    write_steps(project, driver.split(), steps)
    link_launchers(project)
    branch_off(project)
    assert "stopped at a failure" in project.run(*BUILD, "--", "ctest").expect(3).summary


def test_but_such_a_launcher_of_one_program_is_one_step(project):
    write_steps(project, [], "")
    link_launchers(project)
    define(project, entry("steps", ["./static", "./known", "./all"]), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}
