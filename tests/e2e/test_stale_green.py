"""A results folder never stays green for a run that did not pass."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from harness import CULPRIT, PYTEST
from processes import start, wait_until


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


def test_a_mistyped_filter_costs_no_results(project):
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): print('a clue'); assert False")
    folder = project.run("--", *PYTEST).expect(1).out
    logs = {file: file.read_bytes() for file in folder.glob("logs/*")}
    result = project.run("--filter", "tset_b", "--", *PYTEST).expect(2)
    assert "could not start: the filters leave no test" in result.summary
    assert result.statuses == {"test_a.py::test_a": "passed", "test_a.py::test_b": "failed"}
    assert logs == {file: file.read_bytes() for file in folder.glob("logs/*")}
    result = project.run("--filter", "*test_a", "--", *PYTEST).expect(0)
    assert result.statuses == {"test_a.py::test_a": "passed"}
    assert not any(b"a clue" in file.read_bytes() for file in folder.rglob("*.log"))
    project.run("--filter", "tset_a", "--", *PYTEST).expect(2)
    assert_not_green(project)


def test_a_later_command_does_not_hide_that_the_first_could_not_start(project):
    project.run("--", "./missing").expect(2)
    project.run("--append", "--", "true").expect(3)
    project.run("--out", "other", "--", "./missing").expect(2)
    project.run("--out", "other", "--resume", "--", "true").expect(0)


def test_having_no_failure_to_redo_leaves_the_results_standing(project):
    project.run("--", "true").expect(0)
    for _ in range(2):
        assert "Can merge" in project.run("--last-failed", "--", "true").expect(2).summary


@pytest.mark.parametrize(
    ("change", "command", "named"),
    [
        ("git commit -q --allow-empty -m next", "true", "the commit"),
        ("echo two >tracked.txt", "true", "the content of the checkout"),
        ("sleep 0.03; touch test_new.py", "true", "test_new.py"),
        ("true", "false", "the command"),
    ],
)
def test_but_not_for_other_code(project, change, command, named):
    project.write("tracked.txt", "one")
    project.commit()
    project.run("--", "true").expect(0)
    assert project.call("sh", "-c", change).returncode == 0
    for _ in range(2):
        result = project.run("--last-failed", "--", command).expect(2)
        assert f"but {named} has changed" in result.stderr
        assert assert_not_green(project).statuses == {"true": "passed"}


@pytest.mark.parametrize(
    "words",
    [
        ["report", "missing"],
        ["report", "shard", "bad.xml"],
        ["report", "--psot", "shard"],
        ["report"],
        ["stress", "true", "--", "./missing"],
        ["stress", "--cuont", "2"],
        ["repro", "--from", "missing", "true"],
    ],
)
def test_other_commands_that_cannot_start_void_their_folder_too(project, words):
    project.write("bad.xml", "<testsuite")
    project.run("--out", "shard", "--", "true").expect(0)
    project.culprit("report", "--out", "culprit-out", "shard").expect(0)
    project.culprit(words[0], "--out", "culprit-out", *words[1:]).expect(2)
    assert "could not start" in (project.path / "culprit-out/summary.md").read_text()
    assert assert_not_green(project).statuses == {"true": "passed"}
    project.culprit("report", "--out", "culprit-out", "shard").expect(0)


@pytest.mark.parametrize(
    "words",
    [
        ["report", "missing"],
        ["report", "--out", "culprit-out", "missing", "./culprit-out/"],
        ["report", "--out", "culprit-out", "--psot", "culprit-out"],
        ["report", "--out", "culprit-out", "culprit-out/junit.xml"],
        ["report", "--out", "foreign", "missing"],
        ["report", "--out", "new", "missing"],
        ["repro", "--out", "culprit-out", "no_such_test"],
    ],
)
def test_but_neither_an_input_nor_a_folder_that_is_not_theirs(project, words):
    def files():
        return {file: file.read_bytes() for file in project.path.glob("*/*") if file.is_file()}

    project.write("foreign/junit.xml", "<testsuite/>")
    project.run("--", "true").expect(0)
    before = files()
    project.culprit(*words).expect(2)
    assert files() == before


def test_a_killed_run_leaves_no_report_of_the_one_before(project):
    project.run("--", "true").expect(0)
    words = [CULPRIT, "run", "--append", "--", "sh", "-c", "touch started; exec sleep 60"]
    with subprocess.Popen(words, cwd=project.path, env=project.env) as runner:
        wait_until((project.path / "started").exists)
        runner.kill()
    assert_not_green(project)


@pytest.mark.parametrize(
    ("file", "flags", "env", "words"),
    [
        ("tracked.txt", [], {}, "the content of the checkout"),
        ("build/kernels.so", [], {}, "build/kernels.so has changed"),
        ("notes.log", ["--variant", "debug"], {}, "another variant"),
        ("notes.log", [], {"DEV": "CL"}, "the variable DEV"),
    ],
)
def test_only_the_same_code_and_environment_is_resumed(project, file, flags, env, words):
    project.write("tracked.txt", "one")
    project.commit()
    project.write("tracked.txt", "two")
    project.run("--", "true").expect(0)
    project.write(file, "three")
    for _ in range(2):
        assert words in project.run("--resume", *flags, "--", "true", env=env).expect(2).stderr
    project.write("tracked.txt", "two")
    (project.path / "build/kernels.so").unlink(missing_ok=True)
    project.run("--resume", "--", "true", env={"SSH_TTY": "/dev/pts/9"}).expect(0)


@pytest.mark.parametrize("variable", ["PYTHONPATH", "LD_LIBRARY_PATH"])
@pytest.mark.parametrize("age", [-1, 3600], ids=["built", "copied with its date"])
def test_nor_is_code_that_was_rebuilt_on_a_search_path(project, variable, age):
    env = {variable: "/missing:../built"}
    project.write("../built/kernels.so", "one")
    project.run("--", "true", env=env).expect(0)
    project.run("--resume", "--", "true", env=env).expect(0)
    time.sleep(0.02)  # Files are dated by the tick.
    library = project.write("../built/kernels.so", "two")
    os.utime(library, (library.stat().st_mtime - age,) * 2)
    result = project.run("--resume", "--", "true", env=env).expect(2)
    assert "built/kernels.so has changed" in result.stderr


BUSY = """
if [ -e ../go ]; then exit; fi
sleep 0.1; echo made >made.json; echo more >>data/kept.json; rm data/used.json
touch ../started; exec sleep 60
"""


def stop_a_run(project, how):
    project.write("tracked.txt", "one")
    project.commit()
    for name in ("kept", "used", "deep/weights"):
        project.write(f"data/{name}.json", "1")
    runner = start(project, "run", "--", "sh", "-c", BUSY)
    wait_until((project.path / "../started").exists)
    runner.send_signal(how)
    runner.wait()
    project.write("../go", "")
    files = project.path / "culprit-out/.culprit-files"
    wait_until(lambda: files.stat().st_mtime < time.time() - 0.02)  # Files are dated by the tick.
    return lambda: project.run("--resume", "--", "sh", "-c", BUSY)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo 2 >data/deep/weights.json", "data/deep/weights.json"),
        ("echo 2 >override.json", "override.json"),
        ("ln -s kept.json data/link", "data/link"),
        ("rm data/deep/weights.json; sleep 0.05; touch data/deep/a.log", "data/deep/weights.json"),
        ("rm -r data/deep", "data/deep"),
        ("touch a.log data/a.log b; rm b tracked.txt; git checkout .; mkdir __pycache__", None),
        ("culprit report --out recovered culprit-out; true", None),
    ],
)
def test_nor_is_a_run_whose_untracked_data_others_have_changed(project, how, command, named):
    resume = stop_a_run(project, how)
    assert project.call("sh", "-c", command).returncode == 0
    result = resume().expect(2 if named else 0)
    assert not named or f"resume: {named} has changed" in result.stderr


@pytest.mark.parametrize("later", ["true", "touch many/a.log"])
def test_a_folder_too_large_to_list_tells_a_loss_by_its_date(project, later):
    project.commit()
    project.write("many/0", "")
    for number in range(1, 20000):
        (project.path / f"many/{number}").hardlink_to(project.path / "many/0")
    project.run("--", "true").expect(0)
    project.call("sh", "-c", f"sleep 0.03; rm many/7; sleep 0.05; {later}")
    assert "resume: many has changed" in project.run("--resume", "--", "true").expect(2).stderr


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo 2 >store/set/weights", "store/set/weights"),
        ("echo 2 >store/single", "store/single"),
        ("rm store/set/weights; sleep 0.05; touch store/set/a.log", "store/set"),
        ("rm -r store/set", "data"),
        ("ln -sfn other store/latest", "store/other"),
        ("mv store/all gone; mv store/spare store/all", "store/all/x"),
        ("touch store/unrelated", None),
    ],
)
def test_data_behind_a_link_counts_too(project, command, named):
    project.commit()
    for name in ("set/weights", "single", "other/weights", "all/x/y", "spare/x/y"):
        project.write(f"../store/{name}", "1")
    (project.path / "../store/results").mkdir()
    links = {"data": "../store/latest", "../store/latest": "set", "one": "../store/single"}
    links |= {"deep": "../store/all/x", "culprit-out": "../store/results"}
    links |= {"null": "/dev/null", "self": "."}
    for name, target in (links | {"../store/set/back": project.path}).items():
        (project.path / name).symlink_to(target)
    project.run("--", "true").expect(0)
    project.call("sh", "-c", f"sleep 0.03; cd ..; {command}")
    result = project.run("--resume", "--", "true").expect(2 if named else 0)
    assert not named or f"{named} has changed" in result.stderr


def test_so_does_a_link_on_the_search_path(project):
    project.commit()
    project.write("../v1/lib.py", "")
    project.write("../v2/lib.py", "")
    (project.path / "../current").symlink_to("v1")
    env = {"PYTHONPATH": f"{project.path.parent}/current"}
    project.run("--", "true", env=env).expect(0)
    project.call("sh", "-c", "sleep 0.03; ln -sfn v2 ../current")
    assert "current has changed" in project.run("--resume", "--", "true", env=env).expect(2).stderr


def test_a_finished_run_no_longer_warns_of_its_deadline(project):
    project.commit()
    words = ["--", "sh", "-c", "[ -e ../go ] || sleep 60"]
    assert "at its deadline" in project.run("--deadline", "1", *words).expect(3).summary
    project.write("../go", "")
    assert "deadline" not in project.run("--resume", *words).expect(0).summary


def test_a_run_that_left_no_list_of_files_is_resumed(project):
    resume = stop_a_run(project, signal.SIGKILL)
    (project.path / "culprit-out/.culprit-files").unlink()
    resume().expect(0)


def test_a_new_checkout_may_lack_what_the_tests_made(project):
    project.write("src/tracked.txt", "one")
    project.commit()
    project.run("--", "touch", "made").expect(0)
    old = project.path.rename(project.path.with_name("old"))
    subprocess.run(["git", "clone", "-q", old, project.path], env=project.env, check=True)
    shutil.copytree(old / "culprit-out", project.path / "culprit-out")
    project.run("--resume", "--", "touch", "made").expect(0)


def test_where_the_output_goes_is_no_data(project):
    script = (
        "culprit run -- true >first; sleep 0.02; date >>first; culprit run --resume -- true >next"
    )
    assert project.call("sh", "-c", script).returncode == 0


def test_a_report_replaces_a_run_only_when_told_to(project):
    project.run("--", "false").expect(1)
    project.run("--out", "other", "--", "true").expect(0)
    assert "not among the inputs" in project.culprit("report", "other").expect(2).stderr
    project.culprit("report", "--out", "culprit-out", "other").expect(0)
    project.run("--out", "other", "--", "true").expect(0)
    project.culprit("report", "other").expect(0)


def test_a_declared_junit_file_that_counts_more_than_it_lists(project):
    xml = "<testsuite tests='3'><testcase name='a'/></testsuite>"
    project.configure(suites=[{"name": "s", "command": f'echo "{xml}" >j.xml', "junit": ["j.xml"]}])
    assert "counts 2 more tests" in project.run().expect(3).summary
