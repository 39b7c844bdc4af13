"""What a new user types first, and what they are told."""

import re
import venv

import pytest
from harness import PYTEST


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["pytest", "-k", "a b"], "culprit run -- pytest -k 'a b'"),
        (["run", "-j", "2", "pytest", "-k", "x"], "culprit run -j 2 -- pytest -k x"),
        (["--", "pytest", "-x"], "culprit run -- pytest"),
        (["run", "--", "pytest -x"], "give each word of the command as an argument"),
        (["run", "--filter", "ru", "--", "true"], "a pattern must match a whole name"),
        (["bisect", "test_a"], "add --run"),
        (["rnu"], "did you mean run?"),
    ],
)
def test_the_right_command_is_suggested(project, words, advice):
    assert advice in project.culprit(*words).expect(2).stderr


def test_a_number_as_the_jobs_name_is_questioned(project):
    assert "use --jobs" in project.run("--job", "4", "--", "true").expect(0).stderr
    assert "use --jobs" in project.run("--job", "auto", "--", "true").expect(0).stderr
    assert "use --jobs" not in project.run("--job", "unit", "--", "true").expect(0).stderr


def test_an_unknown_test_gets_its_nearest_matches(project):
    project.write("test_a.py", "def test_add(): pass\ndef test_adds(): pass\ndef test_mul(): pass")
    told = project.culprit("stress", "test_add", "--", *PYTEST).expect(2).stderr
    assert "did you mean test_a.py::test_add or test_a.py::test_adds?" in told
    told = project.run("--filter", "test_add", "--", *PYTEST).expect(2).stderr
    assert "did you mean test_a.py::test_add or test_a.py::test_adds?" in told
    told = project.run("--filter", "*test_mlu*", "--", *PYTEST).expect(2).stderr
    assert "did you mean test_a.py::test_mul?" in told
    told = project.run("--filter", "*mul", "--exclude", "*", "--", *PYTEST).expect(2).stderr
    assert "did you mean" not in told
    project.run("--", *PYTEST).expect(0)
    told = project.culprit("repro", "test_a.py::test_mull").expect(2).stderr
    assert "did you mean test_a.py::test_mul?" in told
    assert "test_a.py::test_mul?" in project.culprit("repro", "test_mlu").expect(2).stderr


def test_help_groups_every_option_of_run(project):
    shown = re.findall(r"^  (?:-\w, )?(--[\w-]+)", project.run("--help").stdout, re.M)
    manual = project.culprit("manual", "--markdown").stdout.partition("\n### culprit run\n")[2]
    listed = re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", manual.partition("\n### ")[0], re.M)
    assert shown[:2] == ["--jobs", "--build"]
    assert sorted(shown) == sorted({*listed, "--help"})


def test_init_runs_a_locked_project_through_uv(project):
    project.write("uv.lock", "")
    project.write("tests/test_a.py", "def test_a(): pass")
    assert '["uv", "run", "python", "-m", "pytest"' in project.culprit("init", "--print").stdout


def test_doctor_notices_an_interpreter_without_pytest(project):
    venv.create(project.path / "bare", symlinks=True)
    project.write("tests/test_a.py", "def test_a(): pass")
    assert "cannot import pytest" not in project.culprit("doctor").expect(0).stdout
    bare = {"PATH": f"{project.path}/bare/bin:{project.env['PATH']}"}
    assert "cannot import pytest" in project.culprit("doctor", env=bare).expect(0).stdout
    project.configure(suites=[{"name": "s", "command": "bare/bin/python -m pytest"}])
    assert "cannot import pytest" in project.culprit("doctor").expect(1).stdout
    project.configure(suites=[{"name": "s", "command": "env A=1 bare/bin/python -m pytest"}])
    assert "s: bare/bin/python cannot import pytest" in project.culprit("doctor").expect(1).stdout
