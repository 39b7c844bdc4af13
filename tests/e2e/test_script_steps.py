"""Scripts of several steps: an excused test hides no other step, and noise blocks nothing."""

import cxx
import pytest
from harness import CULPRIT
from repositories import branch_off

BUILD = ["--build", "true"]
OUTSIDE = "(outside any test)"
JUNIT = """
#!/bin/sh
echo '<testsuite><testcase name="known">
<failure message="2 is not 3"/></testcase><testcase name="good"/></testsuite>' >r.xml
"""


@pytest.fixture(autouse=True)
def no_bytecode(project):
    """A file that is rewritten within a second, at the same size, would keep its old bytecode."""
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"


def script_suite(project, script, **keys):
    suite = {"name": "s", "command": ["./run"], "junit": ["r.xml"], "framework": "command"}
    project.configure(suites=[suite], **keys)
    project.write("run", f"#!/bin/sh\n{script}\n", executable=True)


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ("exit 1", 0),
        ("echo 'AssertionError: 2 is not 3'; echo 'retrying after an error'; exit 1", 0),
        ("python -c 'import a_missing_module'", 1),
        ("echo 'int x = y;' | cc -c -xc -", 1),
        ("./no_such_program", 1),
        ("sh -c 'kill -SEGV $$'; exit $?", 1),
        ("echo 'CUDA error: an illegal memory access was encountered'; exit 1", 1),
    ],
)
def test_an_excused_junit_failure_does_not_account_for_another(project, rest, status):
    project.configure(suites=[{"name": "s", "command": ["./run"], "junit": ["r.xml"]}])
    project.write("run", JUNIT + "exit 1", executable=True)
    branch_off(project)
    project.write("run", JUNIT + rest, executable=True)
    verdicts = project.run(*BUILD).expect(status).verdicts
    assert verdicts.pop("known") == "broken-on-trunk"
    assert len(verdicts) == status


def test_an_excuse_does_not_cover_output_that_was_dropped(project):
    project.configure(suites=[{"name": "s", "command": ["./run"], "junit": ["r.xml"]}])
    project.write("run", JUNIT + "exit 1", executable=True)
    branch_off(project)
    project.write("run", JUNIT + "seq 1200000; exit 1", executable=True)
    assert "the middle of its output was dropped" in project.run(*BUILD).expect(3).summary


NOISY_FAILURES = """
    import logging, pytest, traceback
    @pytest.fixture
    def broken(): raise OSError("no data")
    def test_set_up(broken): pass
    def test_good(): pass
    class TestOps:
        @pytest.mark.parametrize("shape", ["2 x 3"])
        def test_known(self, shape):
            try: {}["key"]
            except KeyError: traceback.print_exc(), logging.exception("ignored")
            assert shape == "3 x 2"
    """
TWO_STEPS = "pytest test_a.py --junitxml=a.xml; first=$?; pytest test_b.py && exit $first"


@pytest.mark.parametrize(
    ("on_trunk", "here", "verdicts"),
    [("1", "1", []), ("1", "2", ["new"]), ("2", "2", ["broken-on-trunk"])],
)
def test_a_step_that_writes_no_junit_file_is_judged_by_itself(project, on_trunk, here, verdicts):
    command = ["sh", "-c", TWO_STEPS]
    suite = {"name": "s", "command": command, "junit": ["a.xml"], "framework": "command"}
    project.configure(suites=[suite])
    project.write("test_a.py", NOISY_FAILURES)
    project.write("test_b.py", f"def test_other(): assert {on_trunk} == 1")
    branch_off(project)
    project.write("test_b.py", f"def test_other(): assert {here} == 1")
    result = project.run(*BUILD).expect(int("new" in verdicts))
    assert list(result.verdicts.values()) == [*verdicts, "broken-on-trunk", "broken-on-trunk"]
    if verdicts:
        assert result.report["tests"][0]["cause"]["file"] == "test_b.py"


def test_a_script_that_stops_at_an_excused_failure_is_not_green(project):
    project.configure(suites=[{"name": "s", "command": ["./run"], "junit": ["r.xml", "later.xml"]}])
    project.write("run", JUNIT + "exit 1", executable=True)
    branch_off(project)
    result = project.run(*BUILD).expect(1)
    assert result.verdicts == {"known": "broken-on-trunk", "JUnit files": "uncompared"}
    assert "later.xml" in result.tests["JUnit files"]["cause"]["message"]


ALIKE = """
    import os, pytest
    @pytest.mark.parametrize("device", [os.environ.get("DEVICE", "cpu")])
    def test_add(device):
        assert device == os.environ.get("WANTED", "gpu"), "not close"
        assert not os.path.exists("regressed"), "another way"
    """


@pytest.mark.parametrize(
    "step",
    [
        "python check.py",
        "DEVICE=gpu pytest test_a.py",
        "WANTED=cpu pytest test_a.py",
    ],
    ids=["same words", "another parameter", "same test"],
)
def test_a_step_that_fails_much_as_an_excused_case_does(project, step):
    script_suite(project, f"pytest test_a.py --junitxml=r.xml; {step}; exit 1")
    project.write("test_a.py", ALIKE)
    project.write("check.py", "import os\nassert not os.path.exists('regressed'), 'not close'")
    branch_off(project)
    project.write("regressed", "")
    verdicts = project.run(*BUILD).expect(1).verdicts
    assert verdicts == {"./run": "new", "test_a.py::test_add[cpu]": "broken-on-trunk"}


def test_the_step_that_trunk_does_not_fail_is_named(project):
    script_suite(project, "sh report; ls /nonexistent; grep -q 1 got; exit 1")
    project.write("report", JUNIT)
    project.write("got", "1")
    project.commit()
    project.run("--record")
    project.write("got", "2")
    project.commit(branch="change")
    script = project.run().expect(1).tests["./run"]
    assert script["cause"]["message"].startswith("a step failed with exit status 1: grep -q 1 got")


def test_steps_that_differ_only_in_a_quoted_word_are_told_apart(project):
    script_suite(project, 'sh report; grep -q "a ok" got; grep -q "b ok" got; ls /none; exit 1')
    project.write("report", JUNIT)
    project.write("got", "b ok")
    project.commit()
    project.run("--record")
    project.write("got", "a ok")
    project.commit(branch="change")
    assert project.run().expect(1).verdicts["./run"] == "new"


def test_a_scripts_own_error_is_compared_beside_an_excused_suite(project):
    script = "#!/bin/sh\npytest test_a.py || s=1\npython own.py || s=1\nexit $s"
    project.write("run", script, executable=True)
    project.write("test_a.py", "def test_known(): assert 1 == 2\ndef test_ok(): pass")
    project.write("own.py", "print('error:', open('got').read(), flush=True)\nraise OSError('no')")
    project.write("got", "no such kernel")
    project.commit()
    project.run("--record", "--", "./run")
    project.commit(branch="change")
    project.run("--", "./run").expect(0)
    project.write("got", "result mismatch in matmul")
    assert project.run("--", "./run").expect(1).verdicts["./run"] == "new"


NOISE = """
    import logging, pytest
    def test_known(): raise RuntimeError("\\x1b[31mred\\x1b[0m alert")
    def test_falls_back():
        try: import a_missing_module
        except ImportError: logging.exception("falling back")
    @pytest.mark.xfail
    def test_expected(): assert [1] == [2]
    """


@pytest.mark.parametrize(
    "flags", ["-rA", "-o log_cli=true", "--xfail-tb -rx", "--tb=line", "--tb=native", "--color=yes"]
)
def test_what_tests_print_is_no_failure_of_the_script(project, flags):
    quarantine = [{"test": "*known", "reason": "known"}]
    script_suite(project, f"pytest {flags} --junitxml=r.xml", quarantine=quarantine, reruns=False)
    project.write("test_a.py", NOISE)
    result = project.run().expect(0)
    assert result.verdicts == {"test_a.py::test_known": "unstable"}
    assert "red alert" in result.tests["test_a.py::test_known"]["cause"]["message"]


def test_a_step_after_the_last_printed_test_is_not_that_tests_noise(project):
    script = "pytest -rP --junitxml=r.xml; python -c 'import another_module'"
    script_suite(project, script, quarantine=[{"test": "*known", "reason": "known"}], reruns=False)
    project.write("test_a.py", NOISE)
    assert "another_module" in project.run().expect(1).tests["./run"]["cause"]["message"]


@pytest.mark.parametrize(
    ("flags", "test", "told"),
    [("", "raise ValueError(1)", "during collection"), ("-x", ALIKE, "stopping after")],
    ids=["collection", "first failure"],
)
def test_pytest_that_stops_early_inside_a_script_is_not_excused(project, flags, test, told):
    script_suite(project, f"pytest {flags} --junitxml=r.xml")
    project.write("test_a.py", test)
    project.write("test_b.py", "def test_never_run(): assert False")
    branch_off(project)
    script = project.run(*BUILD).expect(3).tests["./run"]
    assert script["verdict"] == "broken-on-trunk"
    assert told in script["cause"]["message"]


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("{runner} || s=1\ncmp -s got want || s=1\nexit $s", 1),
        ("cmp -s got want || s=1\n{runner} || s=1\nexit $s", 1),
        ("cmp -s got want || true\n{runner}", 0),
        ("grep -q never got\n{runner}", 0),
        ("set -eu\ncd .\n{runner}\ncmp -s got want", 3),
        ("set -eu\n{runner}\necho done", 0),
        ("{runner} --failfast", 3),
        ("cd . && {runner} &&\n  cmp -s got want", 3),
        ("grep -q never got && cmp got want\n{runner} && s=0 || s=1\nexit $s", 0),
        ("set -e\ncd . && {runner}\ncmp -s got want", 3),
    ],
)
def test_a_step_that_is_silent_or_never_reached(project, script, status):
    script_suite(project, script.format(runner="python runner.py --junit r.xml"))
    project.write("runner.py", "import os, sys\nos.system('sh report')\nsys.exit(1)")
    project.write("report", JUNIT)
    project.write("got", "1")
    project.write("want", "1")
    branch_off(project)
    project.write("got", "2")
    result = project.run(*BUILD).expect(status)
    assert result.verdicts["known"] == "broken-on-trunk"
    if status == 1:
        assert "cmp -s got want" in result.tests["./run"]["cause"]["message"]


SILENT = 'read got <got; [ "$got" = 1 ] || s=1'
MAKEFILE = """
all: test
test:
\tsh unit
outer:
\t$(MAKE) all
sound: test
\ttest -f got
later: test
\tgrep -q 1 got
twice: test
\tsh unit
stranger: test
\tsed s/known/other/ r.xml >r2.xml
converted: raw report
raw:
\texit 1
\texit 1
report:
\tsh unit || true
"""


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (f"sh unit; s=$?; {SILENT}; exit $s", 3),
        (f"exec bash -c 'set -o pipefail; sh unit | cat; s=$?; {SILENT}; exit $s'", 3),
        ("sh unit; s=$?; [ -f got ] || s=1; exit $s", 0),
        ("if [ -f ran ]; then sh flake; else touch ran; sh unit; fi", 0),
        ("sh draft; s=$?; mv draft.tmp r.xml; exit $s", 0),
        (f"sh draft; s=$?; mv draft.tmp r.xml; {SILENT}; exit $s", 3),
        ("sh unit; s=$?; sh draft || s=1; echo '<testsuite/>' >r2.xml; exit $s", 3),
        ("sh unit & a=$!; sh other & b=$!; sleep 0.1; wait $a || s=1; wait $b || s=1; exit $s", 0),
        ("make", 0),
        ("make -k outer", 0),
        ("make sound", 0),
        ("make later", 3),
        ("make test && make -C missing", 3),
        ("make twice", 3),
        ("make stranger", 3),
        ("make -k converted; exit $?", 3),
    ],
)
def test_a_script_must_succeed_with_its_excused_failures_out_of_the_way(project, script, status):
    suite = {"name": "s", "command": ["./run"], "junit": ["r*.xml"], "framework": "command"}
    quarantine = [{"test": "known", "reason": "known"}]
    project.configure(suites=[suite], quarantine=quarantine, reruns=False)
    project.write("run", f"#!/bin/sh\n{script}\n", executable=True)
    project.write("unit", JUNIT + "exit 1")
    project.write("draft", JUNIT.replace("r.xml", "draft.tmp") + "exit 1")
    project.write("other", JUNIT.replace("r.xml", "r2.xml") + "exit 1")
    project.write("flake", JUNIT.replace('good"/>', 'good"><failure/></testcase>') + "exit 1")
    (project.path / "Makefile").write_text(MAKEFILE)
    project.write("got", "2")
    result = project.run().expect(status)
    assert result.verdicts == {"known": "unstable"}
    assert ("with them out of the way" in result.summary) == (status == 3)


@pytest.mark.parametrize(("got", "status"), [("1", 0), ("2", 1)])
def test_a_step_that_fails_once_is_not_taken_for_a_runner_that_is_a_script(project, got, status):
    script_suite(project, "sh unit; s=$?; mv got old; cp want got; cmp -s old want || s=1; exit $s")
    project.write("unit", JUNIT + "exit 1")
    project.write("want", "1")
    project.write("got", "1")
    branch_off(project)
    project.write("got", got)
    assert project.run(*BUILD).expect(status).verdicts["known"] == "broken-on-trunk"


DRIVER = """
import os, subprocess, sys
unit = ["sh", "unit"]
sys.exit(({}) or open("got").read() != "1")
"""


@pytest.mark.parametrize(
    ("step", "got", "status"),
    [
        ("subprocess.call(unit)", "1", 0),
        ("subprocess.call(unit)", "2", 3),
        ("subprocess.check_call(unit)", "2", 3),
        ("os.system('sh unit') != 0", "2", 3),
        ("subprocess.call(['false']) and open('r.xml', 'w').write(open('xml').read())", "1", 0),
        ("open('r.xml', 'w').write(open('xml').read()) and subprocess.call(['false']) + 1", "1", 0),
    ],
)
def test_so_must_a_driver_in_another_language(project, step, got, status):
    suite = {"name": "s", "command": ["python", "ci.py"], "junit": ["r.xml"]}
    project.configure(suites=[suite], quarantine=[{"test": "known", "reason": "known"}])
    project.write("ci.py", DRIVER.format(step))
    project.write("unit", JUNIT + "exit 1")
    project.write("xml", JUNIT.split("'")[1])
    project.write("got", got)
    project.run("--no-reruns").expect(status)


@pytest.mark.parametrize(("got", "status"), [("1", 0), ("2", 3)])
def test_so_must_one_that_writes_to_a_new_folder_each_time(project, got, status):
    suite = {"name": "s", "command": ["./run"], "junit": ["run-*/r.xml"]}
    project.configure(suites=[suite], quarantine=[{"test": "known", "reason": "known"}])
    script = f"#!/bin/sh\nmkdir run-$$; (cd run-$$; sh ../unit); s=$?; {SILENT}; exit $s"
    project.write("run", script, executable=True)
    project.write("unit", JUNIT + "exit 1")
    project.write("got", got)
    project.run("--no-reruns").expect(status)


@pytest.mark.parametrize(("got", "status"), [("1", 0), ("2", 3)])
def test_so_must_one_that_also_starts_a_suite(project, got, status):
    suite = {"name": "s", "command": ["./run"], "junit": ["a.xml", "r.xml"]}
    project.configure(suites=[suite], quarantine=[{"test": "*known", "reason": "known"}])
    script = f"#!/bin/sh\npytest --junitxml a.xml || exit 1\nsh unit; s=$?; {SILENT}; exit $s"
    project.write("run", script, executable=True)
    project.write("unit", JUNIT + "exit 1")
    project.write("test_a.py", "def test_known(): assert 1 == 2\ndef test_ok(): pass")
    project.write("got", got)
    project.run("--no-reruns").expect(status)


def test_a_run_that_is_stopped_during_that_check_is_finished_by_resume(project, tmp_path):
    stop = f"mkdir {tmp_path}/once && kill -TERM $(cat {tmp_path}/pid) && sleep 60"
    quarantine = [{"test": "known", "reason": "known"}]
    script_suite(project, f"sh unit || exit 1\n{stop}\ntrue", quarantine=quarantine, reruns=False)
    project.write("unit", JUNIT + "exit 1")
    project.call("sh", "-c", f'echo $$ >{tmp_path}/pid; exec "$0" run', CULPRIT)
    assert "no time to run it without" in (project.path / "culprit-out/summary.md").read_text()
    project.run("--resume").expect(0)


def test_a_passing_run_tells_of_a_pattern_that_nothing_writes(project):
    command = ["sh", "-c", "echo '<testsuite><testcase name=\"a\"/></testsuite>' >r.xml"]
    project.configure(suites=[{"name": "s", "command": command, "junit": ["r.xml", "gpu/*.xml"]}])
    assert "wrote no gpu/*.xml" in project.run().expect(0).output


KNOWN = "#include <gtest/gtest.h>\nTEST(A, Known) { EXPECT_EQ(2, 3); }\nTEST(A, Good) {}\n"


@pytest.mark.parametrize(
    "steps",
    ['python check.py || rc=1; {} "$@" || rc=1', '{} "$@" || rc=1; python check.py || rc=1'],
)
def test_a_googletest_wrappers_other_step_is_an_entry_of_its_own(project, steps):
    program = cxx.program("known", cxx.source("known.cc", KNOWN), link=cxx.GTEST_MAIN)
    project.write("run", f"#!/bin/sh\nrc=0; {steps.format(program)}; exit $rc\n", executable=True)
    project.write("check.py", "")
    branch_off(project)
    words = [*BUILD, "--framework", "gtest", "--", "./run"]
    assert project.run(*words).expect(0).verdicts == {"A.Known": "broken-on-trunk"}
    project.write("check.py", "import a_missing_module")
    result = project.run(*words).expect(1)
    assert result.verdicts == {"A.Known": "broken-on-trunk", OUTSIDE: "new"}
    assert "a_missing_module" in result.tests[OUTSIDE]["cause"]["message"]


OWN_MAIN = """
#include <unistd.h>
int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS() | (access("leaks", F_OK) == 0);
}
"""
ENTRY = 'add_test(unit sh -c "true >log; {}; exit $?")'


@pytest.mark.parametrize(("through", "status"), [("itself", 1), ("script", 1), ("ctest", 3)])
def test_a_programs_own_main_must_succeed_without_them_too(project, through, status):
    program = cxx.program("own_main", cxx.source("own.cc", KNOWN + OWN_MAIN), link=cxx.GTEST)
    project.write("run", f"#!/bin/sh\n{program}\n", executable=True)
    project.write("CTestTestfile.cmake", ENTRY.format(program))
    branch_off(project)
    words = [*BUILD, "--", {"itself": program, "script": "./run", "ctest": "ctest"}[through]]
    assert list(project.run(*words).expect(0).verdicts.values()) == ["broken-on-trunk"]
    project.write("leaks", "")
    assert (OUTSIDE in project.run(*words).expect(status).verdicts) == (status == 1)


@pytest.mark.parametrize(("file", "line"), [("a.py", 12), ("test_a.py", 1)])
def test_a_place_is_not_taken_for_a_longer_one(project, file, line):
    failure = '<failure message="not close">test_a.py:12: AssertionError</failure>'
    cases = f'<testsuite><testcase name="known">{failure}</testcase></testsuite>'
    quarantine = [{"test": "known", "reason": "known"}]
    script = f"echo '{cases}' >r.xml; python {file}"
    script_suite(project, script, quarantine=quarantine, reruns=False)
    project.write(file, "pass\n" * (line - 1) + "assert False, 'not close'")
    assert project.run().expect(1).verdicts == {"./run": "uncompared", "known": "unstable"}


@pytest.mark.parametrize(
    "step", ["cmp got want", '[ "$(cat got)" = 1 ]'], ids=["program", "builtin"]
)
def test_a_suite_that_returned_0_does_not_account_for_its_script(project, step):
    project.configure(suites=[{"name": "s", "command": ["./run"], "junit": ["r.xml"]}])
    project.write("run", f"#!/bin/sh\npytest --junitxml r.xml && {step}\n", executable=True)
    project.write("test_a.py", "def test_known(): assert 1 == 2\ndef test_ok(): pass")
    project.write("got", "1")
    project.write("want", "1")
    branch_off(project)
    project.write("got", "2")
    verdicts = project.run("--no-reruns").expect(1).verdicts
    assert verdicts == {"./run": "uncompared", "test_a.py::test_known": "broken-on-trunk"}
