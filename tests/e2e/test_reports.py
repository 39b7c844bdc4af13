"""What the four files and the terminal say about given results."""

import json
import re
import shlex
import subprocess
from xml.etree import ElementTree

import jsonschema
from harness import CULPRIT, ROOT
from journals import COMMIT, HOSTILE, Run, cause, hostile_run, typical_run

SCHEMA = json.loads((ROOT / "configs/schemas/report.schema.json").read_text())
FILES = ("report.json", "junit.xml", "summary.md", "report.html")


def report(project, run, *flags, **options):
    return project.culprit("report", *flags, run.write(), **options)


def junit_children(result):
    cases = ElementTree.parse(result.out / "junit.xml").iter("testcase")
    return {case.get("name"): [c.tag for c in case if c.tag != "system-out"] for case in cases}


def test_json_follows_the_schema_and_points_into_the_logs(project):
    result = report(project, typical_run(project.path / "in")).expect(1)
    jsonschema.validate(result.report, SCHEMA)
    test = result.tests["tests/test_fuse.py::test_softmax"]
    assert (test["suite"], test["status"], test["verdict"]) == ("kernels", "failed", "new")
    place = [test["cause"][key] for key in ("kind", "file", "line", "kernel")]
    assert place == ["compile-error", "kernels/softmax.cu", 27, None]
    attempt = test["attempts"][test["cause_attempt"]]
    assert (attempt["side"], attempt["purpose"], attempt["tool"]) == ("change", "diagnose", None)
    assert "serial-compile" in attempt["switches"]
    log = attempt["log"]
    output = (result.out / log["file"]).read_bytes()[log["offset"] :][: log["length"]]
    assert output.decode() == test["cause"]["message"]
    assert (result.report["exit_status"], result.report["totals"]["blocking"]) == (1, 4)


def test_summary_has_one_entry_for_each_cause_with_its_platforms(project):
    first = typical_run(project.path / "a").write()
    second = typical_run(project.path / "b", "NVIDIA A100", faulty=False).write()
    where = ["--forge", "gitea", "--api-url", "http://127.0.0.1:9/api/v1", "--repo", "o/r"]
    result = project.culprit("report", *where, first, second).expect(1)
    opening, fault, rest = re.split(r"^#### ", result.summary, flags=re.M)
    compile_error, folded = rest.split("<details>", 1)
    assert opening.startswith("### ❌ Cannot merge: 5 new failures")
    assert "in kernel `gather_rows`" in fault
    assert f"/{COMMIT}/csrc/gather.cu#L41)" in fault
    assert "`NVIDIA H100`; not seen on `NVIDIA A100`" in fault
    assert "out = gather(table, index)" in fault and "ops.py" not in fault
    assert fault.count("culprit repro") == 1
    assert "`NVIDIA H100`, `NVIDIA A100` (all)" in compile_error
    assert "a compile worker failed" in compile_error
    assert folded.count("(**flaky**): failed 9 of 30 runs here, 14 of 50 on trunk") == 2
    assert "1 test fixed: `tests/test_scan.py::test_empty`" in folded
    assert result.stdout.splitlines()[-1].startswith("Cannot merge: 5 new failures")


def test_faults_in_different_kernels_stay_apart_across_runs(project):
    for name in ("a", "b"):
        run = Run(project.path / name, platform={"gpu": name})
        run.fails("T.t", cause("illegal access", "illegal-access", kernel=f"kernel_{name}"))
        run.write()
    summary = project.culprit("report", "a", "b").summary
    assert "`kernel_a`" in summary and "`kernel_b`" in summary


def test_a_green_run_is_one_line_that_still_names_what_ran_again(project):
    run = Run(project.path / "in").passes("A.a")
    again = run.list("A.innocent")
    run.attempt(again, cause("fault"), displaced=True, note="another test's fault hit it")
    run.attempt(again).add("difference", kind="vanished", suite="unit", name="A.gone")
    run.add("health", gpu="GPU-7", problem="1 uncorrected ECC error")
    result = report(project, run).expect(0)
    (line,) = result.summary.splitlines()
    assert line.startswith("✅ **Can merge:** 2 passed.")
    assert "`A.gone`" in line and "`A.innocent`: another test's fault hit it" in line
    assert "A.innocent: another test's fault hit it" in result.stdout
    assert "`GPU-7` failed a health check: 1 uncorrected ECC error" in line
    assert "GPU-7" in result.stdout
    assert result.tests["A.innocent"]["attempts"][0]["displaced"]


def test_a_bare_exit_status_shows_the_tests_own_last_words(project):
    run = Run(project.path / "in")
    output = b"early\n" + b"step\n" * 20 + b"last words\nculprit: the GPU was idle\n"
    run.fails("script", cause("exit status 1", vague=True), output=output)
    summary = report(project, run).expect(1).summary
    assert "#### Failure (new)" in summary and "  | last words\n```" in summary
    assert "early" not in summary


def test_five_thousand_failures_fit_with_the_blocking_ones_first(project):
    run = Run(project.path / "in")
    for i in range(3):
        run.fails(f"Old.t{i}", cause(f"old {i}"), trunk=(5, 5))
    for i in range(5000):
        run.fails(f"New.{'é' * 40}{i}", cause(f"check {i} " + "x" * 300), (0, 0), (0, 0))
    result = report(project, run).expect(1)
    summary = result.summary
    assert 60000 < len(summary.encode()) <= 65000
    named = len(set(re.findall(r"`New\.é+(\d+)`", summary)))
    assert f"{5000 - named:,} more blocking failures and 3 non-blocking failures" in summary
    assert "Old." not in summary
    assert summary.count("<details>") == summary.count("</details>")
    assert len(result.stdout.splitlines()) < 300


def test_junit_passes_only_what_is_excused_and_marks_reruns(project):
    run = Run(project.path / "in").passes("passes").passes("skips", ending="skipped")
    run.fails("new", cause("a"))
    run.fails("passes_on_retry_unexcused", cause("b"), here=(1, 5), trunk=(0, 0))
    run.flakes("flaky", cause("c"))
    run.list("never_ran")
    assert junit_children(report(project, run).expect(1)) == {
        "passes": [],
        "skips": ["skipped"],
        "new": ["failure"] + ["rerunFailure"] * 5,
        "passes_on_retry_unexcused": ["failure", "rerunFailure"],
        "flaky": ["flakyFailure"] * 10,
        "never_ran": ["error"],
    }


def test_an_untrusted_run_is_green_nowhere(project):
    run = Run(project.path / "in", {"listed": 2}, shard=1, shards=2).passes("A.a")
    result = report(project, run).expect(3)
    (reason,) = result.report["distrust"]
    assert result.report["result"] == "untrusted"
    assert "cannot be trusted" in result.summary.splitlines()[0]
    assert reason in result.stdout and "shard" in result.summary
    assert ["error"] in junit_children(result).values()


def test_hostile_text_stays_text(project):
    result = report(project, hostile_run(project.path / "in")).expect(1)
    jsonschema.validate(result.report, SCHEMA)
    assert HOSTILE in result.tests and HOSTILE in junit_children(result)
    assert result.report["runs"][0]["url"] is None
    assert not re.search(r"^\s*::|##\[|[\x00-\x08\x0b-\x1f]", result.output, flags=re.M)
    assert not re.search(r"^/|javascript:", result.summary, flags=re.M)
    command = result.tests[HOSTILE]["reproduce"]
    assert command in result.stdout and command in result.summary
    shown = project.call("sh", "-c", f"culprit() {{ printf '%s\\n' \"$@\"; }}; {command}")
    assert shown.stdout.splitlines() == shlex.split(command)[1:]
    assert shown.stdout.splitlines()[1] == f"--test={HOSTILE}"
    assert not (project.path / "pwned").exists()


def test_a_journal_with_every_string_missing_still_reports(project):
    run = Run(project.path / "in", dict.fromkeys(("name", "framework", "command")), revision=None)
    test = run.fails(
        None, {"frames": [{}], "marks": [{}]}, log=7, log_length=2**62, duration=-1e300
    )
    run.add("evidence", test=test, failures=[{}]).add("difference").attempt(
        run.list(None), {"a": 1}
    )
    result = report(project, run).expect(1)
    jsonschema.validate(result.report, SCHEMA)
    assert result.report["totals"]["failed"] == 2
    assert "(null)" not in result.stdout + "".join((result.out / f).read_text() for f in FILES)


def test_secrets_are_redacted_even_when_colour_splits_them(project):
    secret = "s3cr<e>t-value"
    run = Run(project.path / "in", {"command": ["./unit", secret]})
    output = f"key {secret[:3]}\x1b[1m{secret[3:]}".encode()
    run.fails(f"T.{secret}", cause(f"sent {secret}", vague=True), output=output)
    result = report(project, run, env={"DEPLOY_TOKEN": secret}).expect(1)
    for text in (result.output, *((result.out / name).read_text() for name in FILES)):
        assert "t-value" not in text and "sent ***" in text


def test_a_report_that_cannot_be_written_is_never_exit_0(project):
    folder = Run(project.path / "culprit-out").passes("A.a").write()
    with open("/dev/full", "w") as full:
        words = [CULPRIT, "report", "--out", folder, folder]
        done = subprocess.run(words, env=project.env, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 3 and b"standard output" in done.stderr
    (folder / "junit.xml").unlink()
    (folder / "junit.xml/file").mkdir(parents=True)
    result = project.culprit("report", folder).expect(3)
    assert "junit.xml" in result.stderr and result.statuses == {"A.a": "passed"}
