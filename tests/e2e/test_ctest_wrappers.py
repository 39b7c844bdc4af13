"""A CTest entry that only wraps a program has that program's cases; any other keeps its outcome."""

import json

import pytest
from ctest_suites import F, P, S, define, entry, native_statuses
from described_suites import boost
from native_suites import (
    ONCE,
    catch2_v3,
    doctest,
    entries,
    gtest,
    junit_statuses,
    log_of,
    use_fake_gpu,
)

CHOOSES_A_GPU = """
    # The group looks like "id:0,slots:1". (Not a command.)
    if(DEFINED ENV{CTEST_RESOURCE_GROUP_COUNT})
      string(REGEX REPLACE "id:|,.*" "" device "$ENV{CTEST_RESOURCE_GROUP_0_GPUS}")
      set(ENV{DEVICE} ${device})
    endif()
    execute_process(COMMAND ${program} ${words} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
"""
CHECKS_THE_STATUS = """
    execute_process(COMMAND ${program} RESULT_VARIABLE status)
    if(NOT status EQUAL %d)
      message(FATAL_ERROR "it ended with ${status}")
    endif()
"""
READS_THE_OUTPUT = """
    execute_process(COMMAND ${program} OUTPUT_VARIABLE said)
    if(said MATCHES "said by")
      message(FATAL_ERROR "it spoke")
    endif()
"""
PIPES = "execute_process(COMMAND ${program} COMMAND grep -q said COMMAND_ERROR_IS_FATAL LAST)"


def by_cmake(project, program, text=CHOOSES_A_GPU, *flags):
    script = project.write(f"{len(text)}.cmake", text)
    return ["cmake", f"-Dprogram={program}", *flags, "-P", script]


def test_wrappers_give_a_result_for_each_case(project):
    use_fake_gpu(project)
    script = """
        #!/usr/bin/env bash
        set -euo pipefail
        here=$(cd "$(dirname "$0")" && pwd)
        if [ -z "${WORD:-}" ]; then export WORD='a | b'; fi
        mkdir -p "$here/out"
        "$1" --gtest_color=no 2>&1 || exit 9
    """
    wrappers = {
        "script": by_cmake(project, gtest()),
        "checks": by_cmake(project, gtest(), CHECKS_THE_STATUS % 0),
        "env": ["cmake", "-E", "env", "A=1", "timeout", "60", gtest()],
        "line": f"cd / && A=1 exec {gtest()}",
        "file": [project.write("run", script, True), gtest()],
        "static": ["timeout", "60", gtest("-static")],
    }
    define(project, *(entry(name, words) for name, words in wrappers.items()))
    env = {"CASES": "A.a=say+fail A.b=null A.c=skip A.d=pass A.e=fail"}
    result = project.run(*ONCE, "--", "ctest", env=env).expect(1)
    cases = {"A.a": F, "A.b": F, "A.c": S, "A.d": P, "A.e": F}
    assert result.statuses == {f"{name}/{case}": cases[case] for name in wrappers for case in cases}
    assert "said by the test" in log_of(result, "script/A.a")
    assert result.tests["script/A.b"]["cause"]["file"].endswith("actions.h")


def test_the_wrappers_words_and_variables_reach_the_program(project):
    devices = {"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "5"}]}]}
    project.write("spec.json", json.dumps(devices))
    words = "-Dwords=--gtest_filter=-A.out;--gtest_output=xml:own.xml"
    define(
        project,
        entry("unit", by_cmake(project, gtest(), CHOOSES_A_GPU, words), RESOURCE_GROUPS="gpus:1"),
    )
    env = {"CASES": "A.a=shell A.out=fail A.b=fail", "SHELL_ACTION": "test $DEVICE = 5"}
    result = project.run("--", "ctest", "--resource-spec-file", "spec.json", env=env).expect(1)
    assert result.statuses == {"unit/A.a": P, "unit/A.b": F}
    assert junit_statuses(project.path / "own.xml") == {"a": P, "b": F}
    line = project.culprit("repro", "--print", "unit/A.b", env=env).expect(0).stdout
    assert "Running 1 test from" in project.call("sh", "-c", line, env=env).stdout


@pytest.mark.parametrize(
    ("program", "flag"), [(catch2_v3, ""), (doctest, "--test-case="), (boost, "--run_test=")]
)
def test_other_frameworks_programs(project, program, flag):
    define(
        project,
        entry("wrapped", by_cmake(project, program())),
        entry("direct", [program()]),
        entry("unit.first", [program(), f"{flag}first"]),
    )
    actions = "first=crash limited=no last=pass"
    env = {"STEPS" if program is boost else "CASES": actions}
    result = project.run(*ONCE, "--", "ctest", env=env).expect(1)
    for name in ("wrapped", "direct"):
        assert [result.statuses[f"{name}/{case}"] for case in ("first", "limited", "last")] == [
            F,
            F,
            P,
        ]
    assert (result.statuses["unit.first"], entries(result)) == (F, [])


def test_a_program_that_fails_for_having_skipped_everything(project):
    define(project, entry("unit", [catch2_v3()]))
    assert native_statuses(project, env={"CASES": "a=skip"}) == {"unit": F}
    assert len(entries(project.run(*ONCE, "--", "ctest", env={"CASES": "a=skip"}).expect(1))) == 1


@pytest.mark.parametrize("cases", ["A.a=say A.b=pass", "A.a=say A.b=fail"])
def test_an_entry_that_does_more_keeps_ctests_outcome(project, cases):
    program = gtest()
    wrappers = {
        "inverted": f"! {program}",
        "inverted-by-if": f"if {program}; then exit 1; fi",
        "dropped": f"{program} || exit 0",
        "second": f"{program} && false",
        "twice": f"{program}; {program}",
        "piped": f"{program} | grep -q said",
        "captured": f'said=$({program}); test -z "$said"',
        "once-only": f"mkdir made && {program} && rmdir made || ! rmdir made",
        "counted": f"echo >> counted; {program}",
        "nested": f"sh {project.write('inner', f'{program} && test -e nothing')} {program}",
        "checker": [
            "env",
            "python3",
            "-c",
            "import os, sys; sys.exit(not os.system(sys.argv[1]))",
            program,
        ],
        "expects": by_cmake(project, program, CHECKS_THE_STATUS % 1),
        "ignores": by_cmake(project, program, "execute_process(COMMAND ${program})"),
        "reads": by_cmake(project, program, READS_THE_OUTPUT),
        "pipes": by_cmake(project, program, PIPES),
    }
    define(project, *(entry(name, words) for name, words in wrappers.items()))
    env = {"CASES": cases}
    native = native_statuses(project, env=env)
    project.run(*ONCE, "--", "ctest", "--output-junit", "ours.xml", env=env).expect(1)
    assert junit_statuses(project.path / "ours.xml") == native
    assert (project.path / "counted").read_text() == "\n\n"
