"""What a release stored opens whole in this one."""

import json
import shutil

import pytest
from harness import ROOT

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize("stored", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_released_results_folder_still_gives_its_report(project, stored):
    result = project.culprit("report", stored).expect(1)
    assert result.verdicts == json.loads((stored / "verdicts.json").read_text())
    attempts = (stored / "journal.jsonl").read_text().count('{"record":"attempt"')
    assert sum(len(test["attempts"]) for test in result.report["tests"]) == attempts
    assert "half_x" in result.summary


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
