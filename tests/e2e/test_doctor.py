import re

import pytest
from gpu_double import FakeGpus, uuid
from mock_forges import PR, TOKEN, GitHub
from posting import actions


@pytest.fixture
def gpus(project, tmp_path):
    fake = FakeGpus(tmp_path / "gpus", count=2)
    project.env |= fake.env
    return fake


def findings(result, topic):
    """(grade, text and advice) for each finding on the topic."""
    rows = re.findall(rf"^(\w+) +{topic}  +(.*(?:\n +fix: .*)?)", result.stdout, re.M)
    assert rows, result.output
    return rows


def test_a_bare_machine_gets_advice_but_no_error(project, gpus):
    env = {"PATH": "/nowhere", "CUDA_VISIBLE_DEVICES": ""}
    result = project.culprit("doctor", env=env).expect(0)
    for topic in ("GPU", "repository", "history", "trunk build"):
        ((grade, text),) = findings(result, topic)
        assert grade == "warning" and "fix: " in text
    assert "fix: install binutils" in result.stdout
    assert re.search(r"\n0 problems, \d+ warnings\n$", result.stdout)
    assert list(project.path.iterdir()) == []


def test_a_bad_gpu_is_a_problem(project, gpus):
    assert {grade for grade, _ in findings(project.culprit("doctor").expect(0), "GPU")} == {"ok"}
    gpus.set(1, "ecc")
    _, good, bad = findings(project.culprit("doctor").expect(1), "GPU")
    assert good[0] == "ok" and uuid(0) in good[1]
    assert bad[0] == "PROBLEM" and uuid(1) in bad[1] and "ECC" in bad[1]


def test_the_configuration_and_each_suite_are_checked(project, gpus):
    project.write("culprit.json", '{\n"timout": 3}')
    result = project.culprit("doctor").expect(1)
    assert "culprit.json:2" in findings(result, "configuration")[0][1]
    assert findings(result, "token")

    project.write("script", "#!/bin/sh", executable=True)
    commands = {"a": "python -m pytest", "b": "./script", "c": "./unbuilt"}
    project.configure(suites=[{"name": n, "command": c} for n, c in commands.items()])
    _, a, b, c = findings(project.culprit("doctor").expect(1), "configuration")
    assert (a[0], b[0], c[0]) == ("ok", "warning", "PROBLEM")
    assert "pytest" in a[1] and "one test" in b[1] and "unbuilt" in c[1]


def test_the_history_is_checked_against_the_baseline(project, gpus):
    recorded = project.commit()
    project.run("--record", "--", "true").expect(0)
    project.commit(branch="early")
    result = project.culprit("doctor").expect(0)
    assert findings(result, "merge base") == [("ok", f"{recorded[:12]} on main")]
    assert findings(result, "history")[0][0] == "ok"

    project.git("checkout", "-q", "main")
    project.commit("never recorded")
    project.commit(branch="late")
    ((grade, text),) = findings(project.culprit("doctor").expect(0), "history")
    assert grade == "warning" and recorded[:12] in text and "history pull" in text

    broken = project.write("broken.db", "not a database")
    assert findings(project.culprit("doctor", "--history", broken).expect(1), "history")
    assert broken.read_text() == "not a database"
    assert "nowhere" in project.culprit("doctor", "--base", "nowhere").expect(1).stdout


def test_a_shallow_clone_is_told_what_it_lacks(project, gpus, tmp_path):
    project.commit()
    project.commit(branch="change")
    project.git("clone", "-q", "--depth", "1", project.path.as_uri(), tmp_path / "shallow")
    result = project.culprit("doctor", cwd=tmp_path / "shallow").expect(0)
    ((grade, text),) = findings(result, "merge base")
    assert grade == "warning" and "fetch" in text


def test_the_token_is_tried_without_writing_or_showing_it(project, gpus):
    with GitHub() as github:
        job = actions(project, github) | {"GITHUB_TOKEN": ""}
        result = project.culprit("doctor", env=job).expect(0)
        assert f"pull request {PR}" in findings(result, "CI system")[0][1]
        ((grade, text),) = findings(result, "token")
        assert grade == "warning" and "CULPRIT_TOKEN" in text

        result = project.culprit("doctor", env=job | {"CULPRIT_TOKEN": TOKEN}).expect(0)
        assert "accepts the token" in findings(result, "token")[0][1]
        assert TOKEN not in result.output

        result = project.culprit("doctor", env=job | {"CULPRIT_TOKEN": "expired-token"}).expect(1)
        assert findings(result, "token")[0][0] == "PROBLEM"
        assert {request.method for request in github.requests} == {"GET"}
