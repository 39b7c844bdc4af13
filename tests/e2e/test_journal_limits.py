"""A small journal from a stranger must not cost much memory, and a limit is named."""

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


def test_a_record_past_its_limit_is_refused_by_that_limits_name(project):
    run = json.dumps({"record": "run", "format": 2})
    journal = project.write("in/journal.jsonl", "")
    journal.write_text(f'{run}\n{{"record": "note", "text": "{"x" * (128 << 20)}"}}\n')
    refused = project.culprit("report", "in").expect(2)
    assert "journal.jsonl:2: a record is longer than the limit of 128 MB" in refused.stderr
    journal.write_text(json.dumps({"record": "run", "shard": 1, "shards": 100_001}) + "\n")
    assert "the limit of 100000 shards" in project.culprit("report", "in").expect(2).stderr
