"""A project's own description of a runner; and the loader, the schema and the manual agree."""

import json
import re

import jsonschema
import pytest
from harness import ROOT
from native_suites import ONCE, entries, log_of
from repositories import branch_off

SCHEMA = json.loads((ROOT / "configs/schemas/runner.schema.json").read_text())
MANUAL = (ROOT / "docs/contributing/runners.md").read_text()
EXAMPLE = re.search(r"```jsonc\n(.*?)```", MANUAL, re.DOTALL)[1]
OPS = json.loads(re.sub(r" // .*", "", EXAMPLE))["runners"][0]
SHIPPED = sorted((ROOT / "configs/runners").glob("*.json"))
RUNNER = """
    #!/bin/sh
    names=$(echo "$@" | sed s/--list//)
    for test in ${names:-$(ls tests)}; do
        case "$*" in *--list) echo $test; continue;; esac
        echo "RUN $test"
        if . ./tests/$test; then echo "PASS $test"; else echo "FAIL $test"; status=1; fi
    done
    exit $status
"""


def write_ops(project, **tests):
    project.write("culprit.json", EXAMPLE)
    project.write("run_ops", RUNNER, True)
    project.write(".gitignore", "culprit-out")
    for name, script in tests.items():
        project.write(f"tests/{name}", script)


def test_the_manuals_example_is_compared_with_trunk(project):
    write_ops(project, a="echo 'error: old'; false", b="true", c="true")
    branch_off(project)
    write_ops(project, b="echo dying; kill -SEGV $$")
    result = project.run("--build", "true", "--", "./run_ops").expect(1)
    assert result.verdicts == {"a": "broken-on-trunk", "b": "new"}
    assert result.statuses["c"] == "passed"
    assert log_of(result, "b").startswith("dying")
    assert project.run("--framework", "ops", "--", "./run_ops", "c").expect(0).statuses == {
        "c": "passed"
    }


@pytest.mark.parametrize("script", ["echo PASS b; false", "trap 'exit 3' EXIT"])
def test_output_cannot_make_a_failed_run_green(project, script):
    write_ops(project, a="true", b=script)
    assert len(entries(project.run(*ONCE, "--", "./run_ops").expect(1))) == 1


def test_a_test_that_the_runner_never_reports_did_not_run(project):
    write_ops(project, a="true", b="true")
    project.write("run_ops", RUNNER.replace('echo "RUN', '[ $test = b ] && continue; echo "RUN'))
    result = project.run(*ONCE, "--", "./run_ops").expect(3)
    assert result.statuses == {"a": "passed", "b": "not-run"}


def test_a_failure_of_a_test_that_was_listed_as_disabled_counts(project):
    write_ops(project, a="true", off="false")
    lines = [{"means": "disabled", "match": "^(?<test>off)$"}, *OPS["list"]["lines"]]
    project.configure(runners=[OPS | {"list": {"words": "--list", "lines": lines}}])
    assert len(entries(project.run(*ONCE, "--", "./run_ops").expect(1))) == 1


def complaint(project, description):
    project.write("culprit.json", '{"runners": ["ci/ops.json"]}')
    project.write("ci/ops.json", json.dumps(description, indent=1))
    found = re.search(r"ci/ops\.json:(\d+): (.*)", project.culprit("history", "flaky").stderr)
    lines = (project.path / "ci/ops.json").read_text().splitlines()
    return found and (lines[int(found[1]) - 1].strip(), found[2])


def listing(**line):
    return {"list": {"words": "--list", "lines": [{"means": "test", "match": "(?<test>.)"} | line]}}


@pytest.mark.parametrize(
    ("change", "line", "words"),
    [
        ({"selct": "x"}, '"selct"', 'did you mean "select"'),
        ({"select": "--only"}, '"select"', "needs {id} or {ids}"),
        ({"select": ["{id}", "{test}"]}, '"{test}"', "unknown placeholder {test}"),
        ({"name": "command"}, '"name"', "one test"),
        ({"tests_run": "fast"}, '"tests_run"', "one of in-turn"),
        ({"outcomes": {"OK": "good"}}, '"OK"', "one of passed"),
        ({"failure_statuses": [0]}, "0", "from 1 to 255"),
        ({"flags": [{"names": "list"}]}, "{", "does not start with -"),
        ({"run": {"words": "{log}"}}, '"words"', "unknown placeholder {log}"),
        ({"run": {}}, '"run"', 'a line that means "end"'),
        (listing(match="(?<test>"), '"match"', "invalid regular expression"),
        (listing(match="(?<tests>.)"), '"match"', "did you mean <test>"),
        (listing(match=".*"), "{", "needs a group"),
        (listing(means="end"), '"means"', 'can mean "end"'),
        (listing(id="{file}"), '"id"', "unknown placeholder {file}"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(project, change, line, words):
    found, message = complaint(project, OPS | change)
    assert found.startswith(line)
    assert words in message


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_description_passes_the_checks_that_a_projects_does(project, path):
    description = json.loads(path.read_text())
    jsonschema.validate(description, SCHEMA)
    assert complaint(project, description) is None


def objects_of(schema, place):
    """Each kind of object, and how to put one into a description."""
    schema = SCHEMA["$defs"]["line"] if schema.get("$ref", "").endswith("line") else schema
    if "items" in schema:
        yield from objects_of(schema["items"], lambda it: place([it]))
    if "properties" in schema:
        yield schema, place
        for key, inner in schema["properties"].items():
            yield from objects_of(inner, lambda it, key=key: place({key: it}))


def test_all_three_list_the_same_keys(project):
    for schema, place in objects_of(SCHEMA, lambda it: it):
        listed = complaint(project, place({"zzzzzzzzzzzz": 1}))[1].split(" takes ")[1]
        assert listed.split(", ") == list(schema["properties"])
        for key, value in schema["properties"].items():
            for word in [key, *value.get("enum", [])]:
                assert word == "$schema" or re.search(rf"`(\w+\.)?{word}`", MANUAL), word
            if "enum" in value:
                assert ", ".join(value["enum"]) in complaint(project, place({key: "?"}))[1]


def test_a_script_that_starts_it_gets_its_summary_and_status(project):
    write_ops(project, a="true", b="false")
    ending = {"summary": {"passed": "{passed} of {total} good\n"}, "failure_statuses": [7, 1]}
    project.configure(runners=[OPS | ending])
    project.write(
        "ci.sh", "#!/bin/sh\n./run_ops --list >seen\n./run_ops >>seen\necho $? >>seen", True
    )
    result = project.run(*ONCE, "--", "./ci.sh")
    assert (result.statuses["a"], result.statuses["b"]) == ("passed", "failed")
    assert (project.path / "seen").read_text() == "a\nb\n1 of 2 good\n7\n"
