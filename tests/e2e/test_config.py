"""The loader, the schema and the manual agree on culprit.json."""

import json
import random
import re

import jsonschema
import pytest
from harness import ROOT

SCHEMA = json.loads((ROOT / "configs/schemas/config.schema.json").read_text())
MANUAL = (ROOT / "docs/configuration.md").read_text()
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA, format_checker=jsonschema.FormatChecker())

# For each kind of object: its schema, the least that it holds, and its place in a file.
OBJECTS = {
    "top": (SCHEMA, {}, lambda it: it),
    "suite": (SCHEMA["$defs"]["suite"], {"name": "s", "command": "c"}, lambda it: {"suites": [it]}),
    "rule": (SCHEMA["$defs"]["rule"], {"match": "m"}, lambda it: {"tests": [it]}),
    "quarantine": (
        SCHEMA["$defs"]["quarantined"],
        {"test": "t", "reason": "r"},
        lambda it: {"quarantine": [it]},
    ),
}
VALUES = [None, True, 0, 1, 2.0, 0.5, 1e9, " ", "auto", "2027-01-31", "2027-02-30", []]
VALUES += [["a", ""], [""], ["a", 1], {"A": "b", "N": 1, "U": None}, {"A": True}, {"A=": ""}]


def complaint(project, document):
    """What the loader says against it, through a command that needs nothing else."""
    text = document if isinstance(document, str) else json.dumps(document)
    project.write("culprit.json", text)
    done = project.culprit("history", "flaky")
    found = re.search(r"culprit\.json:\d+: .*", done.stderr)
    assert not found or done.status == 2
    return found and found[0]


@pytest.mark.parametrize("kind", OBJECTS)
def test_all_three_list_the_same_keys(project, kind):
    schema, least, place = OBJECTS[kind]
    listed = complaint(project, place(least | {"zzzzzzzzzzzz": 1})).split(" takes ")[1]
    assert listed.split(", ") == list(schema["properties"])
    assert [key for key in schema["properties"] if f"`{key}`" not in MANUAL] == []
    for needed in least:
        without = place({key: value for key, value in least.items() if key != needed})
        assert not VALIDATOR.is_valid(without)
        assert "needs" in complaint(project, without)


@pytest.mark.parametrize("kind", OBJECTS)
def test_the_loader_accepts_what_the_schema_does(project, kind):
    schema, least, place = OBJECTS[kind]
    for value in VALUES:
        taken = [k for k in schema["properties"] if VALIDATOR.is_valid(place(least | {k: value}))]
        if taken:
            assert complaint(project, place(least | dict.fromkeys(taken, value))) is None


@pytest.mark.parametrize("kind", OBJECTS)
def test_the_loader_refuses_what_the_schema_does(project, kind):
    """For each key, a sample of the values that look most like those it takes."""
    schema, least, place = OBJECTS[kind]
    for key in schema["properties"]:
        documents = [(type(value), place(least | {key: value})) for value in VALUES]
        taken = {of for of, document in documents if VALIDATOR.is_valid(document)}
        refused = [(of, document) for of, document in documents if not VALIDATOR.is_valid(document)]
        random.Random(key).shuffle(refused)
        for _, document in sorted(refused, key=lambda each: each[0] not in taken)[:3]:
            assert complaint(project, document), document


def test_the_manuals_example_loads(project):
    assert complaint(project, re.search(r"```jsonc\n(.*?)```", MANUAL, re.DOTALL)[1]) is None


def test_an_unknown_framework_is_named_with_its_line(project):
    project.write(
        "culprit.json", '{"suites": [{"name": "s", "command": "true",\n"framework": "x"}]}'
    )
    assert "culprit.json:2: unknown framework 'x'" in project.run().expect(2).stderr
