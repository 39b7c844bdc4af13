"""A framework's own shards go by position, so a new test moves an old failure between them."""

import pytest
from native_suites import ONCE, catch2_v3, doctest, gtest
from test_ctest import define, entry

TRUNK = "A.a=pass A.b=pass A.c=pass A.known=fail"
CHANGE = "A.new=pass " + TRUNK
VARIABLES = {"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "0"}


def verdicts_after_a_new_test(project, write, *words, env=None, status=0):
    write(TRUNK)
    project.commit("trunk")
    write(CHANGE)
    project.commit(branch="change")
    return project.run(*ONCE, "--build", "true", *words, env=env).expect(status).verdicts


@pytest.mark.parametrize(
    ("framework", "program", "flags", "env"),
    [
        ("gtest", gtest, [], VARIABLES),
        ("gtest", gtest, ["--gtest_total_shards=2", "--gtest_shard_index=0"], {}),
        ("catch2", catch2_v3, ["--shard-count", "5", "--shard-index", "4"], {}),
        ("doctest", doctest, ["--order-by=none", "--first=5", "--last=5"], {}),
    ],
)
def test_trunk_is_run_without_the_shard(project, framework, program, flags, env):
    path = program()

    def write(cases):
        project.write("suite", f'#!/bin/sh\nCASES="{cases}" exec {path} "$@"\n', True)

    words = ["--framework", framework, "--", "./suite", *flags]
    # These two shards hold only the failure, so nothing passes.
    status = 0 if framework == "gtest" else 3
    verdicts = verdicts_after_a_new_test(project, write, *words, env=env, status=status)
    assert verdicts == {"A.known": "broken-on-trunk"}


@pytest.mark.parametrize("flags", [["-I", "1,,2"], ["-I", "5,5", "-U", "ON", "-R", "A.a"]])
def test_trunk_is_listed_without_ctests_numbers(project, flags):
    scripts = {"pass": "true", "fail": "echo 'error: the sum is wrong'; false"}

    def write(cases):
        pairs = (case.split("=") for case in cases.split())
        define(project, *(entry(name, scripts[action]) for name, action in pairs))

    verdicts = verdicts_after_a_new_test(project, write, "--", "ctest", *flags)
    assert verdicts == {"A.known": "broken-on-trunk"}


def test_a_case_inside_a_sharded_entry_is_rerun(project):
    env = VARIABLES | {"GTEST_SHARD_INDEX": "1", "CASES": TRUNK}
    define(project, entry("unit", f"true && {gtest()}"))
    attempts = project.run("--", "ctest", env=env).expect(1).tests["unit/A.known"]["attempts"]
    assert [attempt["ending"] for attempt in attempts[:2]] == ["failed", "failed"]


def test_googletests_shard_flags_beat_its_variables_and_apply_once(project):
    flags = ["--gtest_total_shards=2", "--gtest_shard_index=1"]
    env = {"GTEST_TOTAL_SHARDS": "3", "GTEST_SHARD_INDEX": "0", "EMPTY": "8"}
    result = project.run("-j2", "--", gtest(), *flags, env=env).expect(0)
    assert result.statuses == {f"Suite0.Empty{i}": "passed" for i in (1, 3, 5, 7)}
