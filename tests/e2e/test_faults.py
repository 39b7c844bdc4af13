"""Whatever the machine or a test does, no result is lost and nothing turns green by mistake."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cxx
import pytest
import scripted
from harness import CULPRIT, PYTEST, Project
from processes import start, survivors, wait_until

KILLS = 100
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
AS_USER = NOBODY if os.getuid() == 0 else []
# LeakSanitizer needs descriptors, a thread and ptrace, which these tests take away.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}


def finished_in_journal(out):
    journal = out / "journal.jsonl"
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    records = [json.loads(line) for line in lines]
    attempts = [r for r in records if r["record"] == "attempt" and "purpose" not in r]
    return records, {attempt.get("test", 0) for attempt in attempts}


def test_sigkill_at_any_moment_loses_nothing(project, tmp_path):
    cases = scripted.passing(12, "nap 3") | {"t4": "setsid sleep 1000 &", "t7": "crash"}
    command = ["-j", "2", "--no-reruns", "--", scripted.suite(project, **cases)]
    expected = {f"S.{name}": "failed" if name == "t7" else "passed" for name in cases}
    (tmp_path / "tmp").mkdir()
    project.env |= {"TMPDIR": str(tmp_path / "tmp")} | NO_LEAK_CHECK
    began = time.monotonic()
    assert project.run(*command).statuses == expected
    whole_run, moments, caught_midway = time.monotonic() - began, random.Random(7), 0
    for slot in range(KILLS):
        shutil.rmtree(project.path / "culprit-out")
        runner = start(project, "run", *command)
        time.sleep(moments.uniform(slot, slot + 1) * whole_run / KILLS)
        runner.kill()
        runner.wait()
        records, finished = finished_in_journal(project.path / "culprit-out")
        if records and records[-1]["record"] != "end":
            caught_midway += 1
            recovered = project.culprit("report", "--out", "recovered", "culprit-out")
            statuses = list(recovered.statuses.values())
            assert len(statuses) - statuses.count("not-run") == len(finished)
            assert recovered.status == (1 if "failed" in statuses else 3), recovered.output
        resumed = project.run("--resume", *command).expect(1)
        assert [len(test["attempts"]) for test in resumed.report["tests"]] == [1] * len(cases)
        assert resumed.statuses == expected
    assert caught_midway >= 10
    wait_until(lambda: not survivors(project))
    assert not [path for path in (tmp_path / "tmp").iterdir() if any(path.iterdir())]


def test_forked_workers_and_daemons_die_with_the_runner(project):
    project.write(
        "test_wait.py",
        """
        import os, time
        def test_wait():
            os.system("setsid sleep 1000 & touch waiting")
            time.sleep(1000)
        """,
    )
    runner = start(project, "run", "--", *PYTEST, start_new_session=True)
    wait_until((project.path / "waiting").exists)
    os.killpg(runner.pid, 9)
    runner.wait()
    wait_until(lambda: not survivors(project))


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_a_full_disk_is_never_green(project):
    program = scripted.suite(project, **scripted.passing(3, "head -c 400000 /dev/zero"))
    result = project.run("--", program, preexec_fn=limited(resource.RLIMIT_FSIZE, 600000))
    assert "cannot write culprit-out/logs/1.log: File too large" in result.expect(3).stderr


def test_reports_that_cannot_be_written_are_never_green(project):
    result = project.run("--", "mkdir", "-p", "culprit-out/report.json/inside").expect(3)
    assert "report.json" in result.stderr


def test_a_closed_standard_output_is_never_green(project):
    reader, writer = os.pipe()
    os.close(reader)
    runner = start(project, "run", "--", "true", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert b"cannot write to standard output" in runner.communicate(timeout=60)[1]
    assert runner.returncode == 3
    assert json.loads((project.path / "culprit-out/report.json").read_text())["tests"]


@pytest.mark.parametrize("limit", [6, 9, 12, 16])
def test_running_out_of_descriptors_is_never_green(project, limit):
    program = scripted.suite(project, **scripted.passing(16, "nap 200"))
    limit_files = limited(resource.RLIMIT_NOFILE, limit)
    result = project.run("-j", "8", "--", program, preexec_fn=limit_files, env=NO_LEAK_CHECK)
    assert result.status in (1, 3), result.output
    assert "Too many open files" in result.output
    assert not survivors(project)


@pytest.fixture
def public():
    """A project that an ordinary user can reach, with its own copy of the binary and no home."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    project = Project(folder / "project", folder / "home")
    shutil.copy(CULPRIT, folder)
    folder.chmod(0o755)
    project.path.chmod(0o777)
    project.env = {"PATH": "/usr/bin:/bin"} | NO_LEAK_CHECK
    yield project
    shutil.rmtree(folder)


def test_an_ordinary_user_with_no_home(public):
    done = public.call(*AS_USER, "../culprit", "run", "--", "true")
    assert done.returncode == 0, done.stderr
    done = public.call(*AS_USER, "../culprit", "run", "--out", "/usr/results", "--", "true")
    assert done.returncode == 3
    assert "/usr/results: Permission denied" in done.stderr


def test_running_out_of_processes_is_never_green(public):
    done = public.call(*AS_USER, "prlimit", "--nproc=1", "../culprit", "run", "--", "true")
    assert done.returncode == 3
    assert "cannot start a process" in done.stderr


def test_as_process_one_it_reaps_and_obeys_sigterm(project):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if project.call(*container, "true").returncode != 0:
        pytest.skip("this machine does not allow process namespaces")
    program = scripted.suite(project, a="(sleep 1000 &)", b="kill -TERM 1; sleep 1000", c="pass")
    done = project.call(*container, CULPRIT, "run", "--", program, env=NO_LEAK_CHECK)
    assert done.returncode == 143, done.stderr
    report = json.loads((project.path / "culprit-out/report.json").read_text())
    assert [test["status"] for test in report["tests"]] == ["passed", "not-run", "not-run"]


REFUSE_PIDFD = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
  struct sock_filter steps[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_pidfd_open, 0, 1),
    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 99;
  return execv(argv[1], argv + 1);
}
"""


def test_a_sandbox_that_refuses_pidfd_open(project):
    sandbox = cxx.program("sandbox", cxx.source("sandbox.c", REFUSE_PIDFD))
    done = project.call(sandbox, CULPRIT, "run", "--", scripted.suite(project, a="pass"))
    assert done.returncode == 0, done.stderr


def test_the_results_folder_never_loses_other_files(project):
    project.write("mine/notes.txt", "keep")
    project.write("mine/logs/build.log", "keep")
    for _ in range(2):
        project.run("--out", "mine", "--", "true").expect(0)
    assert (project.path / "mine/notes.txt").read_text() == "keep"
    assert (project.path / "mine/logs/build.log").read_text() == "keep"
    assert not (project.path / "mine/.gitignore").exists()
    project.write("theirs/junit.xml", "keep")
    assert "junit.xml" in project.run("--out", "theirs", "--", "true").expect(2).stderr
    assert (project.path / "theirs/junit.xml").read_text() == "keep"


def test_two_runs_in_one_checkout_do_not_collide(project):
    script = "touch waiting; until [ -e go ]; do sleep 0.02; done"
    first = start(project, "run", "--", "sh", "-c", script)
    wait_until((project.path / "waiting").exists)
    assert "another culprit" in project.run("--", "false").expect(2).stderr
    project.run("--out", "second", "--", "touch", "go").expect(0)
    assert first.wait(60) == 0


def peak_memory_mb(project, *words):
    runner = start(project, "run", *words, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    _, status, usage = os.wait4(runner.pid, 0)
    runner.returncode = status
    assert status == 0
    return usage.ru_maxrss / 1024


def test_a_flood_of_output_keeps_only_its_ends(project):
    gigabytes = os.environ.get("FLOOD_GB", "1")
    flood = f"echo head-mark; head -c {gigabytes}G /dev/zero; echo tail-mark"
    program = scripted.suite(project, flood=flood, after="pass")
    assert peak_memory_mb(project, "--", program) < 100
    log = (project.path / "culprit-out/logs/1.log").read_bytes()
    assert len(log) < 5 << 20
    assert b"head-mark" in log
    assert b"tail-mark" in log


MISBEHAVIOUR = {
    "prints_binary": "os.write(1, bytes(range(256)) * 99)",
    "forges_results": r"""os.write(1, b'\x1e' + b'0' * 38 + b'0010.{"event":"done"}\n')""",
    "daemonises": "os.system('setsid sh -c \"while :; do echo noise; sleep .01; done\" &')",
    "floods_descriptors": "flood()",
    "reads_input": "assert os.read(0, 1) == b''",
    "closes_the_channel": "close_pipes()",
    "kills_its_parent": "os.kill(os.getppid(), 9); time.sleep(0.3)",
    "kills_its_group": "os.killpg(0, 9)",
}
MISBEHAVING_SUITE = """
import contextlib, os, stat, time
def pipes():
    for fd in range(3, 64):
        with contextlib.suppress(OSError):
            if stat.S_ISFIFO(os.fstat(fd).st_mode):
                yield fd
def flood():
    for fd in pipes():
        with contextlib.suppress(OSError):
            os.write(fd, b'{"event":"end","id":0,"ending":"failed"}\\n' * 100000)
def close_pipes():
    for fd in pipes():
        if os.readlink(f"/proc/self/fd/{fd}").endswith("channel") and os.get_blocking(fd):
            os.dup2(os.open("/dev/null", os.O_WRONLY), fd)
"""


@pytest.mark.parametrize("fork", [True, False])
def test_misbehaviour_changes_no_other_result(project, fork):
    tests = "".join(
        f"def test_{name}(): {body}\ndef test_after_{name}(): pass\n"
        for name, body in MISBEHAVIOUR.items()
    )
    project.write("test_bad.py", MISBEHAVING_SUITE + tests + "def test_last(): assert 0\n")
    project.configure(suites=[{"name": "s", "command": PYTEST, "fork": fork}], reruns=False)
    statuses = project.run(input="typed").expect(1).statuses
    failed = {name.split("::test_")[-1] for name in statuses if statuses[name] != "passed"}
    assert failed - {"kills_its_parent"} == {"kills_its_group", "last"}
    assert len(statuses) == 2 * len(MISBEHAVIOUR) + 1
    assert not survivors(project)


def test_a_native_test_that_kills_its_parent_harms_no_other(project):
    kill_keeper = "setsid sleep 1000 & kill -9 $(ps -o ppid= -p $PPID); sleep 5"
    program = scripted.suite(project, a="pass", b=kill_keeper, c="pass")
    result = project.run("--no-reruns", "--", program).expect(1)
    assert result.statuses == {"S.a": "passed", "S.b": "failed", "S.c": "passed"}
    assert not survivors(project)


def test_when_every_test_crashes_the_run_ends_with_one_cause(project):
    program = scripted.suite(project, **scripted.passing(20000, "crash"))
    result = project.run("--", program).expect(1)
    assert 25 <= len(result.verdicts) < 100
    assert result.summary.count("\n#### ") == 1
    assert "the rest were not run" in result.output


@pytest.mark.parametrize("framework", ["pytest", "gtest"])
def test_a_suite_that_crashes_before_its_first_test_is_one_failure(project, framework):
    project.write("conftest.py", "import os; os.abort()")
    project.write("broken", "#!/bin/sh\nkill -SEGV $$\n", executable=True)
    command = [sys.executable, "-m", "pytest"] if framework == "pytest" else ["./broken"]
    (entry,) = project.run("--framework", framework, "--", *command).expect(1).report["tests"]
    assert (entry["scope"], entry["verdict"]) == ("collection", "uncompared")


def test_a_cancellation_that_reaches_the_test_first_blames_nobody(project):
    program = scripted.suite(project, a="pass", b="echo $PPID >pid.new; mv pid.new pid; sleep 1000")
    runner = start(project, "run", "--", program)
    wait_until((project.path / "pid").exists)
    os.kill(int((project.path / "pid").read_text()), signal.SIGTERM)
    time.sleep(0.05)
    runner.terminate()
    assert runner.wait(60) == 143
    report = json.loads((project.path / "culprit-out/report.json").read_text())
    assert [test["status"] for test in report["tests"]] == ["passed", "not-run"]
