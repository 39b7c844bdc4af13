"""Verdicts and clues from real repositories, with trunk run live or read from history."""

import os
import shlex
import shutil

import cxx
import pytest
from gpu_double import PYTHON_PRELUDE, FakeGpus
from harness import PYTEST


def planned_suite(*link):
    source = cxx.SUITES / "planned_suite.cc"
    return cxx.program("suite", source, flags=["-std=c++17"], link=[*link, *cxx.GTEST])


class Repository:
    """Each commit plans the tests of suites/planned_suite.cc: name="behaviour argument"."""

    def __init__(self, project, binary, state):
        self.project = project
        self.state = state
        self.history = ["--history", state / "history.db"]
        self.build = ["--build", f"cp {shlex.quote(str(binary))} suite"]
        (state / "cache").mkdir(parents=True)
        project.env |= {"PLAN_STATE": str(state), "TRITON_CACHE_DIR": str(state / "cache")}
        project.write(".gitignore", "suite\n")
        shutil.copy(binary, project.path / "suite")

    def trunk(self, branch=None, **plan):
        self.project.write("plan", "".join(f"{name} {does}\n" for name, does in plan.items()))
        return self.project.commit(branch=branch)

    def change(self, **plan):
        return self.trunk(branch="change", **plan)

    def run(self, *options):
        for counter in self.state.glob("*.[0-9]*"):
            counter.unlink()
        return self.project.run("--base", "main", *options, "--", "./suite")

    def record(self, *options):
        return self.run("--record", *self.history, *options)

    def runs_of(self, name):
        return sum(os.path.getsize(counter) for counter in self.state.glob(f"{name}.*"))


@pytest.fixture
def repo(project, tmp_path):
    return Repository(project, planned_suite(), tmp_path / "state")


def entry(result, name):
    return result.tests[f"Plan.{name}"]


def verdicts(result):
    return {name.removeprefix("Plan."): verdict for name, verdict in result.verdicts.items()}


def clues(result, name):
    return "\n".join(entry(result, name)["clues"])


def test_live_runs_give_each_verdict(repo):
    repo.project.configure(quarantine=[{"test": "Plan.Known", "reason": "a driver bug"}])
    same = {"Fine": "pass", "Broken": "fail old", "Flaky": "fail-every 4", "Known": "fail known"}
    repo.trunk(**same, Regressed="pass", Shaky="pass", Worse="fail-every 10")
    repo.change(
        **same,
        Regressed="fail regressed",
        Shaky="fail-every 3",
        Worse="fail unlucky",
        Added="fail added",
        AddedShaky="fail-every 1000",
    )
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == {
        "Broken": "broken-on-trunk",
        "Flaky": "flaky",
        "Known": "unstable",
        "Regressed": "new",
        "Shaky": "new-flaky",
        "Worse": "new",
        "Added": "new",
        "AddedShaky": "new-flaky",
    }
    assert "of 30 runs here, 0 of 50 on trunk" in entry(result, "Shaky")["evidence"]
    assert "does not exist on trunk" in entry(result, "Added")["evidence"]
    assert repo.runs_of("Fine") < 10


def test_excused_failures_are_green_unless_the_run_is_advisory(repo):
    plan = {"Broken": "fail old", "Flaky": "fail-every 4"}
    repo.trunk(**plan)
    repo.change(**plan, Fine="pass")
    assert entry(repo.run(*repo.build).expect(0), "Flaky")["status"] == "failed"
    repo.run(*repo.build, "--advisory").expect(1)


def test_history_alone_gives_verdicts(repo):
    same = {"Broken": "fail old", "Flaky": "fail-every 4"}
    repo.trunk(**same, Regressed="pass", Shaky="pass", Other="fail one way")
    repo.record()
    repo.change(**same, Regressed="fail new", Shaky="fail-every 3", Other="fail another way")
    result = repo.run(*repo.history).expect(1)
    assert verdicts(result) == {
        "Broken": "broken-on-trunk",
        "Flaky": "flaky",
        "Regressed": "new",
        "Shaky": "uncompared",
        "Other": "new",
    }


def test_trunk_is_not_built_when_history_decides(repo):
    repo.trunk(Broken="fail old", Regressed="pass")
    repo.record()
    repo.change(Broken="fail old", Regressed="fail new")
    built = repo.state / "built"
    result = repo.run(*repo.history, "--build", f"touch {shlex.quote(str(built))}").expect(1)
    assert verdicts(result) == {"Broken": "broken-on-trunk", "Regressed": "new"}
    assert not built.exists()
    assert "--filter=Plan.Regressed --build" in entry(result, "Regressed")["blame_command"]


def test_a_trunk_run_is_judged_against_its_parent(repo):
    repo.trunk(Broken="fail old", Regressed="pass")
    repo.record()
    repo.trunk(Broken="fail old", Regressed="fail new")
    result = repo.record().expect(1)
    assert verdicts(result) == {"Broken": "broken-on-trunk", "Regressed": "new"}
    assert "on the last tested commit" in entry(result, "Regressed")["evidence"]


def test_ancestors_supply_only_flake_rates(repo):
    plan = {"Broken": "fail old", "Flaky": "fail-every 4"}
    repo.trunk(**plan)
    repo.record()
    repo.trunk(**plan, Unrecorded="pass")
    repo.change(**plan, Unrecorded="pass")
    result = repo.run(*repo.history).expect(1)
    assert verdicts(result) == {"Broken": "uncompared", "Flaky": "flaky"}
    repo.project.configure(nearest_ancestor=True)
    result = repo.run(*repo.history).expect(0)
    assert "1 commit before the merge base" in entry(result, "Broken")["evidence"]


@pytest.mark.parametrize("options", [[], ["--build", "false"]])
def test_missing_evidence_excuses_nothing(repo, options):
    plan = {"Broken": "fail old", "Flaky": "fail-every 1000"}
    repo.trunk(**plan)
    repo.change(**plan)
    result = repo.run(*options).expect(1)
    assert verdicts(result) == {"Broken": "uncompared", "Flaky": "uncompared"}
    assert repo.runs_of("Flaky") < 12


def test_a_spent_budget_excuses_nothing(repo):
    repo.trunk(Flaky="fail-every 1000")
    repo.change(Flaky="fail-every 1000")
    result = repo.run(*repo.build, "--budget", "0.001").expect(1)
    assert verdicts(result) == {"Flaky": "uncompared"}
    assert "the time budget left out" in clues(result, "Flaky")
    purposes = [attempt["purpose"] for attempt in entry(result, "Flaky")["attempts"]]
    assert {"confirm", "diagnose"} <= set(purposes)


def test_only_the_same_cause_is_excused(repo):
    small = "near 1.001"
    repo.trunk(Drift=small, Tenfold=small, Nan=small, Extra="two-checks one", Bare="exit")
    repo.change(
        Drift="near 1.002", Tenfold="near 1.5", Nan="near nan", Extra="two-checks two", Bare="exit"
    )
    result = repo.run(*repo.build).expect(1)
    assert "the error is larger" in entry(result, "Tenfold")["evidence"]
    assert "NaN" in entry(result, "Nan")["evidence"]
    assert "more checks fail" in entry(result, "Extra")["evidence"]
    assert verdicts(result) == {
        "Drift": "broken-on-trunk",
        "Tenfold": "new",
        "Nan": "new",
        "Extra": "new",
        "Bare": "uncompared",
    }


def test_a_rare_crash_is_not_excused_as_a_rare_failed_check_is(repo):
    repo.trunk(Crash="pass", Check="pass")
    repo.change(Crash="crash-every 1000", Check="fail-every 1000")
    assert verdicts(repo.run(*repo.build).expect(1)) == {"Crash": "new-flaky", "Check": "flaky"}


def test_every_rerun_has_the_same_seed(repo):
    repo.trunk(Seeded="seeded", Good="pass")
    repo.change(Seeded="seeded", Good="pass")
    repo.run(*repo.build).expect(0)
    seeds = (repo.state / "seeds").read_text().splitlines()
    assert len(seeds) > 10
    assert seeds[0]
    assert set(seeds) == {seeds[0]}


def polluted_plan(polluter):
    plan = {f"Filler{number}": "pass" for number in range(12)}
    return plan | {"Filler4": polluter, "Victim": "victim"}


@pytest.mark.parametrize(("on_trunk", "verdict"), [("pass", "new"), ("pollute", "broken-on-trunk")])
@pytest.mark.parametrize("live", [True, False])
def test_a_polluted_test_is_not_flaky(repo, on_trunk, verdict, live):
    repo.trunk(**polluted_plan(on_trunk))
    if not live:
        repo.record()
    repo.change(**polluted_plan("pollute"))
    result = repo.run(*(repo.build if live else repo.history))
    assert verdicts(result) == {"Victim": verdict}
    assert entry(result, "Victim")["polluted_by"] == ["Plan.Filler4"]


USE = "import os\ndef test_use(): assert os.ready\ndef test_ok(): pass"
LOAD = "import os\ndef test_load(): os.ready = True\n"
DIE = "import os\ndef test_die(): os._exit(1)\n"
DIE_ONCE = """
import os, pathlib
def test_load():
    met = pathlib.Path.home() / "met"
    if not met.exists():
        met.touch()
        os._exit(1)
    os.ready = True
"""


@pytest.mark.parametrize(
    ("on_trunk", "here", "verdict"),
    [
        (LOAD, {"test_a.py": "def test_other(): pass", "test_z.py": LOAD}, "new"),
        (LOAD, {"test_a.py": ""}, "uncompared"),
        (DIE, {"test_a.py": ""}, "broken-on-trunk"),
        (DIE, {"test_a.py": "def test_die(): pass"}, "broken-on-trunk"),
        (DIE + LOAD, {"test_a.py": ""}, "uncompared"),
        (DIE_ONCE, {"test_a.py": "def test_load(): pass"}, "new"),
    ],
    ids=["moved", "removed", "crash removed", "crash fixed", "behind a crash", "rare crash"],
)
def test_trunk_runs_its_earlier_tests_unless_it_always_dies_there(project, on_trunk, here, verdict):
    project.write("test_a.py", on_trunk)
    project.write("test_m.py", USE)
    project.commit()
    for name, text in here.items():
        project.write(name, text)
    project.commit(branch="change")
    result = project.run("--", *PYTEST).expect(int(verdict != "broken-on-trunk"))
    assert result.verdicts == {"test_m.py::test_use": verdict}


def test_a_polluter_that_trunk_lacks_is_new(repo):
    repo.trunk(Filler="pass", Victim="victim")
    repo.change(Added="pollute", Filler="pass", Victim="victim")
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == {"Victim": "new"}
    assert entry(result, "Victim")["polluted_by"] == ["Plan.Added"]


def test_a_failure_that_needs_a_cold_cache_is_steady(repo):
    repo.trunk(Cold="pass")
    repo.change(Cold="cold")
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == {"Cold": "new"}
    assert "with cold caches" in entry(result, "Cold")["evidence"]


def test_quarantine_applies_as_it_stands_on_trunk(repo):
    entries = [
        {"test": "Plan.Known", "reason": "a driver bug"},
        {"test": "Plan.Expired", "reason": "a driver bug", "expires": "2020-01-31"},
    ]
    repo.project.configure(quarantine=entries)
    repo.trunk(Known="pass", Expired="pass", Added="pass")
    repo.project.configure(quarantine=[*entries, {"test": "Plan.Added", "reason": "in my way"}])
    repo.change(Known="fail known", Expired="fail expired", Added="fail added")
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == {"Known": "unstable", "Expired": "new", "Added": "new"}
    assert "expired on 2020-01-31" in clues(result, "Expired")
    assert "this change adds its quarantine entry" in clues(result, "Added")
    assert "this change edits the test's file" in clues(result, "Added")


def test_switches_give_clues_and_never_a_pass(repo):
    (repo.state / "cache" / "stale").touch()
    repo.trunk(Stale="stale", Unsynced="unsynced", Pooled="pooled")
    result = repo.run().expect(1)
    assert "passes with caches off: suspect a stale cache entry" in clues(result, "Stale")
    assert "passes with blocking launches: suspect a missing" in clues(result, "Unsynced")
    assert "suspect a stale cache entry" in result.summary
    assert "the block size is odd" in entry(result, "Pooled")["cause"]["message"]
    assert [file.name for file in (repo.state / "cache").iterdir()] == ["stale"]


def test_a_large_group_is_sampled_to_block_but_not_to_excuse(repo):
    names = [f"Case{number}" for number in range(60)]
    repo.trunk(**dict.fromkeys(names, "pass"))
    repo.trunk(**dict.fromkeys(names, "fail alike") | {"Case17": "pass"})
    repo.change(**dict.fromkeys(names, "fail alike"))
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == dict.fromkeys(names, "broken-on-trunk") | {"Case17": "new"}

    result = repo.project.run("--base", "main~1", *repo.build, "--", "./suite").expect(1)
    assert verdicts(result) == dict.fromkeys(names, "new")
    assert sum(len(test["attempts"]) > 1 for test in result.tests.values()) == 5


def test_an_opaque_command_is_rerun_once_of_each_kind(project, tmp_path):
    project.env["RUNS"] = str(tmp_path / "runs")
    project.write("check", '#!/bin/sh\necho run >>"$RUNS"\nexit 1\n', executable=True)
    project.commit()
    project.commit(branch="change")
    result = project.run("--base", "main", "--build", "true", "--", "./check").expect(1)
    assert list(result.verdicts.values()) == ["uncompared"]
    assert (tmp_path / "runs").read_text().split() == ["run"] * 4


def test_without_a_fence_the_fault_goes_to_the_test_that_left_it(project, tmp_path):
    repo = Repository(project, planned_suite("-static"), tmp_path / "state")
    repo.trunk(**polluted_plan("pass") | {"Victim": "uses-gpu"})
    repo.change(**polluted_plan("pollute") | {"Victim": "uses-gpu"})
    result = repo.run(*repo.build).expect(1)
    assert verdicts(result) == {"Filler4": "new"}
    assert entry(result, "Filler4")["cause"]["kind"] == "illegal-access"
    assert "Plan.Victim" in clues(result, "Filler4")


def test_a_gpu_suite_that_finds_no_gpu_is_not_green(repo, tmp_path):
    repo.trunk(Kernel="pass")
    without_gpu = dict(repo.project.env)
    repo.project.env |= FakeGpus(tmp_path / "gpus").env
    repo.record().expect(0)
    repo.project.env = without_gpu
    repo.change(Kernel="skip")
    assert "normally uses a GPU" in repo.run(*repo.history).expect(3).output


def test_a_fault_that_never_recurs_blocks_and_suggests_core_dumps(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus").env | {"MARK": str(tmp_path / "mark")}
    project.write(
        "test_rare.py",
        PYTHON_PRELUDE
        + "import os\n"
        + "def test_rare():\n"
        + "    if not os.path.exists(os.environ['MARK']):\n"
        + "        os.mkdir(os.environ['MARK'])\n"
        + "        cuda.fake_launch(700)\n",
    )
    test = project.run("--", *PYTEST).expect(1).tests["test_rare.py::test_rare"]
    assert test["cause"]["kind"] == "illegal-access"
    assert any("--core-dumps" in clue for clue in test["clues"])


def test_each_side_has_a_cold_start_among_its_forks(project):
    project.write("test_sum.py", "def test_sum():\n    assert 1 + 1 == 2\n")
    project.commit()
    project.write("test_sum.py", "def test_sum():\n    assert 1 + 2 == 2\n")
    project.commit(branch="change")
    result = project.run("--base", "main", "--build", "true", "--", *PYTEST).expect(1)
    test = result.tests["test_sum.py::test_sum"]
    assert test["verdict"] == "new"
    assert "the cause lies on a line that this change touches" in test["clues"]
    for side in ("change", "trunk"):
        sample = [a for a in test["attempts"] if (a["side"], a["purpose"]) == (side, "confirm")]
        assert sorted(a.get("forked", False) for a in sample) == [False] + [True] * 4


FLAKY_SUITE = """
    import os, pathlib, unittest
    class T(unittest.TestCase):
        def test_fine(self): pass
        def test_flake(self):
            with open(os.environ["COUNT"], "a") as count:
                count.write(".")
                turn = count.tell()
            flakes = eval(pathlib.Path(__file__).with_name("flakes").read_text())
            self.assertFalse(flakes and turn % 2)
"""


def run_flake(project, *flags, passes_first=False):
    env = {"COUNT": str(project.write("../count", "." * passes_first))}
    return project.run(*flags, "--no-trunk", "--", "python", "-B", "-m", "unittest", env=env)


def record_flake(project):
    project.write("test_it.py", FLAKY_SUITE)
    project.write("flakes", "True")
    for _ in range(2):
        project.commit()
        run_flake(project, "--record")


@pytest.mark.parametrize(
    ("recorded", "expected"), [(0, "uncompared"), (1, "new-flaky"), (3, "new-flaky")]
)
def test_a_flake_that_returns_soon_after_its_fix_blocks(project, recorded, expected):
    record_flake(project)
    project.write("flakes", "False")
    project.commit("the fix")
    for number in range(recorded):
        project.commit()
        tests = run_flake(project, "--record").expect(0).tests.values()
        assert max(len(test["attempts"]) for test in tests) == (1 if number else 51)
    project.write("flakes", "True")
    project.commit(branch="change")
    assert list(run_flake(project).expect(1).verdicts.values()) == [expected]


@pytest.mark.parametrize("recorded", [False, True])
def test_a_flake_that_only_happened_to_pass_is_still_excused(project, recorded):
    record_flake(project)
    project.write("other", "")
    project.commit()
    if recorded:
        tests = run_flake(project, "--record", passes_first=True).expect(0).tests.values()
        assert max(len(test["attempts"]) for test in tests) == 2
    project.write("code", "")
    project.commit(branch="change")
    assert list(run_flake(project).expect(0).verdicts.values()) == ["flaky"]
