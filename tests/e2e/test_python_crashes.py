"""A Python test that crashes in native code gets that code's stack, and is compared by it."""

import json
import sys

import pytest
from harness import PYTEST

TEST = "test_it.py::test_calls"
OUTSIDE = "(outside any test)"
LIBRARY = """
    #include <csignal>
    #include <cstdlib>
    #include <omp.h>
    #include <unistd.h>
    int *volatile nowhere;
    int parse() { return *nowhere; }
    int lower() { return nowhere[1]; }
    int gives_up() { abort(); }
    int recurses() { return recurses() + 1; }
    void compile() { *nowhere = 1; }
    int no_function() { return ((int (*)())nowhere)() + 1; }
    sighandler_t former;
    void cleans_up(int number) { former(number); }
    int chains() { former = signal(SIGABRT, cleans_up); abort(); }
    int restores() { signal(SIGSEGV, signal(SIGSEGV, cleans_up)); return *nowhere; }
    void share() { if (omp_get_thread_num() == atoi(getenv("THREAD"))) compile(); }
    int in_region() {
        #pragma omp parallel num_threads(2)
        share();
        return 0;
    }
    struct Cache { ~Cache() { *nowhere = 2; } };
    int at_exit() { static Cache cache; return 0; }
    """
# Apart, since these headers take ten times as long to compile as all the rest.
THREADS = """
    #include <atomic>
    #include <thread>
    int in_pool() { std::thread(compile).join(); return 0; }
    int together() {
        static std::atomic<int> waiting(8);
        for (int i = 0; i < 8; i++)
            std::thread([] { for (waiting--; waiting;); compile(); }).detach();
        return pause();
    }
    """
SUITE = """
    import ctypes, os, unittest
    library = ctypes.CDLL(os.path.abspath("libops.so"))
    def test_calls(): library.call()
    def test_after(): pass
    def load_tests(*_): return unittest.TestSuite([unittest.FunctionTestCase(test_calls)])
    """
RECOVERS = """
    #include <csignal>
    #include <cstring>
    #include <sys/mman.h>
    char stack[1 << 20], *page = (char *)mmap(0, 1, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void unlock(int) {
        char work[512 << 10];
        memset(work, 1, sizeof(work));
        mprotect(page, 1, PROT_WRITE);
    }
    __attribute__((constructor)) void start() {
        stack_t own = {stack, 0, sizeof(stack)};
        struct sigaction action = {};
        action.sa_handler = unlock;
        action.sa_flags = SA_ONSTACK;
        sigaltstack(&own, 0);
        sigaction(SIGSEGV, &action, 0);
    }
    extern "C" int call() { return *page = 0; }
    """
LOADS_FIRST = "import test_it, pytest; raise SystemExit(pytest.main())"
BUILD = "c++ -shared -fPIC -fopenmp -g ops.cc -o libops.so"


def build(project, function, command=BUILD):
    project.write(".gitignore", "*.so")
    threads = THREADS if f"int {function}()" in THREADS else ""
    project.write("ops.cc", f'{LIBRARY}{threads}extern "C" int call() {{ return {function}(); }}\n')
    project.write("test_it.py", SUITE)
    assert project.call("sh", "-c", command).returncode == 0


def line_of(project, text):
    lines = (project.path / "ops.cc").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def own_functions(cause):
    own = (frame for frame in cause["frames"] if not frame.get("framework"))
    return [frame["function"].partition("(")[0] for frame in own]


@pytest.mark.parametrize("fork", [True, False])
@pytest.mark.parametrize("function", ["parse", "gives_up", "no_function", "chains", "restores"])
def test_the_trace_leads_from_the_native_line_to_the_test(project, function, fork):
    build(project, function)
    project.configure(suites=[{"name": "it", "command": PYTEST, "fork": fork}])
    result = project.run().expect(1)
    cause = result.tests[TEST]["cause"]
    assert (cause["kind"], cause["file"]) == ("host-crash", "ops.cc")
    assert cause["line"] == line_of(project, f"int {function}()")
    assert own_functions(cause) == [function, "call", "test_calls"]
    assert ("Aborted" in cause["message"]) == (function in ("gives_up", "chains"))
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
    sources = [frame.get("source") for frame in cause["frames"]]
    assert name == OUTSIDE or "def test_calls(): library.call()" in sources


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


@pytest.mark.parametrize(
    ("flags", "library", "function", "verdict"),
    [
        ("", "env/site-packages/ops/libops.so", "parse", "broken-on-trunk"),
        ("", "env/site-packages/ops/libops.so", "lower", "new"),
        (
            "-s -Wl,--version-script=exports",
            "env/site-packages/ops/libops.so",
            "lower",
            "uncompared",
        ),
        ("-s -Wl,--version-script=exports", "libops.so", "lower", "uncompared"),
    ],
)
def test_a_release_build_hides_no_new_crash(project, flags, library, function, verdict):
    command = (
        f"mkdir -p env/site-packages/ops; c++ -shared -fPIC -fopenmp {flags} ops.cc -o {library}"
    )
    project.write("exports", "{ global: call; local: *; };")
    for crashes_in, branch in (("parse", None), (function, "change")):
        build(project, crashes_in, command)
        project.write("test_it.py", SUITE.replace("libops.so", library))
        project.write("README", str(branch))
        project.commit(branch=branch)
    assert project.run("--build", command, "--", *PYTEST).verdicts == {TEST: verdict}


def test_a_crash_is_the_same_on_whichever_thread_of_an_openmp_region(project):
    build(project, "in_region")
    project.write("conftest.py", "import os; os.environ['THREAD'] = '0'")
    project.commit("trunk")
    project.write("conftest.py", "import os; os.environ['THREAD'] = '1'")
    project.commit(branch="change")
    assert project.run("--build", BUILD, "--", *PYTEST).verdicts == {TEST: "broken-on-trunk"}


def test_a_library_is_found_after_the_test_has_left_its_folder(project):
    build(project, "parse")
    suite = "import ctypes, os\nlibrary = ctypes.CDLL('./libops.so')\n"
    project.write("test_it.py", suite + "def test_calls(): os.chdir('/'); library.call()")
    assert project.run("--", *PYTEST).expect(1).tests[TEST]["cause"]["file"] == "ops.cc"


def test_a_crash_does_not_wait_for_the_loaders_lock(project):
    build(project, "parse")
    project.write(
        "test_it.py",
        """
        import ctypes, os, threading, time
        library, held = ctypes.CDLL(os.path.abspath("libops.so")), threading.Event()
        hold = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: held.set() or time.sleep(600))
        def test_calls():
            threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(hold, None)).start()
            held.wait()
            library.call()
        """,
    )
    result = project.run("--no-reruns", "--timeout", "60", "--", *PYTEST).expect(1)
    cause = result.tests[TEST]["cause"]
    assert (cause["kind"], own_functions(cause)[-1]) == ("host-crash", "test_calls")


@pytest.mark.parametrize("words", [PYTEST, [sys.executable, "-X", "dev", "-c", LOADS_FIRST]])
def test_a_library_that_recovers_from_faults_keeps_its_handler_and_stack(project, words):
    project.write("ops.cc", RECOVERS)
    project.write("test_it.py", SUITE)
    assert project.call("sh", "-c", BUILD).returncode == 0
    result = project.run("--framework", "pytest", "--", *words).expect(0)
    assert result.tests[TEST]["status"] == "passed"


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
    project.write("test_other.py", "def test_good(): pass")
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
    project.write("test_it.py", "def test_calls(): assert 1 == 2\ndef test_good(): pass")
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
