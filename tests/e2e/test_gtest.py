"""GoogleTest programs, with the fence and (static ones) without it."""

import functools
import json
import os
import xml.etree.ElementTree as ET
from pathlib import Path

import cxx
import pytest
from native_suites import (
    ONCE,
    case_statuses,
    entries,
    gtest,
    junit_statuses,
    log_of,
    process_count,
    use_fake_gpu,
)

P, F, S = "passed", "failed", "skipped"
FORMS = {
    "fenced": ((), {}),
    "static": (("-static",), {}),
    "own-printer": ((), {"NO_PRINTER": "1"}),
}


def run(project, cases, *flags, steps="", link=(), env=None, options=ONCE):
    env = {"CASES": cases, "STEPS": steps, "PIDS": "pids"} | (env or {})
    return project.run(*options, "--", gtest(*link), *flags, env=env)


@pytest.mark.parametrize("form", FORMS)
def test_each_ending_of_a_test(project, form):
    expected = {
        "A.Pass=pass": P,
        "A.Skip=skip": S,
        "A.Fail=fail": F,
        "A.FailThenSkip=fail+skip": F,
        "A.Succeed=succeed": P,
        "A.DISABLED_Off=fail": S,
        "A.Forger=fail+forge": F,
        "A.Throw=throw": F,
        "B.Skip=skip": S,
        "B.Crash=crash": F,
        "B.Exit=exit": F,
        "B.Death=death": P,
        "B.Threadsafe=threadsafe": P,
        "DISABLED_C.Off=fail": S,
        "D.Last=pass": P,
    }
    link, env = FORMS[form]
    result = run(project, " ".join(expected), link=link, env=env).expect(1)
    assert result.statuses == {case.split("=")[0]: status for case, status in expected.items()}


@pytest.mark.parametrize("form", FORMS)
def test_skips_alone_do_not_cost_a_process_each(project, form):
    link, env = FORMS[form]
    cases = "A.a=pid+skip A.b=pid+fail A.c=pid+skip B.a=pid+skip B.b=pid"
    result = run(project, cases, link=link, env=env).expect(1)
    assert list(result.statuses.values()) == [S, F, S, S, P]
    assert process_count(project) == 1


@pytest.mark.parametrize("form", ["fenced", "static"])
@pytest.mark.parametrize(
    ("steps", "statuses", "status"),
    [
        ("A.SetUp=fail", [S, S, P], 1),
        ("A.SetUp=crash", [S, S, P], 1),
        ("A.TearDown=fail", [P, P, P], 1),
        ("A.TearDown=crash", [P, P, P], 1),
        ("env.SetUp=fatal", [S, S, S], 1),
        ("env.SetUp=fail", [P, P, P], 1),
        ("env.TearDown=fail", [P, P, P], 1),
        ("env.SetUp=skip", [S, S, S], 3),
        ("env.SetUp=throw", ["not-run"] * 3, 1),
        ("main.end=crash", [P, P, P], 1),
        ("env.TearDown=abandon-quietly", [P, P, P], 0),
        ("B.TearDown=exit", [P, P, P], 0),
        ("env.TearDown=status-at-exit:0", [P, P, P], 0),
        ("env.TearDown=abandon", [P, P, P], 1),
        ("env.TearDown=fail+abandon-quietly", [P, P, P], 1),
        ("A.TearDown=abandon-quietly", [P, P, P], 1),
        ("A.SetUp=succeed env.TearDown=succeed", [P, P, P], 0),
    ],
)
def test_steps_outside_the_tests(project, form, steps, statuses, status):
    result = run(project, "A.a=pass A.b=pass B.a=pass", steps=steps, link=FORMS[form][0])
    result.expect(status)
    assert list(case_statuses(result).values()) == statuses
    assert [entry["status"] for entry in entries(result)] == [F] * (status == 1)


@pytest.mark.parametrize("step", ["A.TearDown", "env.SetUp", "env.TearDown"])
def test_a_failed_test_does_not_hide_a_failed_step(project, step):
    result = run(project, "A.a=fail", steps=f"{step}=fail").expect(1)
    assert len(entries(result)) == 1


def test_a_failure_has_its_place_and_its_own_output(project):
    result = run(project, "A.a=say A.b=fail A.c=say+crash").expect(1)
    cause = result.tests["A.b"]["cause"]
    assert Path(cause["file"]).name == "gtest_scenarios.cc"
    assert "100% a=b&c" in log_of(result, "A.b")
    assert "said by the test" not in log_of(result, "A.b")
    assert "said by the test" in log_of(result, "A.c")


def test_a_hang_fails_only_its_test(project):
    result = run(project, "A.a=hang A.b=pass", options=(*ONCE, "--timeout", "1")).expect(1)
    assert result.statuses == {"A.a": F, "A.b": P}
    assert result.tests["A.a"]["cause"]["kind"] == "timeout"


def test_tests_that_fork_close_descriptors_or_start_a_suite(project):
    nested = f'test -z "$LD_PRELOAD$CULPRIT_STAMP" && ! CASES="A.Last=fail" {gtest()}'
    cases = "A.Nested=shell A.Close=close+reuse A.Fork=fork A.Fail=fail A.Last=pass"
    result = run(project, cases, env={"SHELL_ACTION": nested}).expect(1)
    assert list(result.statuses.values()) == [P, P, P, F, P]
    assert (project.path / "reused").read_text() == "mine"


@pytest.mark.parametrize("form", ["fenced", "own-printer"])
def test_a_forked_child_ends_with_its_test(project, form):
    cases = "A.a=child-ends-with:0 A.b=child-ends-with:1+only-parent-passes A.c=pid"
    run(project, cases, env=FORMS[form][1]).expect(0)
    assert process_count(project) == 1


def test_leaving_after_the_last_test_hides_no_failure_and_adds_none(project):
    result = run(project, "A.a=fail A.b=skip", steps="env.TearDown=abandon-quietly").expect(1)
    assert result.statuses == {"A.a": F, "A.b": S}


def test_odd_and_duplicate_names_survive_a_restart(project):
    names = ["S/ns::f-16.T", "A.star*", "A.a b[1]", "A.é&<x>", "A.twin", "A.twin", "A.\udcff"]
    actions = ["pass", "fail", "pass", "fail", "pass", "fail", "pass"]
    cases = "\n".join(["First.Crash=crash", *map("=".join, zip(names, actions))])
    tests = run(project, cases).expect(1).report["tests"][1:]
    assert [test["name"] for test in tests] == [*names[:-1], "A.\\xff"]
    assert [test["status"] for test in tests] == [f"{action}ed" for action in actions]


def test_a_twin_that_crashes_takes_no_other_test_along(project):
    tests = run(project, "A.t=crash A.t=pass A.t=skip A.u=pass").expect(1).report["tests"]
    assert [test["status"] for test in tests] == [F, P, S, P]


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["--gtest_filter=A.*-*.b"], {"GTEST_FILTER": "B.*"}),
        ([], {"GTEST_FILTER": "B.*"}),
        ([], {"TESTBRIDGE_TEST_ONLY": "A.c"}),
        ([], {"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "1"}),
        (["--gtest_also_run_disabled_tests"], {}),
        (["--gtest_shuffle", "--gtest_random_seed=7"], {}),
        (["--gtest_flagfile=flags"], {}),
        ([], {"STEPS": "B.SetUp=skip"}),
        (["--gtest_brief=1", "--gtest_color=yes"], {}),
    ],
)
def test_the_selection_and_the_result_file_are_the_native_ones(project, flags, env):
    project.write("flags", "--gtest_filter=*.a\n")
    env = env | {"CASES": "A.a=pass A.DISABLED_x=fail A.b=fail A.c=skip B.a=pass B.b=pass"}
    native = project.call(gtest(), *flags, "--gtest_output=xml:native.xml", env=env)
    expected = junit_statuses(project.path / "native.xml", qualified=True)
    result = project.run(*ONCE, "--", gtest(), *flags, "--gtest_output=xml:ours.xml", env=env)
    assert result.statuses == expected
    assert junit_statuses(project.path / "ours.xml", qualified=True) == expected
    assert (result.status == 1) == (native.returncode == 1)


@pytest.mark.parametrize(
    ("flags", "env", "named"),
    [
        (["--gtest_repeat=3"], {}, "--gtest_repeat=3"),
        ([], {"GTEST_REPEAT": "0"}, "GTEST_REPEAT=0"),
        (["--gtest_list_tests"], {}, "--gtest_list_tests"),
        (["--gtest_no_such_flag"], {}, "--gtest_no_such_flag"),
        (["--gtest_stream_result_to=127.0.0.1:9"], {}, "--gtest_stream_result_to"),
        (["--gtest_flagfile=missing"], {}, "--gtest_flagfile"),
        ([], {"GTEST_SHARD_INDEX": "0"}, "GTEST_TOTAL_SHARDS"),
        (["--gtest_filter=Nothing"], {}, "no tests"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(project, flags, env, named):
    assert named in run(project, "A.a=pass", *flags, env=env).expect(2).stderr


def test_fail_fast_stops_and_break_on_failure_does_not_crash(project):
    env = {"GTEST_FAIL_FAST": "1", "GTEST_BREAK_ON_FAILURE": "1"}
    result = run(project, "A.a=pass A.b=fail A.c=hang A.d=pass", env=env).expect(1)
    assert list(result.statuses.values()) == [P, F, "not-run", "not-run"]
    assert result.tests["A.b"]["attempts"][0]["ending"] == F


def test_result_files_cover_all_workers_and_crashes_and_outlast_reruns(project):
    cases = "A.a=property A.b=fail B.a=crash B.b=skip C.a=pass"
    expected = {"A.a": P, "A.b": F, "B.a": F, "B.b": S, "C.a": P}
    run(project, cases, env={"GTEST_OUTPUT": "xml:results/"}, options=("-j", "2")).expect(1)
    (file,) = (project.path / "results").iterdir()
    assert file.name == "scenarios.xml"
    assert junit_statuses(file, qualified=True) == expected
    assert "100% a=b&c" in ET.parse(file).find(".//failure").text

    run(project, "A.a=property A.b=fail", "--gtest_output=json").expect(1)
    report = json.loads((project.path / "test_detail.json").read_text())
    assert (report["tests"], report["failures"]) == (2, 1)
    assert report["testsuites"][0]["testsuite"][0]["speed"] == "42"


def test_a_crash_before_the_list_is_one_failure(project):
    result = run(project, "A.a=pass", steps="main.start=crash").expect(1)
    assert [entry["scope"] for entry in result.report["tests"]] == ["collection"]


def test_a_filter_too_long_for_an_argument(project):
    env = {"EMPTY": "6000"}
    result = run(project, "A.Crash=crash A.Out=fail", "--gtest_filter=-A.Out", env=env).expect(1)
    assert list(result.statuses.values()) == [F] + [P] * 6000


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_batches_chosen_by_pattern_run_each_case_once(project, jobs):
    names = [f"A.Case{i}" for i in range(400)]
    cases = " ".join(f"{name}=pid" + "+crash" * (name == "A.Case37") for name in names)
    result = run(project, cases, options=[*ONCE, "-j", jobs]).expect(1)
    assert result.statuses == dict.fromkeys(names, P) | {"A.Case37": F}
    assert len((project.path / "pids").read_text().split()) == len(names)


def test_the_fence_blames_only_the_guilty(project):
    use_fake_gpu(project)
    cases = (
        "A.Before=needs-gpu A.Silent=fault A.After=needs-gpu A.Child=faulty-child "
        "B.Thread=thread-fault B.After=needs-gpu B.Loud=fault+needs-gpu B.Last=needs-gpu"
    )
    result = run(project, cases).expect(1)
    kinds = {name: t["cause"]["kind"] for name, t in result.tests.items() if t["status"] != P}
    assert kinds == dict.fromkeys(["A.Silent", "B.Thread", "B.Loud"], "illegal-access")


@pytest.mark.parametrize("step", ["A.SetUp", "A.TearDown", "env.TearDown"])
def test_a_fault_outside_the_tests_is_no_tests_fault(project, step):
    use_fake_gpu(project)
    result = run(project, "A.a=needs-gpu B.a=needs-gpu", steps=f"{step}=fault").expect(1)
    assert F not in case_statuses(result).values()
    assert result.statuses["B.a"] == P
    assert [entry["cause"]["kind"] for entry in entries(result)] == ["illegal-access"]


def test_a_cascade_of_faults_in_a_large_suite_stops_at_each_guilty_test(project):
    use_fake_gpu(project)
    actions = ["needs-gpu"] * 304
    actions[1], actions[303] = "fault", "fault+needs-gpu"
    cases = " ".join(f"S{i // 100}.T{i}={action}" for i, action in enumerate(actions))
    assert project.call(gtest(), env={"CASES": cases}).stdout.count("[       OK ]") == 2
    result = run(project, cases, options=("-j", "auto")).expect(1)
    assert [name for name, status in result.statuses.items() if status != P] == ["S0.T1", "S3.T303"]


DROPS = """
#include <cstdlib>
#include <unistd.h>
int main(int, char **argv) { return unsetenv("LD_PRELOAD"), execv(argv[1], argv + 1); }
"""


def test_a_wrapper_may_drop_the_preloaded_library(project):
    use_fake_gpu(project)
    drops = cxx.program("drops", cxx.source("drops.cc", DROPS), link=["-static"])
    project.write("unfenced", f'#!/bin/sh\nexec {drops} {gtest()} "$@"\n', True)
    env = {"CASES": "A.a=needs-gpu A.b=fail A.c=skip A.d=needs-gpu"}
    result = project.run(*ONCE, "--framework", "gtest", "--", "./unfenced", env=env).expect(1)
    assert list(result.statuses.values()) == [P, F, S, P]


@pytest.mark.parametrize(
    "line",
    ['exec {} "$@"', "{} --gtest_filter=-*.Out; exit $?", 'ASAN_OPTIONS= {} "$@" | cat'],
)
def test_behind_a_wrapper(project, line):
    use_fake_gpu(project)
    project.write("wrapper", f"#!/bin/sh\necho starting\n{line.format(gtest())}\n", True)
    env = {"CASES": "A.a=fault A.b=skip A.c=crash A.d=needs-gpu"}
    result = project.run(*ONCE, "--framework", "gtest", "--", "./wrapper", env=env).expect(1)
    assert result.statuses == {"A.a": F, "A.b": S, "A.c": F, "A.d": P}


def test_a_wrapper_that_fails_after_the_tests_is_not_green(project):
    project.write("wrapper", f'#!/bin/sh\n{gtest()} "$@"\nexit 5\n', True)
    env = {"CASES": "A.a=pass"}
    result = project.run(*ONCE, "--framework", "gtest", "--", "./wrapper", env=env).expect(1)
    assert len(entries(result)) == 1


def test_built_with_address_sanitizer_and_with_the_users_preload(project):
    use_fake_gpu(project)
    env = {
        "CASES": "A.a=fault A.b=overflow A.c=skip A.d=shell",
        "SHELL_ACTION": 'test "$LD_PRELOAD" = libm.so.6',
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
        "LD_PRELOAD": "libm.so.6",
    }
    result = project.run(*ONCE, "--", gtest("-fsanitize=address"), env=env).expect(1)
    assert result.statuses == {"A.a": F, "A.b": F, "A.c": S, "A.d": P}
    result = run(project, "A.a=pass", link=("-fsanitize=address",)).expect(0)
    assert not result.tests["A.a"]["attempts"][0].get("unfenced")


def test_any_rank_fails_a_test(project):
    use_fake_gpu(project)
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    env = {"CASES": "A.a=needs-gpu A.b=skip A.c=rank-one-fails A.d=fault A.e=needs-gpu"}
    result = project.run(*ONCE, "--", *launcher, gtest(), env=env).expect(1)
    assert result.statuses == {"A.a": P, "A.b": S, "A.c": F, "A.d": F, "A.e": P}


def test_googletests_own_samples_give_their_native_results(project):
    samples = Path("/usr/src/googletest/googletest/samples")
    names = ["1", "2", "4", *(f"{number}_unittest" for number in range(1, 9))]
    unit = "".join(f'#include "{samples}/sample{name}.cc"\n' for name in names[:8])
    # These three each define a fixture of one name, so each gets its own.
    for name in names[8:]:
        unit += f"#define PrimeTableTest PrimeTableTest{name[0]}\n"
        unit += f"#define CreatePrimeTable CreatePrimeTable{name[0]}\n"
        unit += f'#include "{samples}/sample{name}.cc"\n'
        unit += "#undef PrimeTableTest\n#undef CreatePrimeTable\n"
    program = cxx.program("samples", cxx.source("samples.cc", unit), link=cxx.GTEST_MAIN)
    project.call(program, "--gtest_output=xml:native.xml")
    expected = junit_statuses(project.path / "native.xml", qualified=True)
    assert len(expected) > 40
    assert project.run("-j", "2", "--", program).expect(0).statuses == expected


def test_auto_does_not_pay_a_slow_start_again_for_ever_smaller_batches(project):
    slow_start = cxx.source(
        "slow_start.cc",
        """
        #include <gtest/gtest.h>
        #include <unistd.h>
        struct Short : testing::TestWithParam<int> {};
        TEST_P(Short, Sleeps) { usleep(10000); }
        INSTANTIATE_TEST_SUITE_P(All, Short, testing::Range(0, 120));
        int slept = sleep(1);
        """,
    )
    program = cxx.program("slow_start", slow_start, link=["-lgtest", "-lgtest_main", "-pthread"])
    two_cores = functools.partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:2])
    result = project.run("-j", "auto", "--", program, preexec_fn=two_cores).expect(0)
    processes = {test["attempts"][0]["process"] for test in result.tests.values()}
    assert len(result.tests) == 120
    assert len(processes) <= 3, "a sample, and then one batch for each core"
