"""Reports of real runs."""

import re

from harness import PYTEST, Project

SUITE = """
import os
import pytest

state = []

@pytest.mark.parametrize("text", ["plain", "a b `c` $(touch pwned) 'q' ##[error] \\xe9"])
def test_names(text):
    assert text == "plain", "the odd one"

def test_pollutes():
    state.append(1)

def test_victim():
    assert not state, "polluted"

def test_setting():
    assert os.environ.get("MODE") != "strict", "too strict"
"""


def test_a_run_reports_the_same_again_and_its_commands_work_in_a_fresh_clone(project, tmp_path):
    project.write("sub dir/test_a.py", SUITE)
    command = [*PYTEST, str(project.path / "sub dir/test_a.py")]
    suite = {"name": "unit", "command": command, "directory": "sub dir", "env": {"MODE": "strict"}}
    project.configure(suites=[suite])
    project.commit()
    result = project.run().expect(1)
    again = project.culprit("report", "--out", "again", "culprit-out").expect(1)
    assert again.summary == result.summary
    imported = project.culprit("report", "--out", "again", "culprit-out/junit.xml")
    assert imported.statuses == result.statuses
    commands = re.findall(r"^```sh\n(.*)", result.summary, flags=re.M)
    assert [command.startswith("culprit repro") for command in commands] == [0, 0, 1, 0]
    clone = Project(tmp_path / "clone", tmp_path / "home")
    clone.git("clone", "-q", project.path, ".")
    project.path.rename(tmp_path / "gone")
    for command, message in zip(commands, ("the odd one", "polluted", "polluted", "too strict")):
        done = clone.call("sh", "-c", command)
        assert (done.returncode, message in done.stdout) == (1, True), done.stdout + done.stderr
    assert not list(clone.path.rglob("pwned"))
