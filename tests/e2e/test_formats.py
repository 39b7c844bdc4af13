"""What a release stored opens whole in this one."""

import json
import shutil

import pytest
from harness import ROOT, Project
from journals import Run, cause

FORMATS = ROOT / "tests/formats"
# Commit f9ff255 recorded `project`, pushed that history, and then ran a change that edits `value`.
FIRST_RELEASE = FORMATS / "version-0.1"
RECORDED_AT = {f"GIT_{role}_DATE": "2026-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}


@pytest.mark.parametrize("stored", sorted(FORMATS.glob("results-*")), ids=lambda path: path.name)
def test_a_released_results_folder_still_gives_its_report(project, stored):
    result = project.culprit("report", stored).expect(1)
    assert result.verdicts == json.loads((stored / "verdicts.json").read_text())
    attempts = (stored / "journal.jsonl").read_text().count('{"record":"attempt"')
    assert sum(len(test["attempts"]) for test in result.report["tests"]) == attempts
    assert "half_x" in result.summary


def assert_kept(old, new, where="report"):
    """`new` may hold further keys."""
    if isinstance(old, dict):
        for key in old.keys() - {"reproduce", "log"}:
            assert key in new, f"{where}.{key}"
            assert_kept(old[key], new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for at, pair in enumerate(zip(old, new)):
            assert_kept(*pair, f"{where}[{at}]")
    else:
        assert old == new, where


def logs_of(folder, report):
    places = [a["log"] for test in report["tests"] for a in test["attempts"] if a.get("log")]
    return [(folder / at["file"]).read_bytes()[at["offset"] :][: at["length"]] for at in places]


def test_the_first_releases_results_keep_every_field_and_log(project):
    stored = FIRST_RELEASE / "results"
    old = json.loads((stored / "report.json").read_text())
    result = project.culprit("report", stored).expect(1)
    assert_kept(old, result.report)
    assert logs_of(result.out, result.report) == logs_of(stored, old) != []


@pytest.mark.parametrize("source", ["file", "ref"])
def test_the_first_releases_configuration_and_history_judge_a_change(project, tmp_path, source):
    shutil.copytree(FIRST_RELEASE / "project", project.path, dirs_exist_ok=True)
    project.env |= RECORDED_AT | {"COUNTER": str(tmp_path / "counter")}
    assert project.commit() == "4641d6116f3064364e1fd5bd9f63c3ef5ec82bd0"
    if source == "file":
        shutil.copy(FIRST_RELEASE / "history.db", project.path)
    else:
        remote = Project(tmp_path / "remote", tmp_path / "home")
        shutil.copytree(FIRST_RELEASE / "history-ref", remote.path, dirs_exist_ok=True)
        remote.git("update-ref", "refs/culprit/history", remote.commit())
        project.culprit("history", "pull", "--remote", remote.path).expect(0)
    shown = project.culprit("history", "show", "*").expect(0).stdout
    assert shown.count("4641d6116f30") == 8
    assert "failed 11 of 31: TimeoutError: the launch took too long" in shown

    project.write("value", "two\n")
    project.commit(branch="change")
    result = project.run("--no-trunk").expect(1)
    assert {name.split("_")[-1]: verdict for name, verdict in result.verdicts.items()} == {
        "value": "new",
        "broken": "broken-on-trunk",
        "flaky": "flaky",
        "parked": "unstable",
    }
    assert result.statuses["check_ops.Ops.test_configured"] == result.statuses["inner"] == "passed"

    project.git("checkout", "-q", "main")
    project.run("--record", "--no-reruns", "--no-trunk")
    assert "failed 7 of 7" in project.culprit("history", "show", "*broken").expect(0).stdout


def test_format_1_is_read_as_what_was_seen_and_written_anew_as_format_2(project):
    run = Run(project.path / "old", advisory=True)
    fault = cause("illegal access", "illegal-access", sticky=True)
    run.fails("T.faults", fault, (1, 1), (0, 1), ending="gpu-fault", note="passed natively")
    run.passes("T.forked", forked=True, gpu="GPU-1", after=[0], method={"tool": "memcheck"})
    result = project.culprit("report", run.add("resume").write()).expect(0)
    assert result.verdicts == {"T.faults": "new"}
    assert [a["side"] for a in result.tests["T.faults"]["attempts"]] == ["change"] * 2 + ["trunk"]
    records = list(map(json.loads, (result.out / "journal.jsonl").read_text().splitlines()))
    first, _, on_trunk, forked = (record for record in records if record["record"] == "attempt")
    assert [record["format"] for record in records if record["record"] == "run"] == [2]
    assert (first["ending"], first["signs"]) == ("passed", ["gpu-fault"])
    assert on_trunk["conditions"] == {"tree": 1}
    assert forked["details"] == {"gpu": "GPU-1"}
    assert forked["conditions"] == {
        "method": {"tool": "memcheck"},
        "start": "collected",
        "after": [0],
    }


def test_a_patched_tree_is_not_trunk_and_attached_files_follow_a_merge(project):
    Run(project.path / "first").passes("T.first", output=b"its own log\n").write()
    run = Run(project.path / "second", format=2)
    run.add("tree", commit="abc", hunks=[{"file": "k.c", "first_line": 1, "last_line": 2}])
    test, why = run.list("T.wrong"), cause("wrong")
    files = [{"name": "trace", "log": 1, "length": 4}]
    run.attempt(test, why, b"text", details={"files": files})
    for tree in (0, 2) * 5:
        run.attempt(test, why, purpose="confirm", conditions={"tree": tree})
    result = project.culprit("report", "first", run.write()).expect(1)
    assert result.verdicts == {"T.wrong": "uncompared"}
    records = map(json.loads, (result.out / "journal.jsonl").read_text().splitlines())
    (attached,) = (record["details"]["files"][0] for record in records if "details" in record)
    assert (result.out / f"logs/{attached['log']}.log").read_text() == "text"
    run.attempt(test, conditions={"tree": 3}).write()
    assert "a damaged attempt record" in project.culprit("report", "second").expect(2).stderr


def test_a_newer_journal_is_refused_and_left_alone(project):
    folder = shutil.copytree(FORMATS / "results-1", project.path / "newer")
    journal = folder / "journal.jsonl"
    text = journal.read_text().replace('"format":1', '"format":3')
    journal.write_text(text)
    for words in (["report"], ["run", "--append"]):
        operands = ["newer"] if words == ["report"] else ["--", "true"]
        result = project.culprit(*words, "--out", "newer", *operands).expect(2)
        assert "a newer culprit wrote this journal" in result.stderr
    assert journal.read_text() == text
