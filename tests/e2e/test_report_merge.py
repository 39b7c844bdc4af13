"""`culprit report`: merging results folders and other runners' JUnit files."""

import shutil

import pytest
from harness import PYTEST
from journals import HOSTILE, Run, cause, hostile_run


def failing_folder(project, name, **facts):
    run = Run(project.path / name, **facts)
    run.fails(f"T.{name}", cause(name), output=f"output of {name}".encode())
    return run.write()


def first_output(result, name):
    log = result.tests[name]["attempts"][0]["log"]
    return (result.out / log["file"]).read_text()[log["offset"] :][: log["length"]]


def test_the_merged_folder_stands_alone(project):
    inputs = [failing_folder(project, name) for name in "ab"]
    project.culprit("report", *inputs).expect(1)
    for folder in inputs:
        shutil.rmtree(folder)
    result = project.culprit("report", "--out", "again", "culprit-out").expect(1)
    assert [first_output(result, f"T.{name}") for name in "ab"] == ["output of a", "output of b"]


@pytest.mark.parametrize("order", [("a", "b", "./a/"), ("b", "copy", "a")])
def test_the_output_may_be_an_input_and_a_run_counts_once(project, order):
    shutil.copytree(failing_folder(project, "a"), project.path / "copy")
    failing_folder(project, "b")
    for _ in range(2):
        result = project.culprit("report", "--out", "a", *order).expect(1)
        assert result.report["totals"]["tests"] == 2
        assert [first_output(result, f"T.{n}") for n in "ab"] == ["output of a", "output of b"]
        assert len(list((result.out / "logs").iterdir())) == 2


def test_a_killed_run_is_recovered_in_place_and_its_resumed_copy_wins(project):
    run = Run(project.path / "culprit-out").passes("T.done")
    pending = run.list("T.pending")
    journal = run.write(ended=False) / "journal.jsonl"
    journal.write_text(before := journal.read_text() + '{"record":"attem')
    result = project.culprit("report", "culprit-out").expect(3)
    assert result.statuses == {"T.done": "passed", "T.pending": "not-run"}
    assert "`T.pending`" in result.summary and journal.read_text() == before
    run.folder = project.path / "resumed"
    run.attempt(pending).write()
    assert (
        project.culprit("report", "culprit-out", "resumed").expect(0).report["totals"]["tests"] == 2
    )


def test_a_job_that_died_at_its_start_is_not_left_out(project):
    project.write("dead/journal.jsonl", "")
    Run(project.path / "fine").passes("T.a").write()
    project.culprit("report", "fine", "dead").expect(3)
    project.culprit("report", "culprit-out").expect(3)


@pytest.mark.parametrize("linked", ["logs", "logs/1.log"])
def test_links_in_a_folder_are_not_followed(project, linked):
    folder = failing_folder(project, "a")
    project.write("private/logs/1.log", "private words")
    (folder / linked).rename(project.path / "moved")
    (folder / linked).symlink_to(project.path / "private" / linked)
    result = project.culprit("report", folder).expect(1)
    files = [path for path in result.out.rglob("*") if path.is_file()]
    assert not any("private wor" in path.read_text() for path in files)


def test_bad_input_is_named_and_earlier_results_stay(project):
    project.culprit("report", failing_folder(project, "a"))
    project.write("cut.xml", "<testsuite>\n<testcase")
    (project.path / "empty").mkdir()
    for word, complaint in {
        "missing.xml": "missing.xml",
        "cut.xml": "cut.xml:2",
        "empty": "not a results folder",
        "culprit-out/junit.xml": "its own input",
    }.items():
        result = project.culprit("report", "a", word).expect(2)
        assert complaint in result.stderr
        assert result.statuses == {"T.a": "failed"}
    assert "needs" in project.culprit("report").expect(2).stderr


def test_pytests_own_file_gives_node_ids_and_causes(project):
    project.write(
        "tests/test_a.py",
        """
        import pytest
        class TestGroup:
            @pytest.mark.parametrize("x", ["a.b"])
            def test_passes(self, x): pass
        def test_fails(): raise KeyError("\\x1b[1mlost")
        @pytest.mark.xfail
        def test_expected(): assert False
        """,
    )
    for family in ("xunit1", "xunit2"):
        project.call(*PYTEST, "--junitxml=a é.xml", "-o", f"junit_family={family}", "--rootdir=.")
        result = project.culprit("report", "a é.xml", "./a é.xml").expect(1)
        assert result.statuses == {
            "tests/test_a.py::TestGroup::test_passes[a.b]": "passed",
            "tests/test_a.py::test_fails": "failed",
            "tests/test_a.py::test_expected": "skipped",
        }
        failed = result.tests["tests/test_a.py::test_fails"]
        assert (failed["verdict"], failed["reproduce"]) == ("uncompared", None)
        assert "KeyError" in failed["cause"]["message"] and failed["cause"]["line"] == 5
        assert result.report["totals"]["tests"] == 3


def test_ctests_own_file_fails_a_test_that_could_not_start(project):
    project.write(
        "CTestTestfile.cmake",
        """
        add_test(passes true)
        add_test(missing ./no_such_program)
        add_test(skips false)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
        add_test(disabled false)
        set_tests_properties(disabled PROPERTIES DISABLED ON)
        """,
    )
    project.call("ctest", "--output-junit", "ctest.xml")
    assert project.culprit("report", "ctest.xml").expect(1).statuses == {
        "passes": "passed",
        "missing": "failed",
        "skips": "skipped",
        "disabled": "skipped",
    }


def test_a_folder_stands_for_the_results_in_it(project):
    project.write("all/a.xml", "<testsuite><testcase name='a'/></testsuite>")
    project.write("all/gpu/b.XML", "<testsuite><testcase name='b' status='failed'/></testsuite>")
    project.write("all/coverage.xml", "<?xml version='1.0'?><!DOCTYPE c SYSTEM 'c'><coverage/>")
    project.write("all/notes.txt", "no XML")
    failing_folder(project, "c")
    (project.path / "c").rename(project.path / "all/c")
    for _ in range(2):
        result = project.culprit("report", "--out", "all/merged", "all").expect(1)
        assert result.statuses == {"a": "passed", "b": "failed", "T.c": "failed"}
    assert "another folder" in project.culprit("report", "--out", "all", "all").expect(2).stderr


@pytest.mark.parametrize("text", ["", "<testsu", "<Catch2TestRun/>", "PK\3\4", None])
def test_no_results_in_a_folder_are_passed_over(project, text):
    project.write("all/a.xml", "<testsuite><testcase name='a'/></testsuite>")
    if text is None:
        (project.path / "all/b.xml").symlink_to("a.xml")
    else:
        project.write("all/b.xml", text)
    assert "all/b.xml" in project.culprit("report", "all").expect(2).stderr


def test_an_imported_retry_passes_and_repeated_names_stay_apart(project):
    cases = "<testcase name='t'><flakyFailure message='once'/></testcase><testcase name='t'/>"
    project.write("a.xml", f"<testsuite>{cases}</testsuite>")
    result = project.culprit("report", "a.xml").expect(0)
    assert [test["status"] for test in result.report["tests"]] == ["passed", "passed"]
    assert "retried" in result.summary
    assert 'classname="a.xml (repeat 1)"' in (result.out / "junit.xml").read_text()


def test_our_own_junit_file_reads_back(project):
    ours = project.culprit("report", hostile_run(project.path / "in").write())
    again = project.culprit("report", "--out", "again", ours.out / "junit.xml").expect(1)
    assert again.statuses == ours.statuses
    assert again.tests[HOSTILE]["suite"] == HOSTILE
