"""The main job's promises that do not depend on one framework."""

import json
import signal
import textwrap

import pytest
import scripted
from gpu_double import PYTHON_PRELUDE, FakeGpus
from harness import PYTEST
from processes import start, survivors, wait_until

OVERLAP = "mkdir busy && sleep 0.05 && rmdir busy || touch overlapped"


def purposes(test):
    return [attempt["purpose"] for attempt in test["attempts"]]


def log_of(result, attempt):
    place = attempt["log"]
    data = (result.out / place["file"]).read_bytes()
    return data[place["offset"] : place["offset"] + place["length"]].decode()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "./missing"], "cannot run ./missing: no such program"),
        (["--", "./data.txt"], "it is not executable"),
        (["--", "/tmp"], "it is a folder"),
        (["true"], "put -- before the command"),
        (["--timout", "3", "--", "true"], "did you mean --timeout?"),
        (["--timeout", "soon", "--", "true"], "--timeout is 'soon'"),
        (["-j", "0", "--", "true"], "-j is '0'"),
        (["--shard", "3/2", "--", "true"], "--shard is '3/2'"),
        (["--framework", "jest", "--", "true"], "unknown framework 'jest'; expected one of pytest"),
        (["--filter", "nothing", "--", "true"], "no test"),
        (["--last-failed", "--", "true"], "not a results folder"),
        ([], "nothing to run"),
    ],
)
def test_bad_input_gets_one_message(project, words, message):
    project.write("data.txt", "")
    result = project.run(*words).expect(2)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_configured_suites_get_their_environment_folder_and_timeout(project):
    project.write("sub/check", '#!/bin/sh\n[ "$COLOUR$SHAPE" = redround ]\n', executable=True)
    project.configure(
        env={"SHAPE": "round"},
        reruns=False,
        suites=[
            {"name": "one", "command": "./check", "directory": "sub", "env": {"COLOUR": "red"}},
            {"name": "two", "command": ["sleep", "100"], "timeout": 0.2},
        ],
    )
    tests = project.run().expect(1).report["tests"]
    assert [(test["suite"], test["status"]) for test in tests] == [
        ("one", "passed"),
        ("two", "failed"),
    ]
    assert tests[1]["cause"]["kind"] == "timeout"
    project.run("--suite", "one").expect(0)
    assert "it has one, two" in project.run("--suite", "three").expect(2).stderr


def test_a_serial_command_stays_serial_reruns_included(project):
    program = scripted.suite(project, a=f"{OVERLAP}; false", b=OVERLAP, c=f"{OVERLAP}; exit 2")
    result = project.run("--", program).expect(1)
    assert "confirm" in purposes(result.tests["S.a"])
    assert not (project.path / "overlapped").exists()


def test_workers_run_side_by_side(project):
    meet = "touch {}; until [ -e a ] && [ -e b ]; do sleep 0.01; done"
    program = scripted.suite(project, a=meet.format("a"), b=meet.format("b"))
    project.run("-j", "2", "--timeout", "30", "--", program).expect(0)


def test_auto_adds_workers_to_a_long_suite_and_none_to_a_short_one(project):
    def workers(cases):
        result = project.run("-j", "auto", "--", scripted.suite(project, **cases)).expect(0)
        journal = (result.out / "journal.jsonl").read_text().splitlines()
        assert len(result.tests) == len(cases)
        return {a["process"] for test in result.tests.values() for a in test["attempts"]}, journal

    assert len(workers(scripted.passing(200))[0]) <= 3
    assert json.loads(workers(scripted.passing(40, "nap 40"))[1][-1])["workers"] > 1


def test_output_belongs_to_its_test(project):
    cases = {f"t{n}": f"echo out-{n}; echo err-{n} >&2" for n in range(20)}
    result = project.run("-j", "3", "--", scripted.suite(project, **cases)).expect(0)
    for n in range(20):
        lines = log_of(result, result.tests[f"S.t{n}"]["attempts"][0]).split()
        assert [line for line in lines if line[3:4] == "-"] == [f"out-{n}", f"err-{n}"]


def test_a_test_that_ignores_sigterm_is_killed_and_rerun_only_a_few_times(project):
    project.write(
        "test_hang.py",
        """
        import signal, time
        def test_stubborn():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(1000)
        def test_after(): pass
        """,
    )
    project.configure(grace=0.1, tests=[{"match": "*stubborn", "timeout": 0.5}])
    result = project.run("--", *PYTEST).expect(1)
    hung = result.tests["test_hang.py::test_stubborn"]
    assert (hung["cause"]["kind"], hung["cause"]["line"]) == ("timeout", 4)
    assert len(hung["attempts"]) <= 4
    assert result.statuses["test_hang.py::test_after"] == "passed"
    assert not survivors(project)


def test_an_opaque_command_is_rerun_once_of_each_kind_or_not_at_all(project):
    script = 'echo "$CUDA_LAUNCH_BLOCKING,$NVFUSER_DISABLE" >>runs; exit 1'
    project.run("--", "sh", "-c", script, env={"NVFUSER_DISABLE": "fma"}).expect(1)
    runs = (project.path / "runs").read_text().split()
    assert runs[:2] == [",fma", ",fma"]
    assert len(runs) == 3
    assert runs[2].startswith("1,fma,parallel_compile")
    (project.path / "runs").unlink()
    project.run("--no-reruns", "--", "sh", "-c", script).expect(1)
    assert len((project.path / "runs").read_text().split()) == 1


def test_a_rejected_switch_is_dropped_and_the_rerun_made_again(project):
    project.write(
        "old_stack",
        """
        #!/bin/sh
        case $NVFUSER_DISABLE in *parallel_compile*)
            echo "RuntimeError: Parsing DISABLE failed. Invalid option: 'parallel_compile'"; exit 1
        esac
        echo "ValueError: the real cause"; exit 1
        """,
        executable=True,
    )
    result = project.run("--", "./old_stack").expect(1)
    assert "the real cause" in result.report["tests"][0]["cause"]["message"]
    assert "parallel_compile, which this version rejects" in result.output


def test_sigterm_leaves_complete_reports_and_resume_finishes(project):
    wait = "touch waiting; [ -e ../go ] || sleep 1000"
    program = scripted.suite(project, a="echo a >>ran", b=wait, c="pass")
    runner = start(project, "run", "--", program)
    wait_until((project.path / "waiting").exists)
    runner.terminate()
    assert runner.wait(60) == 128 + signal.SIGTERM
    report = json.loads((project.path / "culprit-out/report.json").read_text())
    assert [test["status"] for test in report["tests"]] == ["passed", "not-run", "not-run"]
    assert not survivors(project)
    assert "another command" in project.run("--resume", "--", "true").expect(2).stderr
    project.write("../go", "")
    assert set(project.run("--resume", "--", program).expect(0).statuses.values()) == {"passed"}
    assert (project.path / "ran").read_text() == "a\n"


def test_a_deadline_reports_in_time_and_is_not_green(project):
    program = scripted.suite(project, a="pass", b="sleep 1000")
    result = project.run("--deadline", "4", "--", program).expect(3)
    assert result.statuses == {"S.a": "passed", "S.b": "not-run"}
    assert "deadline" in result.output
    assert "`S.b` was still running after" in result.summary


def test_filters_fail_fast_and_last_failed(project):
    program = scripted.suite(project, a1="pass", a2="false", b1="nap 2000", b2="pass")
    listed = project.culprit("list", "--filter", "S.?1", "--exclude", "*b*", "--", program)
    assert listed.expect(0).stdout == "S.a1\n"
    result = project.run("--fail-fast", "--no-reruns", "--", program).expect(1)
    assert list(result.statuses.values()) == ["passed", "failed", "not-run", "not-run"]
    again = project.run("--last-failed", "--no-reruns", "--", program).expect(1)
    assert again.statuses == {"S.a2": "failed"}


def test_append_keeps_an_earlier_failure_in_the_exit_status(project):
    project.run("--suite", "bad", "--no-reruns", "--", "false").expect(1)
    result = project.run("--append", "--suite", "good", "--", "true").expect(1)
    assert [test["suite"] for test in result.report["tests"]] == ["bad", "good"]
    assert len(project.run("--", "true").expect(0).report["tests"]) == 1


def test_shards_cover_each_test_once_and_a_missing_one_is_named(project):
    program = scripted.suite(project, **scripted.passing(2))
    for shard in "123":
        project.run("--shard", f"{shard}/3", "--out", shard, "--", program).expect(0)
    merged = project.culprit("report", "--out", "all", "1", "2", "3").expect(0)
    assert sorted(test["name"] for test in merged.report["tests"]) == ["S.t0", "S.t1"]
    assert "2" in project.culprit("report", "--out", "some", "1", "3").expect(3).stdout


def test_a_plan_balances_shards_and_history_starts_long_tests_first(project):
    program = scripted.suite(project, **scripted.passing(9), slow="nap 1100")
    project.commit()
    project.run("--record", "--", program).expect(0)
    project.culprit("history", "plan", "plan.json").expect(0)

    def shards(*flags):
        return [
            project.culprit("list", f"--shard={n}/2", *flags, "--", program).stdout for n in "12"
        ]

    assert "S.slow\n" in shards("--plan", "plan.json")
    assert shards() == shards("--history", "none.db")
    assert "history plan FILE" in project.run("--plan", "no.json", "--", program).expect(2).stderr
    result = project.run("-j", "2", "--", program).expect(0)
    assert result.tests["S.slow"]["attempts"][0]["process"] == 1


def test_precompiling_comes_first_and_its_errors_are_not_failures(project):
    suite = {"name": "s", "command": "test -e cache", "precompile": "touch cache; exit 7"}
    project.configure(suites=[suite], reruns=False)
    project.run("--cold-cache").expect(1)
    project.run().expect(0)


def test_tests_never_see_the_token_and_reports_never_show_a_secret(project):
    env = {"CULPRIT_TOKEN": "forge-token-123", "DB_PASSWORD": "hunter2-hunter2"}
    script = 'echo "ValueError: [$CULPRIT_TOKEN] [$DB_PASSWORD]"; exit 1'
    result = project.run("--", "sh", "-c", script, env=env).expect(1)
    assert "[] [***]" in result.report["tests"][0]["cause"]["message"]
    for file in result.out.rglob("*.*"):
        assert b"hunter2" not in file.read_bytes(), file
    assert "hunter2" not in result.output


def test_a_serial_run_keeps_its_order_after_a_gpu_fault(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus").env
    project.write(
        "test_order.py",
        PYTHON_PRELUDE
        + textwrap.dedent("""
        import pytest
        @pytest.mark.parametrize("n", range(12))
        def test_n(n):
            print(n, file=open("order", "a"))
            cuda.cuInit(0)
            cuda.fake_launch(700 if n == 2 else 0)
        """),
    )
    project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert (project.path / "order").read_text().split() == [str(n) for n in range(12)]
