"""What the run left behind is found, however early it was made or late the failure was heard of."""

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import write_lit, write_meson
from harness import PYTEST
from leftovers import leftovers
from processes import start, wait_until

# Among git's objects, the mark is no leftover, and stands in for chance.
MARKS = pytest.mark.parametrize(("mark", "named"), [("made", "made"), (".git/objects/x", "")])
CHECK = """
cd "$(dirname "$0")"
[ -e "$(cat mark)" ] && exit
: >"$(cat mark)"
sleep 0.1
[ -e .git/objects/held ] && kill -CONT $(cat .git/objects/held)
echo 'check.cc:5: error: check failed: nothing was made'
exit 1
"""


def found(project, mark, *words):
    project.write("check", CHECK)
    project.write("mark", mark)
    project.commit()
    return leftovers(project, words=words, with_doubts=True)


@MARKS
def test_meson_names_a_test_only_at_its_end(project, mark, named):
    write_meson(project, other=["true"], once=["sh ../check"])
    project.call("meson", "setup", "build")
    assert found(project, mark, "meson", "test", "-C", "build") == [named]


@MARKS
def test_so_does_lit(project, mark, named):
    write_lit(project, other="RUN: true", once="RUN: sh %S/../check")
    (project.path / "build").mkdir()
    assert found(project, mark, "lit", "t") == [named]


@MARKS
def test_and_a_junit_file(project, mark, named):
    project.write(
        "suite.py",
        """
        import os, time
        mark = open("mark").read()
        failure = "" if os.path.exists(mark) else '<failure message="nothing was made"/>'
        if failure:
            open(mark, "w").close(), time.sleep(0.1)
        cases = f"<testcase name='other'/><testcase name='once'>{failure}</testcase>"
        open("results.xml", "w").write(f"<testsuite>{cases}</testsuite>")
        raise SystemExit(bool(failure))
        """,
    )
    suite = {"name": "s", "command": ["python", "-S", "suite.py"], "junit": ["results.xml"]}
    project.configure(suites=[suite | {"rerun": "python -S suite.py {test}"}])
    assert found(project, mark) == [named]


@MARKS
def test_ctest_starts_it_itself(project, mark, named):
    define(project, entry("other", "true"), entry("once", ["sh", "check"]))
    assert found(project, mark, "ctest") == [named]


@MARKS
@pytest.mark.parametrize("when", ["check()", "atexit.register(check)"])
def test_an_import_or_an_exit_is_heard_of_once_it_has_failed(project, when, mark, named):
    stop = "os._exit(1)" if "atexit" in when else "raise OSError('nothing was made')"
    project.write(
        "test_a.py",
        f"import atexit, os\ndef check():\n if os.system('sh check'): {stop}\n{when}\n"
        "def test_a(): pass",
    )
    project.write("test_b.py", "def test_b(): pass")
    assert found(project, mark, *PYTEST, "--continue-on-collection-errors") == [named]


HOLD_UP = """
[ -e .git/objects/held ] && exit
pid=$PPID
while [ "$(cat /proc/$pid/comm)" != culprit ]; do
    pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
done
echo $pid >.git/objects/held
kill -STOP $pid
"""
BUSY = """
#include <gtest/gtest.h>
TEST(A, HoldsUp) { EXPECT_EQ(system("sh hold_up"), 0); }
TEST(A, Once) { EXPECT_FALSE(system("sh check")) << "nothing was made"; }
"""


@pytest.mark.parametrize("framework", ["pytest", "gtest"])
def test_a_busy_runner_hears_of_any_test_late(project, framework):
    project.write("hold_up", HOLD_UP)
    project.write(
        "test_a.py",
        """
        import os
        def test_holds_up(request): request.addfinalizer(lambda: os.system('sh hold_up'))
        def test_once():
            if os.system('sh check'): raise OSError('nothing was made')
        """,
    )
    if framework == "gtest":
        (project.path / "busy").symlink_to(
            cxx.program("busy", cxx.source("busy.cc", BUSY), link=cxx.GTEST_MAIN)
        )
    words = PYTEST if framework == "pytest" else ["./busy"]
    assert found(project, "made", *words) == ["made"]


@MARKS
def test_a_fixture_may_prepare_the_failure(project, mark, named):
    project.write("use", "grep -q 0 status || { echo 'use.cc:5: error: not ready'; exit 1; }")
    define(
        project,
        entry("set_up", "sh check >/dev/null; echo $? >status; sleep 0.1", FIXTURES_SETUP="f"),
        entry("once", ["sh", "use"], FIXTURES_REQUIRED="f"),
    )
    assert found(project, mark, "ctest") == [named]


SET_UP = """
#include <gtest/gtest.h>
static int status;
struct A : testing::Test {
    static void SetUpTestSuite() { status = system("sh check >/dev/null"); }
};
TEST_F(A, Once) { EXPECT_FALSE(status) << "nothing was made"; }
TEST(B, Other) {}
"""


@pytest.mark.parametrize(("mark", "status"), [("made", 1), (".git/objects/x", 0)])
def test_so_may_a_set_up_and_then_a_rerun_without_its_files_decides(project, mark, status):
    program = cxx.program("set_up", cxx.source("set_up.cc", SET_UP), link=cxx.GTEST_MAIN)
    (project.path / "unit").symlink_to(program)
    project.write("check", CHECK.replace("[ -e", ": >cache; [ -e", 1))
    project.write("mark", "mark")
    project.commit()
    project.write("mark", mark)
    project.commit(branch="change")
    result = project.run("--build", "true", "--", "./unit").expect(status)
    assert result.verdicts == {"A.Once": "uncompared" if status else "flaky"}


def test_what_meson_builds_first_is_no_leftover(project):
    project.write("a.c", '#include <stdlib.h>\nint main() { return !!system("sh ../check"); }')
    project.write("meson.build", "project('p', 'c')\ntest('once', executable('a', 'a.c'))")
    project.call("meson", "setup", "build")
    assert found(project, ".git/objects/x", "meson", "test", "-C", "build") == [""]


def test_the_failure_may_be_from_before_the_run_was_resumed(project):
    project.write("check", CHECK)
    project.write("mark", "made")
    wait = "[ -e .git/objects/waits ] || { : >.git/objects/waits; sleep 60; }"
    define(project, entry("once", ["sh", "check"]), entry("slow", wait))
    project.commit()
    project.commit(branch="change")
    words = ["--build", "touch made", "--", "ctest"]
    runner = start(project, "run", *words)
    wait_until((project.path / ".git/objects/waits").exists)
    runner.terminate()
    runner.wait()
    assert project.run("--resume", *words).expect(1).verdicts == {"once": "uncompared"}


def test_a_rerun_may_only_write_in_a_folder_that_the_failure_made(project):
    write_meson(project, once=["sh ../writes"], other=["true"])
    project.write("writes", "true >out/x && exit\nmkdir out; sleep 0.1; exit 1")
    project.call("meson", "setup", "build")
    assert found(project, "unused", "meson", "test", "-C", "build") == ["out"]


def run_after(project, set_up, check):
    project.write("set_up", f"{set_up}; sleep 0.1")
    project.write("use", "true")
    define(
        project,
        entry("set_up", ["sh", "set_up"]),
        entry("once", ["sh", "use"]),
        entry("later", "sleep 0.1; echo row >>out/results"),
    )
    project.write("out/tracked", "")
    project.commit()
    project.write("use", check)
    project.commit(branch="change")
    return project.run("--build", "true", "--", "ctest")


ONCE = "[ -e {0} ] || {{ : >{0}; echo 'use.cc:5: error: check failed: a hiccup'; exit 1; }}"


def test_a_set_up_that_starts_over_loses_no_result(project):
    set_up = "[ -e out/ready ] || { echo head >out/results; : >out/ready; }"
    run_after(project, set_up, f"{set_up}\n{ONCE.format('.git/objects/x')}").expect(0)
    assert (project.path / "out/results").read_text() == "head\nrow\n"


def test_a_second_copy_may_stand_in_for_one_that_is_aside(project):
    check = f"{ONCE.format('.git/objects/x')}\ncat table || cat $HOME/table"
    result = run_after(project, "touch table $HOME/table", check).expect(1)
    assert result.verdicts == {"once": "uncompared"}
