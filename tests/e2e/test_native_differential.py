"""Seeded suites, run natively and by culprit: it never exits with 0 where they fail.

Most of a suite is harmless, so that no fault hides behind another. Half of them also hold a known
failure that is quarantined; the native run leaves that one out. SEEDS=500 looks further.
"""

import os
import random

import pytest
from native_suites import ONCE, catch2_v2, catch2_v3, doctest, gtest, process_count
from test_ctest import customise, define, discovered, entry

SEEDS = range(int(os.environ.get("SEEDS", "12")))
KNOWN = "A.known"
HARMLESS = ["pass", "pass", "say", "forge"]
DEATHS = ["crash", "exit", "throw", "abandon", "abandon-quietly", "crash-at-exit"]
DEATHS += [f"status-at-exit:{status}" for status in (1, 4, 42)]
FAILURES = ["fail", "fatal", "forge+fail", "close+fail"]


class Suite:
    def __init__(self, seed, skips):
        self.random = random.Random(seed)
        names = [f"{group}.t{i}" for group in "ABC" for i in range(self.random.randint(1, 3))]
        self.cases = {name: self.random.choice(HARMLESS + skips) for name in names}
        self.cases[names[0]] = "pass"
        self.steps = {}
        self.harmless = seed % 6 == 0
        self.known = self.random.random() < 0.5
        self.jobs = self.random.choice(["1", "1", "2"])

    def plant(self, in_tests, in_steps, places):
        pick = self.random.choice
        for _ in range(0 if self.harmless else pick([1, 1, 2])):
            where = pick(["test", "test", "step", "step", "step", "order"])
            if where == "test":
                self.cases[pick(list(self.cases))] = pick(in_tests + DEATHS)
            elif where == "step":
                self.steps[pick(places)] = pick(in_steps + DEATHS)
            else:
                first, second = sorted(self.random.sample(list(self.cases), 2))
                self.cases |= {first: "pollute", second: "victim"}
                self.jobs = None

    def env(self, with_known):
        cases = ({KNOWN: "fail"} if with_known else {}) | self.cases
        return {
            "CASES": " ".join(f"{name}={actions}" for name, actions in cases.items()),
            "STEPS": " ".join(f"{place}={actions}" for place, actions in self.steps.items()),
        }

    def compare(self, project, command, prepare=lambda env: None):
        project.configure(quarantine=[{"test": f"*{KNOWN}", "reason": "known"}])
        prepare(self.env(False))
        native = project.call(*command, env=self.env(False))
        env = self.env(self.known)
        prepare(env)
        jobs = ["-j", self.jobs] if self.jobs else []
        ours = project.run(*ONCE, *jobs, "--", *command, env=env)
        story = f"{env}\n{jobs}\n{native.stdout}\n{ours.output}"
        if self.harmless:
            assert (native.returncode, ours.status) == (0, 0), story
        assert native.returncode == 0 or ours.status != 0, story


def gtest_suite(seed):
    suite = Suite(seed, ["skip", "succeed", "death"])
    places = [f"{owner}.{step}" for owner in ("env", *"ABC") for step in ("SetUp", "TearDown")]
    failures = [*FAILURES, "fail+skip"]
    suite.plant(failures, [*failures, "skip"], [*places, "main.start", "main.end"])
    # A silent status of 1 from main cannot be told from the one that a failed test gives.
    suite.known &= suite.steps.get("main.end") != "abandon"
    return suite


@pytest.mark.parametrize("seed", SEEDS)
def test_gtest(project, seed):
    suite = gtest_suite(seed)
    printer = suite.random.choice([[], [], ["--gtest_brief=1"]])
    project.env |= suite.random.choice([{}, {}, {"NO_PRINTER": "1"}])
    suite.compare(project, [gtest(), *printer])


@pytest.mark.parametrize("seed", SEEDS)
def test_ctest(project, seed):
    suite = gtest_suite(seed + 6000)
    pick = suite.random.choice
    form = pick(["discovered", "discovered", "whole", "behind a shell"])
    rules = [{}] * 6 + [{"WILL_FAIL": 1}, {"FAIL_REGULAR_EXPRESSION": "said by"}]
    rule = {} if suite.harmless else pick(rules)
    around = [pick(["true"] if suite.harmless else ["true"] * 9 + ["false"]) for _ in range(4)]
    if pick([True, False]):
        customise(project, PRE_TEST=[around[0]], POST_TEST=[around[1]])

    def prepare(env):
        keys = {"FIXTURES_REQUIRED": "f"} | rule
        entries = {
            "discovered": discovered(env["CASES"], **keys),
            "whole": [entry("unit", [gtest()], **keys)],
            "behind a shell": [entry("unit", f"true && {gtest()}", **keys)],
        }
        up = entry("up", around[2], FIXTURES_SETUP="f")
        define(project, up, *entries[form], entry("down", around[3], FIXTURES_CLEANUP="f"))

    # An entry's own rule judges all its cases together, the known one too.
    suite.known &= form == "discovered" or not rule
    suite.compare(project, ["ctest", *pick([[], ["-j2"]])], prepare)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("program", [catch2_v2, catch2_v3, doctest])
def test_catch2_and_doctest(project, program, seed):
    skips = {catch2_v2: [], catch2_v3: ["skip"], doctest: ["skip", "warn", "may-fail+fail"]}
    suite = Suite(seed + 600 * len(skips[program]) + 12000, skips[program])
    places = [f"{name}.{when}" for name in suite.cases for when in ("before", "after")]
    suite.plant([*FAILURES, "sections"], [], [*places, *["run.start", "run.end"] * 3])
    order = [] if program is doctest else ["--order", "decl"]
    suite.compare(project, [program(), *order])


@pytest.mark.parametrize("form", ["gtest", "catch2", "doctest", "behind a shell"])
def test_a_failure_at_exit_does_not_hide_behind_an_excused_one(project, form):
    command = {"catch2": catch2_v2, "doctest": doctest}.get(form, gtest)()
    if form == "behind a shell":
        define(project, entry("unit", f"true && {command}"))
        command = "ctest"
    project.configure(quarantine=[{"test": f"*{KNOWN}", "reason": "known"}])
    for action, status in (("pass", 0), ("status-at-exit:1", 1)):
        env = {"CASES": f"{KNOWN}=fail A.a={action}"}
        project.run(*ONCE, "--", command, env=env).expect(status)


def test_a_large_doctest_suite_is_one_process_unless_it_is_scattered(project):
    cases = [f"{i}.{'x' * 900}=pid" for i in range(130)]
    env = {"CASES": " ".join(cases), "PIDS": "pids"}
    project.run("--", doctest(), env=env).expect(0)
    assert process_count(project) == 1
    assert len(project.run("--exclude", "7.*", "--", doctest(), env=env).expect(0).tests) == 129
    assert process_count(project) == 3
