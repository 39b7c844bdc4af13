"""A Python test that crashes in native code gets that code's stack, and is compared by it."""

import json
import sys

import pytest
from harness import PYTEST

TEST = "test_it.py::test_calls"
OUTSIDE = "(outside any test)"
LIBRARY = """
    #include <atomic>
    #include <cstdlib>
    #include <thread>
    #include <unistd.h>
    int *volatile nowhere;
    int parse() { return *nowhere; }
    int lower() { return nowhere[1]; }
    int gives_up() { abort(); }
    int recurses() { return recurses() + 1; }
    void compile() { *nowhere = 1; }
    int in_pool() { std::thread(compile).join(); return 0; }
    int no_function() { return ((int (*)())nowhere)() + 1; }
    int together() {
        static std::atomic<int> waiting(8);
        for (int i = 0; i < 8; i++)
            std::thread([] { for (waiting--; waiting;); compile(); }).detach();
        return pause();
    }
    struct Cache { ~Cache() { *nowhere = 2; } };
    int at_exit() { static Cache cache; return 0; }
    extern "C" int call() { return %s(); }
    """
SUITE = """
    import ctypes, os, unittest
    library = ctypes.CDLL(os.path.abspath("libops.so"))
    def test_calls(): library.call()
    def test_after(): pass
    def load_tests(*_): return unittest.TestSuite([unittest.FunctionTestCase(test_calls)])
    """
BUILD = "c++ -shared -fPIC -pthread -g ops.cc -o libops.so"


def build(project, function, command=BUILD):
    project.write(".gitignore", "*.so")
    project.write("ops.cc", LIBRARY % function)
    project.write("test_it.py", SUITE)
    assert project.call("sh", "-c", command).returncode == 0


def line_of(project, text):
    lines = (project.path / "ops.cc").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def own_functions(cause):
    own = (frame for frame in cause["frames"] if not frame.get("framework"))
    return [frame["function"].partition("(")[0] for frame in own]


@pytest.mark.parametrize("fork", [True, False])
@pytest.mark.parametrize("function", ["parse", "gives_up", "no_function"])
def test_the_trace_leads_from_the_native_line_to_the_test(project, function, fork):
    build(project, function)
    project.configure(suites=[{"name": "it", "command": PYTEST, "fork": fork}])
    result = project.run().expect(1)
    cause = result.tests[TEST]["cause"]
    assert (cause["kind"], cause["file"]) == ("host-crash", "ops.cc")
    assert cause["line"] == line_of(project, f"int {function}()")
    assert own_functions(cause) == [function, "call", "test_calls"]
    assert result.tests["test_it.py::test_after"]["status"] == "passed"


@pytest.mark.parametrize(
    ("function", "name", "place"),
    [
        ("recurses", TEST, "int recurses()"),
        ("in_pool", TEST, "void compile()"),
        ("at_exit", OUTSIDE, "~Cache()"),
    ],
)
def test_a_crash_away_from_the_call_gets_its_line(project, function, name, place):
    build(project, function)
    cause = project.run("--", *PYTEST).expect(1).tests[name]["cause"]
    assert (cause["file"], cause["line"]) == ("ops.cc", line_of(project, place))


@pytest.mark.parametrize("flags", [[], ["-X", "faulthandler"]])
def test_unittest_gets_both_stacks(project, flags):
    build(project, "parse")
    result = project.run("--no-reruns", "--", sys.executable, *flags, "-m", "unittest").expect(1)
    (test,) = result.report["tests"]
    assert own_functions(test["cause"]) == ["parse", "call", "test_calls"]


@pytest.mark.parametrize("command", [BUILD, BUILD.replace(" -g ", " ")])
@pytest.mark.parametrize(("function", "verdict"), [("parse", "broken-on-trunk"), ("lower", "new")])
def test_another_crash_behind_the_same_python_line_is_new(project, command, function, verdict):
    build(project, "parse", command)
    project.commit("trunk")
    build(project, function, command)
    project.write("README", "changed")
    project.commit(branch="change")
    result = project.run("--build", command, "--", *PYTEST).expect(int(verdict == "new"))
    assert result.verdicts == {TEST: verdict}


def test_threads_that_crash_together_are_reported_once(project):
    build(project, "together")
    result = project.run("--", *PYTEST).expect(1)
    for attempt in result.tests[TEST]["attempts"]:
        functions = own_functions(attempt["cause"])
        assert (functions[0], functions[-1]) == ("compile", "test_calls")
    logs = "".join(log.read_text() for log in result.out.glob("logs/*"))
    assert logs.count("Fatal Python error") == len(result.tests[TEST]["attempts"])


def test_a_crash_at_exit_in_another_projects_code_is_never_excused(project):
    build(project, "at_exit")
    (project.path / "libops.so").rename(project.path.parent / "libops.so")
    (project.path / "ops.cc").unlink()
    project.write("test_it.py", SUITE.replace("libops.so", str(project.path.parent / "libops.so")))
    project.configure(suites=[{"name": "it", "command": PYTEST, "fork": False}])
    project.commit("trunk")
    project.write("README", "changed")
    project.commit(branch="change")
    assert project.run("--build", "true").expect(1).verdicts == {OUTSIDE: "uncompared"}


def test_a_crash_inside_the_interpreter_is_known_by_its_python_line(project):
    project.write("test_it.py", "import ctypes\ndef test_calls(): ctypes.string_at(0)")
    project.commit("trunk")
    project.write("README", "changed")
    project.commit(branch="change")
    result = project.run("--build", "true", "--", *PYTEST).expect(0)
    assert result.verdicts == {TEST: "broken-on-trunk"}
    assert own_functions(result.tests[TEST]["cause"]) == ["test_calls"]


def test_a_child_that_crashes_on_purpose_lends_no_stack(project):
    build(project, "parse")
    project.write(
        "test_it.py",
        """
        import ctypes, os, signal
        def test_calls():
            if not os.fork():
                ctypes.CDLL(os.path.abspath("libops.so")).call()
            assert os.wait()[1] & 127 == signal.SIGSEGV
        def test_after(): os._exit(3)
        """,
    )
    result = project.run("--", *PYTEST).expect(1)
    assert result.tests[TEST]["status"] == "passed"
    assert result.tests["test_it.py::test_after"]["cause"].get("file") != "ops.cc"


def test_the_recorder_is_not_the_changes_code_when_unpacked_in_the_checkout(project):
    project.write(".gitignore", "temporary")
    project.write("temporary/keep", "")
    project.write("test_it.py", "def test_calls(): assert 1 == 2")
    project.commit("trunk")
    project.write("README", "changed")
    project.commit(branch="change")
    env = {"TMPDIR": str(project.path / "temporary")}
    result = project.run("--build", "true", "--", *PYTEST, env=env).expect(0)
    assert result.verdicts == {TEST: "broken-on-trunk"}


@pytest.mark.parametrize("name", ["Segmentation fault", "Bus error", "Aborted"])
@pytest.mark.parametrize("form", ["{0}{0}{1}", "{0}{0}{1}{1}", "{0}{1}{0}{1}", "{0}{1}{0}"])
def test_a_report_that_two_threads_garbled_gives_the_cause_of_one(project, form, name):
    def cause(first_line):
        stack = 'Current thread 0x1 (most recent call first):\n  File "t.py", line 3 in test\n'
        project.write("crash.log", f"{first_line.format('Fatal Python error: ', name)}\n\n{stack}")
        return json.loads(project.culprit("explain", "--json", "crash.log").stdout)

    assert cause(form) == cause("{0}{1}")
