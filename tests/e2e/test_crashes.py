"""A native test that dies of a signal gets a stack, and is compared with trunk by it."""

import shutil
import subprocess
from pathlib import Path

import cxx
import pytest
from gpu_double import COMPILE_FLAGS, FakeGpus
from native_suites import ONCE, catch2_v2, doctest, gtest, log_of, use_fake_gpu

PROGRAM = r"""
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
int *volatile nowhere;
void (*volatile no_function)(void);
volatile int zero;
int null(void) { return *nowhere; }
int other(void) { return nowhere[1]; }
int divide(void) { return 7 / zero + raise(SIGFPE); }
int illegal(void) { return raise(SIGILL); }
int bus(void) { return *(char *)mmap(0, 1, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0); }
int aborts(void) { abort(); }
int frees_twice(void) { void *p = malloc(5000), *q = malloc(9); free(p); free(p); return !q; }
int recurses(void) { return recurses() + 1; }
int calls_null(void) { no_function(); return 0; }
int smashes(void) { memset(__builtin_frame_address(0), 0x41, 64); abort(); }
void *on_thread(void *unused) { *nowhere = 1; return 0; }
int thread(void) { pthread_t t; pthread_create(&t, 0, on_thread, 0); return pthread_join(t, 0); }
int asserts(void) { assert(zero); return 0; }
int forks(void) { int status; if (!fork()) null(); wait(&status); return status != SIGSEGV; }
int spawns(void) { return !system("./program null"); }
int fails(void) { puts("error: the answer is wrong"); return 1; }
void leave(int number) { _exit(0); }
int handles(void) {
  struct sigaction old;
  sigaction(SIGBUS, 0, &old);
  return old.sa_handler != SIG_DFL || signal(SIGSEGV, leave) != SIG_DFL || null();
}
int restores(void) { signal(SIGSEGV, signal(SIGSEGV, leave)); return *nowhere; }
#define TRY(name) if (!strcmp(*argv, #name)) status = name();
int main(int argc, char **argv) {
  int status = 0;
  while (*++argv) {
    TRY(null) TRY(other) TRY(divide) TRY(illegal) TRY(bus) TRY(aborts) TRY(frees_twice)
    TRY(recurses) TRY(calls_null) TRY(smashes) TRY(thread) TRY(asserts) TRY(forks) TRY(spawns)
    TRY(fails) TRY(handles) TRY(restores)
  }
  return status;
}
"""


def line_of(function):
    return next(n for n, line in enumerate(PROGRAM.split("\n"), 1) if f"{function}(void" in line)


@pytest.fixture
def program(project):
    built = cxx.program("program", cxx.source("crashes.c", PROGRAM), link=["-pthread", "-rdynamic"])
    return shutil.copy(built, project.path)


def only_test(result):
    (test,) = result.report["tests"]
    return test


def own_functions(cause):
    return [frame["function"] for frame in cause.get("frames", []) if not frame.get("framework")]


@pytest.mark.parametrize(
    ("action", "function", "words"),
    [
        ("null", "null", "SIGSEGV"),
        ("divide", "divide", "SIGFPE"),
        ("illegal", "illegal", "SIGILL"),
        ("bus", "bus", "SIGBUS"),
        ("aborts", "aborts", "SIGABRT"),
        ("frees_twice", "frees_twice", "double free"),
        ("recurses", "recurses", "SIGSEGV"),
        ("calls_null", "calls_null", "SIGSEGV"),
        ("smashes", "smashes", "SIGABRT"),
        ("thread", "on_thread", "SIGSEGV"),
        ("restores", "restores", "SIGSEGV"),
    ],
)
def test_a_crash_has_its_line(project, program, action, function, words):
    cause = only_test(project.run(*ONCE, "--", program, action).expect(1))["cause"]
    assert (cause["kind"], cause["line"]) == ("host-crash", line_of(function))
    assert cause["file"].endswith("crashes.c")
    assert words in cause["message"]
    assert own_functions(cause)[0] == function


@pytest.mark.parametrize("action", ["null", "aborts", "smashes", "recurses", "calls_null"])
def test_it_dies_as_it_would_have(project, program, action):
    script = f"./program {action}; echo $? >>statuses"
    project.call("sh", "-c", script)
    project.run("--", "sh", "-c", script).expect(0)
    native, fenced = (project.path / "statuses").read_text().split()
    assert fenced == native != "0"


def test_a_failed_assert_stays_the_cause(project, program):
    cause = only_test(project.run(*ONCE, "--", program, "asserts").expect(1))["cause"]
    assert (cause["kind"], cause["line"]) == ("assertion", line_of("asserts"))


def test_the_programs_own_handler_is_left_alone(project, program):
    project.run("--", program, "handles").expect(0)


@pytest.mark.parametrize("script", ["./program forks spawns {}", "./program null; ./program {}"])
def test_a_child_that_crashes_on_purpose_is_not_the_cause(project, program, script):
    def cause_after(action):
        result = project.run(*ONCE, "--", "sh", "-c", script.format(action)).expect(1)
        return only_test(result)["cause"]

    assert not own_functions(cause_after("fails"))
    assert own_functions(cause_after("other")) == ["other", "main"]


def test_an_interpreters_stack_is_not_taken_for_the_scripts(project):
    result = project.run(*ONCE, "--", "python", "-c", "import os; os.abort()").expect(1)
    assert not only_test(result)["cause"].get("frames")


@pytest.mark.parametrize(
    ("here", "strip", "verdict"),
    [
        ("null", None, "broken-on-trunk"),
        ("other", None, "new"),
        ("null", "--strip-debug", "broken-on-trunk"),
        ("other", "--strip-debug", "new"),
        ("null", "--strip-debug --strip-symbol=null", "uncompared"),
        ("null", "--strip-all", "uncompared"),
    ],
)
def test_crashes_are_compared_with_trunk(project, here, strip, verdict):
    built = cxx.program("program", cxx.source("crashes.c", PROGRAM), link=["-pthread"])
    project.write(".gitignore", "program")
    project.write("action", "null")
    project.commit()
    project.write("action", here)
    project.commit(branch="change")
    build = f"cp {built} program" + (f" && objcopy {strip} program" if strip else "")
    subprocess.run(build, shell=True, cwd=project.path, check=True)
    result = project.run("--build", build, "--", "sh", "-c", "./program $(cat action)")
    assert list(result.verdicts.values()) == [verdict], result.output


@pytest.mark.parametrize("suite", [gtest, catch2_v2, doctest])
def test_each_framework_gives_the_helpers_line(project, suite):
    cases = {"CASES": "A.Before=pass A.Crashes=null A.After=pass"}
    result = project.run(*ONCE, "--", suite(), env=cases).expect(1)
    cause = result.tests["A.Crashes"]["cause"]
    lines = (cxx.SUITES / "actions.h").read_text().splitlines()
    assert list(result.verdicts) == ["A.Crashes"]
    assert (cause["kind"], cause["file"]) == ("host-crash", str(cxx.SUITES / "actions.h"))
    assert "*nowhere" in lines[cause["line"] - 1]
    assert f"actions.h:{cause['line']}" in result.summary


def test_tests_that_crash_alike_share_one_look_at_the_debug_information(project):
    real = shutil.which("addr2line")
    project.write("bin/addr2line", f'#!/bin/sh\necho >>asked\nexec {real} "$@"\n', executable=True)
    env = {
        "CASES": " ".join(f"A.Crashes{n}=null" for n in range(8)),
        "PATH": f"{project.path / 'bin'}:{project.env['PATH']}",
    }
    result = project.run(*ONCE, "--", gtest(), env=env).expect(1)
    assert [bool(test["cause"]["line"]) for test in result.tests.values()] == [True] * 8
    assert (project.path / "asked").read_text() == "\n"


@pytest.mark.parametrize("source", ["cache.cu", "cache.cuh"])
@pytest.mark.parametrize("debugger_works", [True, False])
def test_host_code_from_nvcc_is_not_placed_in_its_temporary_file(project, source, debugger_works):
    unit = project.write(
        "tmpxft_0000_00-7_cache.cudafe1.cpp",
        f"""
        # 1 "{source}"
        int *volatile nowhere;
        inline int evict() {{ return *nowhere; }}
        # 1 "cache.cu"
        int (*call)() = evict;
        """,
    )
    project.write("main.cc", "extern int (*call)(); int main() { return call(); }")
    assert project.call("c++", "-gdwarf-5", unit, "main.cc", "-o", "program").returncode == 0
    project.write("bin/gdb", "#!/bin/sh\nexit 1", executable=True)
    env = {} if debugger_works else {"PATH": f"{project.path / 'bin'}:{project.env['PATH']}"}
    cause = only_test(project.run(*ONCE, "--", "./program", env=env).expect(1))["cause"]
    assert own_functions(cause) == ["evict()", "main"]
    assert "cudafe1" not in str(cause)
    assert not debugger_works or (Path(cause["file"]).name, cause["line"]) == (source, 2)


def test_a_ctest_entry_gives_its_line(project, program):
    project.write(
        "CTestTestfile.cmake", f'add_test(bad "{program}" null)\nadd_test(good "{program}" forks)'
    )
    result = project.run(*ONCE, "--", "ctest").expect(1)
    assert result.statuses == {"bad": "failed", "good": "passed"}
    assert result.tests["bad"]["cause"]["line"] == line_of("null")


def test_death_tests_leave_no_stack(project):
    result = project.run(*ONCE, "--", gtest(), env={"CASES": "A.Dies=death+threadsafe+fail"})
    assert result.expect(1).tests["A.Dies"]["cause"]["kind"] == "assertion"
    assert "host stack" not in log_of(result, "A.Dies")


@pytest.mark.parametrize(
    ("flags", "kind"), [((), "illegal-access"), (("--core-dumps",), "gpu-error")]
)
def test_the_abort_after_a_gpu_dump_is_not_the_cause(project, flags, kind):
    """No debugger reads the dump, so only an attempt without one knows the kind of fault."""
    use_fake_gpu(project)
    result = project.run(*flags, "--", gtest(), env={"CASES": "A.Faults=fault"}).expect(1)
    logs = "".join(path.read_text() for path in (result.out / "logs").iterdir())
    assert "GPU core dump of process" in logs
    assert "host stack of the crash" not in logs
    assert result.tests["A.Faults"]["cause"]["kind"] == kind


ALLOCATES = r"""
#include "fake_gpu.h"
#include <stdio.h>
int cuMemAlloc_v2(unsigned **, size_t), cuMemGetAddressRange_v2(void **, size_t *, void *);
int main(void) {
  FILE *seen = fopen("seen", "a");
  unsigned *p;
  void *start;
  size_t size;
  fake_launch(0);
  for (int i = 0; i < 4; i++) {
    cuMemAlloc_v2(&p, 4), cuMemGetAddressRange_v2(&start, &size, p);
    fprintf(seen, "%zu,", size);
  }
  fprintf(seen, " %d-%x-%x\n", fake_allocation_count(), p[0], p[1]);
}
"""


@pytest.mark.parametrize(
    ("flags", "moves", "expected"),
    [
        ([], False, "4-0-0"),
        (["--shift-layout"], True, "6-0-0"),
        (["--shift-layout", "--fill", "junk"], True, "6-7b7b7b7b-ffffffff"),
        (["--shift-layout", "--core-dumps"], False, "4-0-0"),
    ],
)
def test_shifting_moves_gpu_allocations(project, tmp_path, flags, moves, expected):
    source = cxx.source("allocates.c", ALLOCATES)
    built = cxx.program("allocates", source, flags=COMPILE_FLAGS[:1], link=COMPILE_FLAGS[1:])
    project.env |= FakeGpus(tmp_path / "gpus", cupti=True).env
    (name,) = project.run("--", built).expect(0).tests
    project.culprit("stress", "-n", "4", *flags, name, "--", built).expect(0)
    runs = [line.split() for line in (project.path / "seen").read_text().splitlines()[-4:]]
    assert {contents for _, contents in runs} == {expected}
    assert (len({sizes for sizes, _ in runs}) > 1) == moves
