"""culprit bisect --run, on real repositories."""

import re

import pytest
from harness import PYTEST

BUILD = ["--build", "cp check.in check && chmod +x check"]


def play(project, scripts):
    """A commit for each script, or with None one that does not build."""
    project.write(".gitignore", "check\n")
    commits = []
    for number, script in enumerate(scripts):
        project.write("check.in", f"#!/bin/sh\n{script}\n# {number}")
        if script is None:
            (project.path / "check.in").unlink()
        commits.append(project.commit(f"step {number}")[:12])
    project.call("sh", "-c", BUILD[1])
    return commits


PASS, FAIL, OTHER = "true", "echo 'ValueError: wrong sum'; exit 1", "echo 'KeyError: x'; exit 1"


@pytest.mark.parametrize(
    ("scripts", "answer"),
    [
        ([PASS, PASS, None, PASS, FAIL, FAIL, FAIL], "The culprit is {4} (step 4)"),
        ([PASS, OTHER, PASS, None, FAIL, FAIL], "The culprit is in {2}..{4}"),
        ([None, FAIL, FAIL, FAIL], "There is no culprit among the 3 commits from {1}"),
    ],
)
def test_the_commit_is_found_without_touching_the_checkout(project, scripts, answer):
    commits = play(project, scripts)
    result = project.culprit("bisect", "--run", *BUILD, "./check", "--", "./check").expect(0)
    assert answer.format(*commits) in result.stdout
    assert project.git("status", "--short") == ""
    assert "checkout" not in project.git("reflog")


def test_it_goes_on_after_an_interruption(project):
    stop = '[ -z "$RUNNER" ] || { kill -INT $RUNNER; sleep 60; }'
    commits = play(project, [stop, stop, FAIL, FAIL])
    words = f"RUNNER=$$ exec culprit bisect --run --build '{BUILD[1]}' ./check -- ./check"
    first = project.call("sh", "-c", words)
    assert first.returncode == 130, first.stdout + first.stderr
    assert f"{commits[3]} (step 3): failed" in first.stdout
    (kept,) = project.path.glob(".git/culprit-bisect-*")
    assert re.search(rf"{commits[3]}\w*.:\[[1-9]", kept.read_text())
    second = project.call("sh", "-c", words.partition(" ")[2])
    assert f"The culprit is {commits[2]}" in second.stdout, second.stdout + second.stderr
    assert f"{commits[3]} (step 3): failed" not in second.stdout
    assert not kept.exists()
    kept.write_text('{"failure": 1}')  # as left by a search among other commits
    assert (
        f"The culprit is {commits[2]}" in project.call("sh", "-c", words.partition(" ")[2]).stdout
    )


def test_history_narrows_it_for_a_python_suite(project):
    project.write(".gitignore", "__pycache__\nculprit-out\n.culprit\n")
    project.write(
        "test_a.py", "import lib\ndef test_it(): assert lib.VALUE < 8\ndef test_ok(): pass"
    )
    commits = []
    for number in range(10):
        project.write("lib.py", f"VALUE = {number}" + " " * number)
        commits.append(project.commit(f"step {number}")[:12])
        if number in (6, 9):
            project.run("--record", "--no-reruns", "--no-trunk", "--", *PYTEST)
    result = project.culprit("bisect", "--run", "test_a.py::test_it", "--", *PYTEST).expect(0)
    assert f"The culprit is {commits[8]}" in result.stdout
    assert not any(commit in result.stdout for commit in commits[:6])


def test_a_run_that_reaches_the_checkout_or_lacks_the_test_names_nobody(project):
    project.write("value", "1")
    play(project, [f"grep 1 {project.path}/value"] * 2)
    project.write("value", "22")
    project.commit()
    words = ["bisect", "--run", *BUILD]
    assert "`value`" in project.culprit(*words, "./check", "--", "./check").expect(3).stderr
    assert "no such test" in project.culprit(*words, "chek", "--", "./check").expect(2).stderr
