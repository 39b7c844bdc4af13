"""A results folder never stays green for a run that did not pass."""

import subprocess

import pytest
from harness import CULPRIT
from processes import wait_until


def assert_not_green(project):
    folder = project.path / "culprit-out"
    assert not any("Can merge" in file.read_text() for file in folder.glob("summary.md"))
    return project.culprit("report", "culprit-out").expect(3)


@pytest.mark.parametrize(
    "words",
    [
        ["--", "./missing"],
        ["--append", "--", "./missing"],
        ["--jbos", "2"],
        ["--resume", "--", "ls"],
    ],
)
def test_a_run_that_cannot_start_voids_what_was_there(project, words):
    project.run("--", "true").expect(0)
    assert "could not start" in project.run(*words).expect(2).summary
    assert assert_not_green(project).statuses == {"true": "passed"}
    project.run("--", "true").expect(0)


def test_a_later_command_does_not_hide_that_the_first_could_not_start(project):
    project.run("--", "./missing").expect(2)
    project.run("--append", "--", "true").expect(3)
    project.run("--out", "other", "--", "./missing").expect(2)
    project.run("--out", "other", "--resume", "--", "true").expect(0)


def test_having_no_failure_to_redo_leaves_the_results_standing(project):
    project.run("--", "true").expect(0)
    assert "Can merge" in project.run("--last-failed", "--", "true").expect(2).summary


def test_a_killed_run_leaves_no_report_of_the_one_before(project):
    project.run("--", "true").expect(0)
    words = [CULPRIT, "run", "--append", "--", "sh", "-c", "touch started; exec sleep 60"]
    with subprocess.Popen(words, cwd=project.path, env=project.env) as runner:
        wait_until((project.path / "started").exists)
        runner.kill()
    assert_not_green(project)
