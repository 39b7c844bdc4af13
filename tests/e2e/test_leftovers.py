"""A rerun that passes thanks to what the first pass left behind shows no flake."""

import json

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


ASKING = """
import glob, os, pathlib
HOME = os.environ["HOME"]
def test_stat(): assert pathlib.Path("out/state").is_file()
def test_access(): assert os.access("out", os.W_OK)
def test_list(): assert glob.glob("*.cubin")
def test_link(): assert os.path.exists("link")
def test_cache(): assert os.path.exists(HOME + "/.cache/tuned")
"""
# The second condition lets forks pass, which share what the first import found.
AT_IMPORT = """
import os
BUILT = os.path.exists("built")
def test_import(): assert BUILT or os.path.exists("out")
"""
FLAKE = """
import importlib, os, shutil
def test_flake():
    importlib.invalidate_caches()
    import colorsys
    os.makedirs("logs/mine", exist_ok=True)
    if os.path.exists("logs/mine/last"):
        os.remove("logs/mine/last")
    shutil.copy(__file__, "logs/mine/last")
    assert os.listdir("logs/mine")
    if not os.path.exists(os.environ["HOME"] + "/met"):
        os.mkdir(os.environ["HOME"] + "/met")
        raise RuntimeError("a hiccup")
def test_later():
    os.makedirs("out")
    os.makedirs(os.environ["HOME"] + "/.cache", exist_ok=True)
    os.symlink("test_a.py", "link")
    for name in ("out/state", "a.cubin", "built", os.environ["HOME"] + "/.cache/tuned"):
        open(name, "w").close()
"""


def test_asking_for_a_path_is_using_it_but_collecting_and_importing_are_not(project):
    project.write("test_a.py", ASKING)
    project.write("test_b.py", AT_IMPORT)
    project.write("test_c.py", FLAKE)
    project.commit()
    result = project.run("--no-trunk", "--", *PYTEST).expect(1)
    records = map(json.loads, (result.out / "journal.jsonl").read_text().splitlines())
    found = [
        record.get("details", {}).get("leftover", "").rpartition("/")[2]
        for record in records
        if record.get("purpose") == "cold-cache"
    ]
    assert sorted(found) == ["", "a.cubin", "built", "link", "out", "state", "tuned"]
