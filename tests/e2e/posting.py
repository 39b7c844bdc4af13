"""For tests of posting: results folders whose every fact can be chosen, and CI jobs."""

import itertools
import json
import re

import yaml
from harness import ROOT
from mock_forges import HEAD, PR, TOKEN

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
serial = itertools.count(1)


def results(project, failures=0, *, commit=HEAD, suite="unit", cause=None, end=None, **facts):
    """One passing test and some failing ones. `end` is False for a runner that was killed."""
    number = next(serial)
    revision = {"commit": commit} if commit else {}
    run = {"id": f"run{number}", "started_at": 1000 + number, "revision": revision, **facts}
    records = [
        {"record": "run", "format": 1, **run},
        {"record": "suite", "suite": 0, "name": suite, "command": ["./t"], "listed": failures + 1},
        {"record": "test", "name": "passes"},
        {"record": "attempt", "test": 0, "ending": "passed", "process": 1},
    ]
    for n in range(1, failures + 1):
        why = {"kind": "assertion", "message": f"check {n} is é wrong " + "✗" * 100}
        why |= {"file": "src/k.cu", "line": n, "marks": [{"signature": f"check {n}"}]}
        failed = {"test": n, "ending": "failed", "process": 1, "cause": why | (cause or {})}
        records += [{"record": "test", "name": f"fails_{n}"}, {"record": "attempt", **failed}]
    if end is not False:
        records.append({"record": "end", **(end or {})})
    folder = project.path / f"results {number}"
    folder.mkdir()
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (folder / "journal.jsonl").write_text("".join(lines))
    return folder


def post(project, folder, *flags, token=TOKEN, env=None):
    """The short timeout also shortens the pauses between tries."""
    usual = {"CULPRIT_TOKEN": token, "CULPRIT_POST_TIMEOUT": "30"}
    return project.culprit("post", folder, *flags, env=usual | (env or {}))


def actions(project, forge, event=None, **variables):
    """The variables of a GitHub Actions job; by default, of one for the mock's pull request."""
    usual = {"pull_request": {"number": PR, "head": {"sha": HEAD}, "base": {"ref": "main"}}}
    file = project.path.parent / f"event{next(serial)}.json"
    file.write_text(json.dumps(usual if event is None else event))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": forge.api_url,
        "GITHUB_SERVER_URL": forge.url,
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_EVENT_PATH": str(file),
        "GITHUB_WORKFLOW": "CI",
        "GITHUB_JOB": "gpu",
        "GITHUB_RUN_ID": "100",
        "GITHUB_RUN_ATTEMPT": "1",
        "GITHUB_TOKEN": TOKEN,
        "CULPRIT_TOKEN": "",
    } | variables


def run_action(project, env, step="run", **inputs):
    """Runs one of the action's shell steps with the variables that action.yml gives it."""
    values = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | inputs
    scripts = [each for each in ACTION["runs"]["steps"] if "run" in each]
    chosen = scripts[step != "install"]
    given = {"ACTION_STEP": step, "ACTION_TRUNK": "main", "RUNNER_TEMP": str(project.path.parent)}
    given |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_EVENT_NAME": "pull_request"}
    given |= {"ACTION_MATRIX": "null"}
    for name, value in chosen["env"].items():
        if found := re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", value):
            given[name] = values[found[1]]
    return project.call("bash", "-c", chosen["run"], env=given | env)
