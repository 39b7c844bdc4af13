"""Trunk gets the same tests and the same random inputs as the change."""

import random
import re
import runpy
import sys

import pytest
from harness import PYTEST, ROOT

BUILD = ["--build", "true"]
DRAWS = """
    import os, random, unittest, numpy.random
    early, shared = (random.random(), numpy.random.rand()), numpy.random.default_rng()
    %s
    class T(unittest.TestCase):
        def test_draws(self):
            drawn = early, random.random(), numpy.random.rand(), shared.random()
            print(not os.path.exists("trunk"), drawn, file=open(os.environ["LOG"], "a"))
            self.fail()
    if __name__ == "__main__":
        unittest.main()
    """


def draws(project, *words):
    """What the change's attempts drew, in order, and what trunk's did."""
    log = project.path.parent / "log"
    log.unlink(missing_ok=True)
    project.run(*words, env={"LOG": str(log)})
    rows = [line.split(" ", 1) for line in log.read_text().splitlines()]
    return [[drawn for side, drawn in rows if side == here] for here in ("True", "False")]


def test_unseeded_generators_start_alike_on_both_trees_and_anew_in_each_run(project):
    command = [sys.executable]
    project.write("test_a.py", DRAWS % "")
    project.write("trunk", "")
    project.commit("trunk")
    project.git("rm", "trunk")
    project.write("test_a.py", DRAWS % "random.randbytes(9000), numpy.random.rand(9000)")
    project.commit(branch="change")
    change, trunk = draws(project, *BUILD, "--", *command, "test_a.py")
    assert change[0] in trunk
    assert len({drawn.partition(")")[0] for drawn in change}) == 2  # the forks, and one cold start
    assert len({drawn.partition(")")[0] for drawn in change + trunk}) == 2
    assert draws(project, "--no-reruns", "--", *command, "test_a.py")[0] != change[:1]


def test_a_suites_own_seed_stands(project):
    project.write("test_a.py", DRAWS % "random.seed(5)")
    (drawn,), _ = draws(project, "--no-reruns", "--", *PYTEST)
    assert str(random.Random(5).random()) in drawn


def test_pytest_randomly_has_one_seed_for_the_run_and_its_reproduction(project):
    project.write("test_a.py", "import random\ndef test_draws(): assert random.random() > 1")
    project.write("test_b.py", "def test_good(): pass")
    project.commit("trunk")
    project.commit(branch="change")
    result = project.run(*BUILD, "--", *PYTEST, "-p", "pytest_randomly").expect(0)
    test = result.tests["test_a.py::test_draws"]
    (drawn,) = {re.search(r"0\.\d+", each["cause"]["message"])[0] for each in test["attempts"]}
    plain = project.culprit("repro", "--print", test["name"]).expect(0).stdout
    assert drawn in project.call("sh", "-c", plain).stdout
    assert drawn in project.call("sh", "-c", test["reproduce"]).stdout


def test_trunk_is_given_the_examples_that_hypothesis_saved(project):
    project.write(".gitignore", ".hypothesis")
    project.write(
        "test_a.py",
        """
        import os
        from hypothesis import Phase, given, settings, strategies
        phases = [Phase.generate if "SEARCH" in os.environ else Phase.explicit, Phase.reuse]
        @settings(phases=phases, deadline=None)
        @given(strategies.integers())
        def test_small(x): assert x < 100
        def test_other(): pass
        """,
    )
    project.commit("trunk")
    project.commit(branch="change")
    assert project.call(*PYTEST, env={"SEARCH": "1"}).returncode == 1
    result = project.run(*BUILD, "--", *PYTEST).expect(0)
    assert result.verdicts == {"test_a.py::test_small": "broken-on-trunk"}


SHARDS_ITSELF = """
    from os import getenv as get
    def pytest_collection_modifyitems(items):
        items[:] = items[int(get("CI_NODE_INDEX", 1)) - 1 :: int(get("CI_NODE_TOTAL", 1))]
    """


@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["-p", "pytest_split.plugin", "--splits=2", "--group=1"], {}),
        ([], {"CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "2"}),
    ],
    ids=["pytest-split", "variables"],
)
def test_a_test_that_moved_into_this_shard_is_found_on_trunk(project, words, env):
    tests = "def test_a(): pass\ndef test_known(): assert 1 == 2\n"
    project.write("conftest.py", SHARDS_ITSELF)
    project.write("test_b.py", tests)
    project.commit("trunk")
    project.write("test_c.py" if words else "test_a.py", "def test_new(): pass")
    project.write("test_d.py", "def test_newer(): pass")
    project.commit(branch="change")
    result = project.run(*BUILD, "--", *PYTEST, *words, env=env).expect(0)
    assert result.verdicts == {"test_b.py::test_known": "broken-on-trunk"}


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ({"shard_id": 0, "num_shards": 4}, {"shard_id", "num_shards"}),
        ({"test-group": 2, "test-group-count": 3}, {"test-group", "test-group-count"}),
        ({"shard": "2/4"}, {"shard"}),
        ({"NUM_SHARDS": "4"}, set()),
        ({"CI_NODE_TOTAL": "2", "USER_GROUP": "1000"}, set()),
        ({"shard_id": 0, "num_shards": 1}, set()),
    ],
)
def test_sharding_takes_an_index_and_its_count(given, found):
    module = runpy.run_path(str(ROOT / "plugins/agents/python/culprit_agent/sharding.py"))
    assert module["settings"](given) == found
