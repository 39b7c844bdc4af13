"""`culprit run --on slurm`, against a real Slurm with three GPUs on one node."""

import json
import os
import shutil
import signal
import subprocess

import pytest
import scripted
from harness import Result
from mock_forges import HEAD, TOKEN, GitHub
from native_suites import process_count
from processes import start, survivors, wait_until
from slurm import Slurm
from test_ctest import define, discovered

ON = ("--on", "slurm")
KILL_THE_TASK = "kill -KILL $SLURM_TASK_PID; sleep 60"
AWAIT_A_RESULT = (
    "until grep -qs ending.:.passed culprit-out/slurm-*/*/journal.jsonl; do sleep 0.05; done"
)
CANCEL_THE_TASK = "scancel $SLURM_JOB_ID; sleep 60"


@pytest.fixture(scope="module")
def cluster():
    with Slurm() as running:
        yield running


@pytest.fixture
def slurm(cluster, project):
    project.env |= cluster.env
    yield cluster
    cluster.clear()


def in_background(project, *words):
    return start(project, "run", *ON, *words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def finish(project, process):
    output = process.communicate(timeout=120)[0].decode()
    assert "Sanitizer" not in output, output
    return Result(process.returncode, output, "", project.path / "culprit-out")


def lines(project, name):
    return (project.path / name).read_text().splitlines()


def doubts(result):
    return result.summary.replace("`", "")


def runs(result):
    records = map(json.loads, (result.out / "journal.jsonl").read_text().splitlines())
    return [record for record in records if record["record"] == "run"]


def test_shards_are_merged_reported_and_posted_as_one_run(project, slurm):
    note = 'echo "$CULPRIT_TOKEN|$NVFUSER_TEST_RANDOM_SEED|$SLURM_GPUS_ON_NODE" >> seen'
    program = scripted.suite(
        project, **scripted.passing(8, note), bad="echo oops; false", x="crash"
    )
    project.commit()
    words = ["--shards", "3", "--exclude", "S.x", "--suite", "it's $ours", "--out", "50%a é"]
    env = {"CULPRIT_TOKEN": TOKEN, "SQUEUE_STATES": "FAILED", "SBATCH_EXPORT": "NONE"}
    with GitHub() as forge:
        result = project.run(
            *ON, *words, "--post", *forge.flags, "--commit", HEAD, "--", program, env=env
        ).expect(1)
    assert result.statuses == {f"S.t{n}": "passed" for n in range(8)} | {"S.bad": "failed"}
    assert "lost" not in result.output
    assert "oops" in (result.out / "junit.xml").read_text()
    assert forge.states == {"culprit / it's $ours": "failure"}
    assert len(forge.bodies) == 1
    seen = lines(project, "seen")
    assert len(seen) == 8
    ((token, seed, gpus),) = {tuple(line.split("|")) for line in seen}
    assert (token, seed.isdigit(), gpus) == ("", True, "1")
    assert not list(result.out.glob("slurm-*"))


def test_recording_does_not_change_the_plan_of_a_later_shard(project, slurm):
    cases = scripted.passing(5, "echo $SLURM_GPUS_ON_NODE >> gpus")
    program = scripted.suite(project, slow="nap 1500", **cases)
    # Two of three GPUs each, so the second shard starts when the first has ended.
    project.configure(tests=[{"match": "S.none", "gpus": 2}])
    project.commit()
    words = ["--record", "--history", "h.db", "--suite", "unit", "--", program]
    result = project.run(*ON, "--shards", "2", *words).expect(0)
    assert len(result.tests) == 6
    assert lines(project, "gpus") == ["2"] * 5

    scripted.suite(project, slow="false", **cases)
    project.commit(branch="topic")
    result = project.run(*ON, "--shards", "2", "--gpus", "1", *words[1:]).expect(1)
    assert result.verdicts == {"S.slow": "new"}
    assert "Shard 1/2 finished: 1 new failure." in result.stdout, "the slow test has its own shard"


@pytest.mark.parametrize("how", [KILL_THE_TASK, CANCEL_THE_TASK], ids=["killed", "cancelled"])
def test_a_task_that_is_killed_goes_on_where_it_was(project, slurm, how):
    once = f"test -e hit || {{ touch hit; {AWAIT_A_RESULT}; {how}; }}"
    program = scripted.suite(project, a="echo a >> ran", b=once, c="pass")
    result = project.run(*ON, "--shards", "1", "--", program).expect(0)
    assert result.statuses == {"S.a": "passed", "S.b": "passed", "S.c": "passed"}
    assert lines(project, "ran") == ["a"]
    assert result.stdout.count("Shard 1/1 was lost") == 1


def test_a_test_that_slurm_stops_before_culprit_is_not_blamed(project, slurm):
    """Slurm's own signals, with the gap between them made long enough to see every time."""
    stop = "kill -CONT $SLURM_TASK_PID; echo $SLURM_TASK_PID > pid; kill $PPID"
    program = scripted.suite(project, a=f"test -e pid || {{ {stop}; }}")
    process = in_background(project, "--shards", "1", "--no-reruns", "--", program)
    journals = "culprit-out/slurm-*/*/journal.jsonl"
    wait_until(lambda: any('"end"' in file.read_text() for file in project.path.glob(journals)))
    os.kill(int(lines(project, "pid")[0]), signal.SIGTERM)
    assert finish(project, process).expect(0).statuses == {"S.a": "passed"}


def test_a_task_cancelled_while_it_waits_is_submitted_again(project, slurm):
    program = scripted.suite(project, **scripted.passing(6))
    process = in_background(project, "--shards", "2", "--sbatch=--hold", "--", program)
    first, second = sorted(slurm.wait("the job", slurm.tasks))
    slurm.call("scancel", second)
    (again,) = slurm.wait("another job", lambda: set(slurm.tasks()) - {first, second})
    slurm.call("scontrol", "release", f"{first},{again}")
    result = finish(project, process).expect(0)
    assert len(result.tests) == 6
    assert "Shard 2/2 was lost: it never started" in result.stdout


def test_a_shard_that_never_comes_back_is_named_even_when_advisory(project, slurm):
    script = f"test $SLURM_ARRAY_TASK_ID = 1 || {{ echo >> tries; {KILL_THE_TASK}; }}"
    program = scripted.suite(project, **scripted.passing(6, script))
    result = project.run(*ON, "--shards", "2", "--advisory", "--", program).expect(3)
    assert len(lines(project, "tries")) == 3
    assert set(result.statuses.values()) == {"passed", "not-run"}
    assert "shard 2/2 was lost 3 times" in doubts(result)
    assert "shard 2/2 was lost" in doubts(project.culprit("report", "culprit-out").expect(3))


def start_a_hanging_job(project):
    """One shard runs a test that never ends, and the other waits for its GPUs."""
    script = f"test -e one && {{ {AWAIT_A_RESULT}; touch hung; sleep 60; }}; touch one"
    program = scripted.suite(project, **scripted.passing(8, script))
    process = in_background(project, "--shards", "2", "--gpus", "3", "--", program)
    wait_until((project.path / "hung").exists)
    return process


def test_sigterm_cancels_the_job_and_keeps_what_finished(project, slurm):
    process = start_a_hanging_job(project)
    process.terminate()
    result = finish(project, process).expect(128 + signal.SIGTERM)
    assert not slurm.tasks()
    assert not survivors(project)
    assert sorted(result.statuses.values())[-2:] == ["not-run", "passed"]
    assert not result.verdicts
    assert "shard 2/2 was cancelled when the run was interrupted" in doubts(result)


def test_sigkill_cancels_the_job_too(project, slurm):
    process = start_a_hanging_job(project)
    process.kill()
    process.communicate()
    wait_until(lambda: not slurm.tasks() and not survivors(project), 40)
    assert (
        "was killed" in project.culprit("report", "--out", "own", "culprit-out").expect(3).summary
    )
    shards = project.path.glob("culprit-out/slurm-*/shard-*")
    assert "passed" in project.culprit("report", *shards).expect(3).statuses.values()


def test_a_deadline_in_the_queue_is_reported_and_posted(project, slurm):
    project.commit()
    words = ["--deadline", "2", "--sbatch", "--hold", "--suite", "unit", "--post"]
    with GitHub() as forge:
        env = {"CULPRIT_TOKEN": TOKEN}
        result = project.run(
            *ON, *words, *forge.flags, "--commit", HEAD, "--", "true", env=env
        ).expect(3)
    assert "shard 4/4 was cancelled at the deadline" in doubts(result)
    assert forge.states == {"culprit / unit": "error"}
    assert not slurm.tasks()


def test_fail_fast_cancels_the_other_shards(project, slurm):
    script = "test $SLURM_ARRAY_TASK_ID = 2 && sleep 100"
    program = scripted.suite(project, **scripted.passing(6, script))
    result = project.run(*ON, "--shards", "2", "--fail-fast", "--", program).expect(1)
    assert len(result.verdicts) == 1
    assert "shard 2/2 was cancelled after a failure in another" in doubts(result)


def test_append_keeps_the_earlier_results(project, slurm):
    project.run("--suite", "here", "--", "false").expect(1)
    words = [*ON, "--shards", "2", "--append", "--suite", "there", "--", "true"]
    result = project.run(*words).expect(1)
    by_suite = {test["suite"]: test["status"] for test in result.report["tests"]}
    assert by_suite == {"here": "failed", "there": "passed"}
    assert [run.get("shard") for run in runs(result)] == [None, 1, 2]
    assert "already holds shards of the suite there" in project.run(*words).expect(2).stderr


def test_a_usage_error_inside_the_tasks_is_said_once(project, slurm):
    result = project.run(*ON, "--shards", "2", "--", "./absent").expect(2)
    assert result.stderr == "culprit: cannot run ./absent: no such program\n"
    assert result.stdout.count("Submitted") == 1
    assert not slurm.tasks()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--gpus", "9"], "with 9 GPUs a shard (--gpus): sbatch: error"),
        (["--sbatch=--partition=absent"], "invalid partition"),
        (["--sbatch=--gres=gpu:9"], "did not take the job: sbatch: error"),
    ],
)
def test_a_refused_submission_gets_one_message(project, slurm, words, said):
    result = project.run(*ON, *words, "--", "true").expect(2)
    assert said in result.stderr
    assert len(result.output.splitlines()) == 1
    assert not list(result.out.glob("slurm-*"))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([*ON], "needs sbatch, which is not on PATH"),
        ([*ON, "--shard", "1/2"], "cannot be combined with --shard"),
        ([*ON, "--resume"], "cannot be combined with --resume"),
        ([*ON, "--last-failed"], "cannot be combined with --last-failed"),
        ([*ON, "--sbatch=--arr=1-9"], "sbatch's --arr cannot be honoured"),
        ([*ON, "--sbatch=--export=NONE"], "sbatch's --export cannot be honoured"),
        ([*ON, "--sbatch", "-p gpu"], "as in --sbatch=--partition=gpu"),
        ([*ON, "--shards", "1001"], "at most 1000"),
        (["--shards", "2"], "--shards needs --on slurm"),
        (["--on", "pbs"], "expected one of slurm"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(project, words, said):
    result = project.run(*words, "--", shutil.which("true"), env={"PATH": "/absent"}).expect(2)
    assert said in result.stderr
    assert not result.out.exists()


def test_tasks_share_a_process_when_asked(project, slurm):
    env = {"CASES": "A.a=pid A.b=pid A.c=pid", "PIDS": "pids"}
    define(project, *discovered(env["CASES"]))
    project.run(*ON, "--shards", "1", "--share-process", "--", "ctest", env=env).expect(0)
    assert process_count(project) == 1
