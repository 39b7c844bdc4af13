"""Scripts of several steps: an excused test hides no other step, and noise blocks nothing."""

import cxx
import pytest
from ctest_suites import define, entry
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


PLAIN = """
#include <cstdio>
#include <cstdlib>
int main(int argc, char **) {
    fputs("known.cc:5: error: check failed: got 3, expected 4\\n", stderr);
    return argc > 1 ? (abort(), 0) : 1;
}
"""


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("{known}\ncmp got want", 3),
        ("{known} --abort\ncmp got want", 3),
        ("timeout 60 {known}\ncmp got want", 3),
        ('"$1"\ncmp got want', 3),
        ('first=$1\ncd . && "$first"\ncmp got want', 3),
        ("./inner\ncmp got want", 3),
        ("{known} --abort", 0),
        ("timeout 60 ./inner", 0),
        ("first={known}\n$first\nrm -f scratch", 0),
        ("if true; then\n{known}\nelse\nvalgrind {known}\nfi", 0),
    ],
)
def test_an_entry_whose_script_gives_up_at_a_failure_that_trunk_has(project, steps, status):
    known = cxx.program("plain", cxx.source("plain.cc", PLAIN))
    project.write("inner", f"#!/bin/sh\n{known}\n", executable=True)
    project.write("run", f"set -e\n{steps.format(known=known)}\n")
    # With a descriptor 10 from above, dash keeps its script as 11.
    start = ["bash", "-c", f"exec sh run {known} 10<inner"]
    define(project, entry("steps", start), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(status).verdicts == {
        "steps": "broken-on-trunk"
    }


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ('stop() { echo "$1"; exit 1; }\n./known || stop "unit failed"\ncmp got want', 3),
        ("./known --abort || { echo failed; exit 1; }\ncmp got want", 3),
        ("if ! ./known; then\n exit 1\nfi\ncmp got want", 3),
        ("for t in ./known cmp; do\n $t\n if [ $? != 0 ]; then exit 1; fi\ndone", 3),
        ("trap 'exit 1' ERR\n./known\ncmp got want", 3),
        ("source ./strict\n./known\ncmp got want", 3),
        ("set -e\necho ./known | while read -r t; do\n $t\ndone", 3),
        ("set -e\n./counting\ncmp got want", 3),
        ("set -e\n(\n ./known\n echo fine\n)\ncmp got want", 3),
        ("./counting", 0),
        ("[ -x ./known ] || exit 1\n./known || exit 1\necho fine", 0),
        ("grep -q x strict || echo none\n[ -e strict ] || exit 1\n./known", 0),
        ("if ! grep -q x strict; then A=1; fi\n[ -e strict ] || exit 1\nexec ./known", 0),
        ("case a in\na) ./known || exit 1;;\nb) cmp got want;;\nesac", 0),
        ("source ./strict\nset +e\n./known\ns=$?\ncd . || exit\nuname\nexit $s", 0),
        ("source ./helpers\ncount ./known\ncount uname\nexit $s", 0),
    ],
)
def test_a_script_gives_up_in_other_words_too(project, steps, status):
    (project.path / "known").symlink_to(cxx.program("plain", cxx.source("plain.cc", PLAIN)))
    project.write("strict", "set -e\n")
    project.write("helpers", 'count() { "$@" || s=1; }\n')
    project.write("counting", "#!/bin/sh\n./known || s=1\nuname\nexit $s\n", executable=True)
    project.write("steps", steps + "\n")
    define(project, entry("steps", ["bash", "steps"]), entry("other", "true"))
    branch_off(project)
    result = project.run(*BUILD, "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


FATAL = "execute_process(COMMAND {} COMMAND_ERROR_IS_FATAL ANY)\n"
CALL = "import os, subprocess, sys\n"


@pytest.mark.parametrize(
    ("driver", "steps", "status"),
    [
        ("make -f", "all:\n\t./known\n\tcmp got want", 3),
        ("cmake -E env make -f", "all: a b\na:\n\t./known\nb:\n\tcmp got want", 3),
        ("cmake -P", FATAL.format("./known") + FATAL.format("cmp got want"), 3),
        ("cmake -P", "foreach(step ./known false)\n" + FATAL.format("${step}") + "endforeach()", 3),
        ("cmake -P", FATAL.format("true") + FATAL.format("./known"), 0),
        ("cmake -P", "set(COMMAND ./known)\n" + FATAL.format("${COMMAND}"), 0),
        ("python", CALL + "sys.exit(subprocess.call('./known') or os.system('cmp got want'))", 3),
        ("python", CALL + "os.system('false'); os.system('true')\nassert 2 == 3, 'not equal'", 0),
        (
            "python",
            CALL + "sys.exit(max(p.wait() for p in [*map(subprocess.Popen, ['./known'] * 2)]))",
            0,
        ),
        ("sh -e", "python -c 'import os; os.system(\"./known\"); os._exit(1)'\ncmp got want", 3),
        ("python", CALL + "os.system('./known') and os._exit(1)", 3),
        ("python", CALL + "os.system('./known'); os.system('uname'); sys.exit(1)", 3),
        (
            "python",
            CALL + "with subprocess.Popen('cat', stdin=-1): subprocess.check_call('./known')",
            3,
        ),
        ("cmake -E env A=1 sh -e", "./known\ncmp got want", 3),
        ("cmake -E env A=1 sh -e", "./known --abort\ncmp got want", 3),
        ("cmake -E env A=1 sh -e", "uname\n./known", 0),
    ],
)
def test_so_may_a_driver_in_another_language(project, driver, steps, status):
    (project.path / "known").symlink_to(cxx.program("plain", cxx.source("plain.cc", PLAIN)))
    (project.path / "steps").write_text(steps + "\n")
    define(project, entry("steps", [*driver.split(), "steps"]), entry("other", "true"))
    branch_off(project)
    result = project.run(*BUILD, "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize("start", ["pytest", "python -m pytest", "python -u -m pytest"])
def test_pytest_is_no_driver_of_the_programs_that_its_tests_start(project, start):
    project.write(
        "test_a.py", CALL + "def test_a(): assert 1 == 2\ndef test_b(): os.system('false')"
    )
    define(project, entry("unit", start.split()), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"unit": "broken-on-trunk"}


def test_an_entry_that_only_compiles_has_no_later_step(project):
    project.write("src/CMakeLists.txt", "project(p C)\nadd_library(known known.c)")
    project.write("src/known.c", "int x = y;")
    project.write(".gitignore", "built\nculprit-out\nTesting")
    define(project, entry("compiles", ["cmake", "--build", "built"]), entry("other", "true"))
    branch_off(project)
    project.call("cmake", "-S", "src", "-B", "built")
    result = project.run("--build", "cmake -S src -B built", "--", "ctest").expect(0)
    assert result.verdicts == {"compiles": "broken-on-trunk"}


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("pytest test_a.py\n./known", 0),
        (
            "pytest test_a.py\n[ -e data ] || { echo 'error: no data'; exit 1; }\npytest test_b.py",
            3,
        ),
        ("pytest test_a.py\nif ! ./known; then exit 1; fi\npytest test_b.py", 3),
        ("make", 3),
        ("python ci.py\necho $?", 3),
        ("python served.py\necho $?", 3),
    ],
)
def test_a_script_may_have_had_more_suites_to_start(project, script, status):
    steps = ["pytest test_a.py", "./known", "pytest test_b.py"]
    (project.path / "known").symlink_to(cxx.program("plain", cxx.source("plain.cc", PLAIN)))
    (project.path / "Makefile").write_text("\n\t".join(["all:", *steps]) + "\n")
    project.write("ci.py", f"{CALL}sys.exit(any(subprocess.call(s.split()) for s in {steps}))")
    project.write("served.py", f"{CALL}server = subprocess.Popen(['sleep', '5'])\nimport ci")
    project.write("ci.sh", f"#!/bin/sh -e\n{script}\n", executable=True)
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "def test_b(): pass")
    project.commit()
    project.run("--record", "--", "./ci.sh")
    project.write("test_b.py", "def test_b(): assert False")
    project.commit(branch="change")
    assert project.run("--", "./ci.sh").expect(status).verdicts == {"./ci.sh": "broken-on-trunk"}


@pytest.mark.parametrize(("rest", "status"), [("cmp got want", 3), ("echo done", 0)])
def test_or_at_one_that_a_sanitizer_finds(project, rest, status):
    flags = ["-fsanitize=address"]
    source = cxx.source("overrun.cc", "int main(int n, char **) { return (new int[1]())[n]; }")
    program = cxx.program("overrun", source, flags=flags, link=flags)
    define(project, entry("steps", f"set -e; {program}; {rest}"), entry("other", "true"))
    branch_off(project)
    project.run(*BUILD, "--", "ctest").expect(status)


DOUBLE_FREE = """
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <unistd.h>
int main(int argc, char **) {
    fputs("known.cc:5: error: check failed: got 3, expected 4\\n", stderr);
    std::thread(pause).detach();
    if (argc > 1) signal(SIGABRT, [](int) { _exit(1); });
    void *volatile block = malloc(5000), *volatile next = malloc(5000);
    free(block), free(block), free(next);
}
"""


@pytest.mark.parametrize(("flag", "status"), [("", 3), ("--catch", 1)])
def test_or_at_one_that_leaves_the_heap_locked(project, flag, status):
    program = cxx.program("locked", cxx.source("locked.cc", DOUBLE_FREE), link=["-pthread"])
    define(project, entry("steps", f"set -e; {program} {flag}; cmp a b"), entry("other", "true"))
    branch_off(project)
    assert "FAIL      steps" in project.run(*BUILD, "--", "ctest").expect(status).output


def test_an_entry_goes_on_past_its_excused_cases(project):
    program = cxx.program("known", cxx.source("known.cc", KNOWN), link=cxx.GTEST_MAIN)
    define(project, entry("steps", f"set -e; {program}; cmp got want"))
    project.write("got", "1")
    project.write("want", "1")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {
        "steps/A.Known": "broken-on-trunk"
    }
    project.write("got", "2")
    project.run(*BUILD, "--", "ctest").expect(3)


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
