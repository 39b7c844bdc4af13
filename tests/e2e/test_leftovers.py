"""A rerun that passes thanks to what the first pass left behind shows no flake."""

import pytest
from harness import PYTEST

SOUND = """
import os
def work():
    os.makedirs("out", exist_ok=True)
    open("out/state", "w").close()
    open("out/state").close()
"""
TESTS = """
import lib, os
def test_work(): lib.work()
def test_later():
    os.makedirs("out", exist_ok=True)
    open("out/state", "w").close()
"""
ONCE = """
    if not os.path.exists(os.environ["HOME"] + "/met"):
        os.mkdir(os.environ["HOME"] + "/met")
        raise RuntimeError("a hiccup")
"""


@pytest.mark.parametrize(
    ("changed", "verdict", "named"),
    [
        ('def work(): open("out/state", "w").close()', "uncompared", "`out`"),
        ('def work(): open("out/state").close()', "uncompared", "`out/state`"),
        (SOUND + ONCE, "flaky", "no difference"),
    ],
    ids=["folder", "file", "own"],
)
def test_a_flake_needs_reruns_that_nothing_helped(project, changed, verdict, named):
    project.write(".gitignore", "out\n__pycache__\n")
    project.write("test_a.py", TESTS)
    project.write("lib.py", SOUND)
    project.commit()
    project.write("lib.py", changed)
    project.commit(branch="change")
    test = project.run("--", *PYTEST).tests["test_a.py::test_work"]
    assert test["verdict"] == verdict
    assert named in test["evidence"]
