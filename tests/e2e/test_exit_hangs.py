"""A process that hangs after its last test is ended and placed, and a slow one is not."""

import runpy
import textwrap

import cxx
import pytest
from harness import PYTEST, ROOT
from native_suites import entries
from processes import survivors
from python_suites import UNITTEST

HEAD = "import atexit, queue, subprocess, threading, time, unittest\n"
TEST = "class T(unittest.TestCase):\n    def test_it(self): {}\n"
NATIVE = """#include <gtest/gtest.h>
#include <thread>
static struct Pool {
  std::thread worker;
  ~Pool() { if (worker.joinable()) worker.join(); }
} pool;
TEST(S, starts) { pool.worker = std::thread(pause); }
"""


def run(project, module, body="pass", words=PYTEST):
    project.write("test_it.py", HEAD + textwrap.dedent(module).strip() + "\n" + TEST.format(body))
    return project.run("--no-reruns", "--", *words)


def place_of_hang(project, result):
    (entry,) = entries(result.expect(1))
    assert list(result.verdicts) == [entry["name"]]
    assert entry["cause"]["kind"] == "timeout"
    assert "did not exit after its last test" in entry["cause"]["message"]
    assert not survivors(project)
    return entry["cause"]["file"].rpartition("/")[2], entry["cause"]["line"]


def test_the_thread_that_holds_up_the_exit_is_placed_and_not_a_daemon(project):
    module = """
        def beat():
            while True: time.sleep(0.1)
        def consume(): queue.Queue().get()
    """
    body = "[threading.Thread(target=f, daemon=f is beat).start() for f in (consume, beat)]"
    assert place_of_hang(project, run(project, module, body)) == ("test_it.py", 4)


def test_a_librarys_thread_is_placed_where_it_was_started(project):
    module = "def start(): threading.Thread(target=threading.Event().wait).start()"
    assert place_of_hang(project, run(project, module, "start()", UNITTEST)) == ("test_it.py", 2)


def test_a_handler_that_only_the_fork_server_finishes_may_hang_there(project):
    module = """
        @atexit.register
        def stop():
            subprocess.run("true")
            threading.Event().wait()
    """
    assert place_of_hang(project, run(project, module)) == ("test_it.py", 5)


def test_a_static_destructor_is_placed(project):
    program = cxx.program("pool", cxx.source("pool.cc", NATIVE), link=cxx.GTEST_MAIN)
    assert place_of_hang(project, project.run("--no-reruns", "--", program)) == ("pool.cc", 5)


def test_a_program_that_hangs_even_after_listing_is_run_and_placed(project):
    text = NATIVE.replace("worker;", "worker{pause};").replace(
        "pool.worker = std::thread(pause);", ""
    )
    program = cxx.program("early_pool", cxx.source("early_pool.cc", text), link=cxx.GTEST_MAIN)
    result = project.run("--no-reruns", "--", program)
    assert place_of_hang(project, result) == ("early_pool.cc", 5)


def test_a_handler_that_waits_by_the_clock_is_not_cut_off(project):
    module = """
        def settle():
            end = time.monotonic() + 8
            while time.monotonic() < end: time.sleep(0.1)
            open("settled", "w").close()
    """
    run(project, module, "atexit.register(settle)").expect(0)
    assert (project.path / "settled").exists()


@pytest.mark.parametrize(
    ("loop", "endless", "releases"),
    [
        ("while True: sleep(1)", True, False),
        ("while not self.stop.wait(1): self.beat()", True, False),
        ("while True:\n sleep(1)\n if self.stopped: break", True, False),
        ("while True: sleep(1); work.task_done()", True, True),
        ("for _ in range(9): sleep(1)", False, False),
        ("while time() < end: sleep(1)", False, False),
        ("while exists(lock): sleep(1)", False, False),
        ("while items: sleep(items.pop())", False, False),
        ("while True:\n sleep(1)\n if ready(): break", False, False),
        ("while True:\n done = poll()\n if done: return", False, False),
        ("while not self.done: self.step()\ndef step(self): self.done = 1", False, False),
    ],
)
def test_what_the_source_says_of_a_loop(tmp_path, loop, endless, releases):
    loops = runpy.run_path(str(ROOT / "plugins/agents/python/culprit_agent/loops.py"))
    (tmp_path / "it.py").write_text(loop)
    assert loops["is_endless"](str(tmp_path / "it.py"), 1) == endless
    assert loops["may_release_others"](str(tmp_path / "it.py"), 1) == releases
