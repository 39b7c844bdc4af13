"""CTest's dashboard step, repeats and records, checked against CTest itself."""

import re
import shutil
import xml.etree.ElementTree as ET

import pytest
from ctest_suites import F, P, S, agree, define, entry
from native_suites import ONCE, gtest, newest_ctest
from repositories import branch_off

MEASURED = '<DartMeasurement name="speed" type="numeric/double">1.5</DartMeasurement>'


def dashboard_of(folder):
    """Without times, and without the variables that CTest lists as unset."""
    tag = (folder / "Testing/TAG").read_text().split()[0]
    site = ET.parse(folder / "Testing" / tag / "Test.xml").getroot()
    tests = {}
    for test in site.findall("Testing/Test"):
        seen = {item.get("name"): item.findtext("Value") for item in test.iter("NamedMeasurement")}
        seen["Execution Time"] = "Execution Time" in seen
        seen["Environment"] = re.sub(r"\n?#.*", "", seen["Environment"])
        seen |= {key: test.findtext(key) for key in ("Path", "FullName", "FullCommandLine")}
        seen["labels"] = [label.text for label in test.iter("Label")]
        seen["output"] = test.findtext("Results/Measurement/Value").split(":")[0]
        tests[test.findtext("Name")] = seen | test.attrib
    records = {
        path.name.replace(tag, "TAG"): re.sub(r".*(time|testing|proc).*\n+", "", path.read_text())
        for path in folder.glob("Testing/Temporary/Last*_*")
    }
    names = [name.text for name in site.findall("Testing/TestList/Test")]
    return site.get("Generator"), names, tests, records


@pytest.mark.parametrize("version", ["distribution", "newest"])
def test_the_dashboard_files_are_the_native_ones(project, version):
    ctest = newest_ctest() if version == "newest" else "ctest"
    define(
        project,
        entry("mode", "env | grep -E '^(CTEST_I|DART|DASHBOARD)' | sort", ENVIRONMENT="A=1;B=2"),
        entry("measured", f"echo '{MEASURED} <&>'", LABELS="a;b", MEASUREMENT="k=v"),
        entry("left-out", "false"),
        entry("bad", "echo no; exit 3", WORKING_DIRECTORY=project.write("sub/file", "").parent),
        entry("off", "true", DISABLED=1),
        entry("skip", "exit 7", SKIP_RETURN_CODE=7),
        entry("crash", "kill -SEGV $$"),
        entry("slow", "exec sleep 30", TIMEOUT=0.3),
    )
    words = [ctest, "--no-compress-output", "-T", "Test", "-E", "left-out"]
    project.call(*words)
    native = dashboard_of(project.path)
    shutil.rmtree(project.path / "Testing")
    project.run(*ONCE, "--", *words).expect(1)
    for ours, theirs in zip(dashboard_of(project.path), native):
        assert ours == theirs


@pytest.mark.parametrize("custom", ["", "set(CTEST_CUSTOM_PRE_TEST true)"])
def test_rerun_failed_reads_and_leaves_ctests_records(project, custom):
    project.write("CTestCustom.cmake", custom)
    define(project, *(entry(name, f"test -e {name}") for name in "abcd"))
    project.write("b", "")
    project.run(*ONCE, "--", "ctest", "-R", "[bcd]", "-T", "Test").expect(1)
    assert list(dashboard_of(project.path)[2]) == ["b", "c", "d"]
    project.write("c", "")
    result = project.run(*ONCE, "--", "ctest", "--rerun-failed").expect(1)
    assert result.statuses == {"c": P, "d": F}
    next(project.path.glob("Testing/Temporary/LastTestsFailed_*")).unlink()
    assert agree(project, "--rerun-failed") == {"d": F}


def test_what_rerun_failed_selects_is_found_on_trunk(project):
    project.write(".gitignore", "Testing\nculprit-out")
    old = entry("old", "echo 'error: old'; false")
    define(project, *(entry(f"t{i}", "true") for i in range(9)), old, entry("fixed", "true"))
    project.commit("trunk")
    project.run("--record", "--", "ctest")
    project.commit(branch="change")
    project.write("Testing/Temporary/LastTestsFailed.log", "10:old\n11:fixed\n")
    result = project.run("--build", "true", "--", "ctest", "--rerun-failed").expect(0)
    assert result.verdicts == {"old": "broken-on-trunk"}


def in_turn(name, *scripts, **properties):
    """Runs the next of the scripts each time, and then stays with the last."""
    cases = "".join(f"{i + 1}) {script};; " for i, script in enumerate(scripts[:-1]))
    script = f"echo >> {name}.tries; case $(wc -l < {name}.tries) in {cases}*) {scripts[-1]};; esac"
    return entry(name, script, **properties)


def take_tries(project):
    tries = {path.stem: len(path.read_text()) for path in project.path.glob("*.tries")}
    for name in tries:
        (project.path / f"{name}.tries").unlink()
    return tries


@pytest.mark.parametrize("mode", ["until-fail", "until-pass", "after-timeout"])
def test_repeats_are_as_many_as_natively_and_end_alike(project, mode):
    define(
        project,
        in_turn("good", "true"),
        in_turn("bad", "false"),
        in_turn("late", "true", "true", "false"),
        in_turn("flaky", "false", "kill -SEGV $$", "true", FIXTURES_SETUP="f"),
        in_turn("user", "true", FIXTURES_REQUIRED="f"),
        in_turn("slow", "exec sleep 30", "true", TIMEOUT=0.5),
        in_turn("skips", "exit 7", SKIP_RETURN_CODE=7),
    )
    flags = ["--repeat", f"{mode}:3", "-j3", "--output-junit", "results.xml"]

    def outcome():
        cases = ET.parse(project.path / "results.xml").iter("testcase")
        return {case.get("name"): case.get("status") for case in cases}, take_tries(project)

    project.call("ctest", *flags)
    native = outcome()
    result = project.run(*ONCE, "--", "ctest", *flags).expect(1)
    assert outcome() == native
    forgiven = [name for name, verdict in result.verdicts.items() if verdict == "flaky"]
    assert forgiven == {"until-pass": ["flaky", "slow"], "after-timeout": ["slow"]}.get(mode, [])


@pytest.mark.parametrize("words", [[gtest], ["sh", "-c", "eval $PROGRAM"]])
def test_a_program_is_forgiven_only_by_a_try_that_passes_whole(project, words):
    define(project, entry("unit", [word() if callable(word) else word for word in words]))
    nth_fails = "echo >> unit.tries; ! echo $FAILING | grep -q $(wc -l < unit.tries)"
    env = {
        "CASES": "A.a=shell A.b=shell A.c=skip",
        "SHELL_ACTION": nth_fails,
        "PROGRAM": str(gtest()),
    }
    run = [*ONCE, "--", "ctest", "--repeat", "until-pass:2"]
    result = project.run(*run, env=env | {"FAILING": "1"}).expect(0)
    assert (result.verdicts, take_tries(project)) == ({"unit/A.a": "flaky"}, {"unit": 4})
    assert result.statuses["unit/A.c"] == S
    project.run(*run, env=env | {"FAILING": "14"}).expect(1)


def test_a_first_try_that_only_the_change_always_fails_blocks(project):
    project.write(".gitignore", "Testing\nculprit-out\ntried")
    define(project, entry("a", "true"), entry("b", "true"))
    branch_off(project)
    define(project, entry("a", "true"), entry("b", "rm tried || ! touch tried"))
    result = project.run("--build", "true", "--", "ctest", "--repeat", "until-pass:2").expect(1)
    assert result.verdicts == {"b": "new"}


def test_a_load_limit_holds_entries_back(project):
    define(project, *(entry(f"t{i}", "mkdir held && sleep 0.1 && rmdir held") for i in range(3)))
    project.run(*ONCE, "--", "ctest", "-j3", "--test-load", "1").expect(0)
