"""A small journal from a stranger must not cost much memory."""

import json


def report_on(project, runs, process):
    records = [
        {"record": "run", "format": 1},
        {"record": "suite", "name": "unit"},
        {"record": "test", "name": "t"},
        {"record": "attempt", "ending": "passed", "process": process},
        {"record": "end"},
    ]
    project.write("in/journal.jsonl", "".join(json.dumps(each) + "\n" for each in records) * runs)
    return project.culprit("report", "in")


def test_many_runs_cannot_each_claim_a_huge_process_number(project):
    assert len(report_on(project, runs=400, process=30).expect(0).report["tests"]) == 400
    refused = report_on(project, runs=400, process=99_999).expect(2)
    assert "far more processes than attempts" in refused.stderr
    assert "in/journal.jsonl:" in refused.stderr
