"""Catch2 2 and 3, and doctest."""

import xml.etree.ElementTree as ET

import pytest
from native_suites import (
    ONCE,
    catch2_v2,
    catch2_v3,
    doctest,
    junit_statuses,
    log_of,
    process_count,
    use_fake_gpu,
)

P, F, S = "passed", "failed", "skipped"
PROGRAMS = {"catch2-v2": catch2_v2, "catch2-v3": catch2_v3, "doctest": doctest}
every = pytest.mark.parametrize("name", PROGRAMS)
catch2 = pytest.mark.parametrize("name", ["catch2-v2", "catch2-v3"])


def run(project, program, cases, *flags, options=ONCE):
    return project.run(*options, "--", program, *flags, env={"CASES": cases, "PIDS": "pids"})


def xml_flags(name, file):
    return ["-r=xml", f"-o={file}"] if name == "doctest" else ["-r", "xml", "-o", file]


def xml_statuses(path):
    def status(case):
        result = case[-1].attrib
        if "false" in (result.get("success"), result.get("test_case_success")):
            return F
        return P if result.get("skips", "0") == "0" else S

    return {case.get("name"): status(case) for case in ET.parse(path).iter("TestCase") if len(case)}


@every
def test_each_ending_of_a_test(project, name):
    use_fake_gpu(project)
    expected = {
        "a=pass": P,
        "b=fail+fatal": F,
        "c=forge+fail": F,
        "d=fail+crash": F,
        "e=exit": F,
        "f=throw": F,
        "g=fault": F,
        "h=fork": P,
        "i=close": P,
        "j=sections": F,
        "k=pass": P,
    }
    result = run(project, PROGRAMS[name](), " ".join(expected)).expect(1)
    assert result.statuses == {case[0]: status for case, status in expected.items()}
    assert result.tests["g"]["cause"]["kind"] == "illegal-access"
    assert result.tests["d"]["attempts"][0]["ending"] == "crashed"
    assert result.tests["b"]["cause"]["file"].endswith("_scenarios.cc")
    assert "CHECK( 1 + 1 == 3 )" in log_of(result, "b")
    assert "fatal & <final>" in log_of(result, "b")
    assert "CHECK( 1 + 1 == 3 )" in log_of(result, "d")
    assert "the context" in log_of(result, "j")


@every
def test_a_forked_child_ends_with_its_test(project, name):
    cases = "a=child-ends-with:0 b=child-ends-with:1+only-parent-passes c=pid"
    run(project, PROGRAMS[name](), cases).expect(0)
    assert process_count(project) == 1


@every
@pytest.mark.parametrize(("action", "status"), [("abandon-quietly", 0), ("abandon", 1)])
def test_leaving_after_the_last_test(project, name, action, status):
    project.env["STEPS"] = f"run.end={action}"
    result = run(project, PROGRAMS[name](), "a=pass b=pass").expect(status)
    assert list(result.statuses.values()) == [P, P] + [F] * status


@pytest.mark.parametrize("program", [catch2_v2, doctest])
def test_a_static_program(project, program):
    result = run(project, program("-static"), "a=pass b=fail c=crash d=pass").expect(1)
    assert result.statuses == {"a": P, "b": F, "c": F, "d": P}


@every
def test_odd_names_can_be_selected(project, name):
    names = ["a, b", 'say "x"', "~not", "#hash", "back\\slash", "exclude:it", "é<&>", "v[0]|", "z*"]
    cases = "\n".join(["first=crash", *(f"{each}=fail" for each in names)])
    result = run(project, PROGRAMS[name](), cases, options=()).expect(1)
    assert list(result.statuses) == ["first", *names]
    assert all(result.tests[each]["attempts"][0]["ending"] == F for each in names)
    for each in names:
        plain = project.culprit("repro", "--print", each, env={"CASES": cases}).expect(0).stdout
        env = {"CASES": cases.replace("crash", "pass")}
        assert "1 failed" in project.call("sh", "-c", plain, env=env).stdout, plain


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *((name, flags) for name in ["catch2-v2", "catch2-v3"] for flags in [
            [], ["[gpu]"], ["a,hidden"], ["~[gpu]", "-d", "yes", "-si"], ["--order=lex"],
            ["b", "-c", "good"],
        ]),
        ("catch2-v3", ["--order", "decl", "--shard-count", "2", "--shard-index", "1"]),
    ],
)  # fmt: skip
def test_catch2_agrees_with_its_own_runner(project, name, flags):
    cases = "a[gpu]=pass b[gpu]=sections hidden[.]=fail c[!mayfail]=fail d[!shouldfail]=pass e=skip"
    assert_agreement(project, name, cases, flags)


@pytest.mark.parametrize(
    "flags",
    [[], ["-tc=a,b"], ["--test-case-exclude=b"], ["-f=2", "-l=3"], ["-ns"], ["-sc=good", "-q=0"]],
)
def test_doctest_agrees_with_its_own_runner(project, flags):
    assert_agreement(project, "doctest", "a=warn s=skip b=sections c=may-fail+fail d=pass", flags)


def assert_agreement(project, name, cases, flags):
    program = PROGRAMS[name]()
    project.call(program, *flags, *xml_flags(name, "native.xml"), env={"CASES": cases})
    expected = xml_statuses(project.path / "native.xml")
    result = run(
        project, program, cases, *flags, *xml_flags(name, "ours.xml"), options=(*ONCE, "-j2")
    )
    assert expected
    assert {
        test: status for test, status in result.statuses.items() if test != "s" or status != S
    } == expected
    assert xml_statuses(project.path / "ours.xml") == expected


@every
def test_tests_share_a_process_and_the_junit_file_covers_crashes(project, name):
    flags = ["-r=junit", "-o=out/j.xml"]
    run(project, PROGRAMS[name](), "a=pid b=pid+fail c=crash d=pass", *flags).expect(1)
    assert junit_statuses(project.path / "out/j.xml") == {"a": P, "b": F, "c": F, "d": P}
    assert process_count(project) == 1


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("catch2-v2", "--list-tests"),
        ("catch2-v2", "--no-such-flag"),
        ("catch2-v3", "--no-such-flag"),
        ("doctest", "--count"),
    ],
)
def test_flags_are_refused_by_name(project, name, flag):
    assert flag in run(project, PROGRAMS[name](), "a=pass", flag).expect(2).stderr


@every
def test_a_reporter_that_cannot_be_written_is_refused(project, name):
    assert "tap" in run(project, PROGRAMS[name](), "a=pass", "-r=tap").expect(2).stderr


@catch2
def test_catch2_behind_a_wrapper_keeps_what_a_test_printed(project, name):
    project.write("wrapper", f'#!/bin/sh\necho hello\n{PROGRAMS[name]()} "$@"\n', True)
    options = (*ONCE, "--framework", "catch2")
    result = run(project, "./wrapper", "a=crash b=cout+fail c=pass", options=options).expect(1)
    assert result.statuses == {"a": F, "b": F, "c": P}
    assert "said through cout" in log_of(result, "b")


def test_twins_and_a_batch_that_only_skips(project):
    result = run(project, catch2_v3(), "t[x]=crash t[y]=skip").expect(1)
    assert [test["status"] for test in result.report["tests"]] == [F, S]
    result = run(project, doctest(), "t=crash t=pass").expect(1)
    assert [test["status"] for test in result.report["tests"]] == [F, P]
