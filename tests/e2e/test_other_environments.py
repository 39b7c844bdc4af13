"""A test that is given another environment is still checked, and sees only what it was given."""

import sys

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import actor, write_lit
from native_suites import ONCE, gtest, kinds, use_fake_gpu

STARTER = """
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <fcntl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    char *how = argv[1], *words[] = {"sh", "-c", argv[2], NULL}, *none[] = {NULL};
    int status;
    pid_t pid;
    clearenv();
    if (!strcmp(how, "system")) return system(argv[2]) != 0;
    if (!strcmp(how, "popen")) return pclose(popen(argv[2], "w")) != 0;
    if (!strcmp(how, "execl")) execl("/bin/sh", "sh", "-c", argv[2], NULL);
    if (!strcmp(how, "execlp")) execlp("sh", "sh", "-c", argv[2], NULL);
    if (!strcmp(how, "execle")) execle("/bin/sh", "sh", "-c", argv[2], NULL, none);
    if (!strcmp(how, "fexecve")) fexecve(open("/bin/sh", O_RDONLY), words, none);
    posix_spawnp(&pid, "sh", NULL, NULL, words, NULL);
    return wait(&status) != pid || status;
}
"""


def faulting(project):
    use_fake_gpu(project)
    return f"LD_LIBRARY_PATH={project.env['LD_LIBRARY_PATH']} {actor()} fault"


@pytest.mark.parametrize(
    "line",
    ["env -i {}", "env -i bash -c '{}; true'", "LD_PRELOAD=libm.so.6 {}", "unset LD_PRELOAD; {}"],
)
@pytest.mark.parametrize("runner", ["sh", "ctest"])
def test_a_silent_fault_is_found(project, runner, line):
    project.write("check", line.format(faulting(project)))
    define(project, entry("check", ["sh", "check"]))
    words = ["sh", "check"] if runner == "sh" else ["ctest"]
    assert project.call(*words).returncode == 0
    assert [*kinds(project.run(*ONCE, "--", *words).expect(1)).values()] == ["illegal-access"]


def test_also_if_lit_replaces_the_environment(project):
    write_lit(project, ok="RUN: true", fault=f"RUN: env {faulting(project)}")
    with (project.path / "t/lit.cfg").open("a") as settings:
        settings.write("\nconfig.environment = {'PATH': os.environ['PATH']}\n")
    assert [*kinds(project.run(*ONCE, "--", "lit", "t").expect(1)).values()] == ["illegal-access"]


@pytest.mark.parametrize("line", ['unset LD_PRELOAD; exec {} "$@"', 'env -i $KEPT {} "$@"'])
def test_and_in_the_last_case_of_a_wrapped_suite(project, line):
    use_fake_gpu(project)
    kept = 'KEPT="LD_LIBRARY_PATH=$LD_LIBRARY_PATH CASES=A.a=fault"; export $KEPT'
    project.write("wrapper", f"#!/bin/sh\n{kept}\n{line.format(gtest())}\n", True)
    result = project.run(*ONCE, "--framework", "gtest", "--", "./wrapper").expect(1)
    assert [*kinds(result).values()] == ["illegal-access"]


@pytest.mark.parametrize(
    "start",
    [
        "env -i env",
        "env -i B=2 LD_PRELOAD=libm.so.6 ASAN_OPTIONS=a A=1 env",
        "env -i bash -c 'export; env'",
        "env -i sh -c 'timeout 9 env'",
        f"env -i {sys.executable} -I -c 'import os; print(os.environ); os.system(\"env\")'",
    ],
)
@pytest.mark.parametrize("flags", [[], ["--framework", "command"]])
def test_a_program_sees_what_it_was_given(project, flags, start):
    project.write("show", f"{start} >$1")
    project.call("sh", "show", "native")
    project.run(*flags, "--", "sh", "show", "ours").expect(0)
    assert (project.path / "ours").read_text() == (project.path / "native").read_text()


@pytest.mark.parametrize(
    "how", ["system", "popen", "execl", "execlp", "execle", "fexecve", "posix_spawnp"]
)
def test_a_suite_is_found_however_it_is_started(project, how):
    starter = cxx.program("starter", cxx.source("starter.c", STARTER))
    line = f"CASES='A.a=pass A.b=fail' {gtest()}"
    result = project.run(*ONCE, "--", "sh", "-c", '"$@"; exit', "sh", starter, how, line).expect(1)
    assert (result.statuses["A.a"], result.statuses["A.b"]) == ("passed", "failed")


# As Go's runtime does, which takes what follows the environment for the kernel's facts.
READS_ON = """
extern char **environ;
int main() {
    char **entry = environ;
    while (*entry) entry++;
    return (unsigned long)entry[1] > 100;
}
"""
OWN_DEFAULTS = 'extern "C" const char *__asan_default_options() { return ""; }\nint main() {}'


@pytest.mark.parametrize("start", ["env -i", "env -i A=1", "ASAN_OPTIONS=halt_on_error=1"])
def test_a_particular_program_still_starts(project, start):
    flags = ["-fsanitize=address"]
    sanitized = cxx.program("own", cxx.source("own.cc", OWN_DEFAULTS), flags=flags, link=flags)
    project.run(*ONCE, "--", "sh", "-c", f"{start} {sanitized}").expect(0)
    reads_on = cxx.program("reads_on", cxx.source("reads_on.cc", READS_ON))
    project.run(*ONCE, "--", "sh", "-c", f"{start} {reads_on}").expect(0)


# As Rust's does, when it adds a variable.
SORTS = """
#include <algorithm>
#include <cstring>
#include <unistd.h>
int main(int, char **argv) {
    char **end = environ;
    while (*end) end++;
    std::sort(environ, end, [](char *a, char *b) { return strcmp(a, b) < 0; });
    return execv(argv[1], argv + 1);
}
"""


def test_a_static_launcher_may_sort_the_variables(project):
    sorts = cxx.program("sorts", cxx.source("sorts.cc", SORTS), link=["-static"])
    check = "assert os.environ['WANTED'] and 'libm' in os.environ['LD_PRELOAD']"
    project.write("test_a.py", f"import os\ndef test_a(): {check}")
    given = f"HOME=$HOME WANTED=1 LD_PRELOAD=libm.so.6 {sorts} {sys.executable} -m pytest"
    result = project.run(*ONCE, "--", "sh", "-c", f"env -i {given}; exit").expect(0)
    assert result.statuses["test_a.py::test_a"] == "passed"


def test_a_wrapper_with_options_of_its_own_still_only_wraps(project):
    project.write("wrapper", '#!/bin/sh\nASAN_OPTIONS=a=1 exec "$@"\n', True)
    define(project, entry("unit", ["./wrapper", gtest()]))
    result = project.run(*ONCE, "--", "ctest", env={"CASES": "A.a=crash A.b=pass"}).expect(1)
    assert result.statuses == {"unit/A.a": "failed", "unit/A.b": "passed"}
    assert "CULPRIT_CARRIED" not in (result.out / "journal.jsonl").read_text()


# As an allocator does, before any library's constructor.
CALLS_EARLY = """
#include <cerrno>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
static bool works;
static void call() {
    auto page = (char *)syscall(SYS_mmap, 0L, 9L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    works = !*page && syscall(SYS_close, -1) == -1 && errno == EBADF;
}
__attribute__((section(".preinit_array"), used)) static void (*early)() = call;
int main() { return !works || *environ; }
"""


def test_a_program_may_make_system_calls_before_the_agent_has_started(project):
    program = cxx.program("early", cxx.source("early.cc", CALLS_EARLY))
    project.run(*ONCE, "--", "sh", "-c", f"env -i {program}").expect(0)


KEEPS_ENVP = """
#include <cstdlib>
#include <string>
#include <unistd.h>
int main(int, char **, char **envp) {
    for (int at = 0; at < 99; at++) setenv(("NEW" + std::to_string(at)).c_str(), "1", 1);
    return execle("/bin/sh", "sh", "-c", "test $GIVEN = 1", nullptr, envp);
}
"""


def test_mains_environment_outlasts_the_programs_own_setenv(project):
    program = cxx.program("keeps_envp", cxx.source("keeps_envp.cc", KEEPS_ENVP))
    project.env |= {"GIVEN": "1", "MALLOC_PERTURB_": "165"}
    assert project.run("--", "sh", "-c", f"{program}; exit").expect(0)
