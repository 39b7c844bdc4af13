"""A rerun that passes thanks to what the first pass left behind shows no flake."""

import cxx
import pytest
from harness import PYTEST
from leftovers import leftovers
from processes import start, wait_until

SOUND = """
import os
def work():
    os.makedirs("out", exist_ok=True)
    open("out/state", "w").close()
    open("out/state").close()
"""
REPLACES = """
import os
def work():
    found = os.path.exists("stamp")
    open("stamp", "w").close()
"""
TESTS = """
import lib, os
def test_work(tmp_path): lib.work()
def test_later():
    os.makedirs("out", exist_ok=True)
    open("out/state", "w").close()
"""
# What is among git's objects is no leftover, so a marker there can stand in for chance.
ONCE = """
    if not os.path.exists(".git/objects/met"):
        os.mkdir(".git/objects/met")
        raise RuntimeError("a hiccup")
"""


@pytest.mark.parametrize(
    ("changed", "verdict", "named"),
    [
        ('def work(): open("out/state", "w").close()', "uncompared", "`out`"),
        ('def work(): open("out/state").close()', "uncompared", "`out/state`"),
        (REPLACES + "    assert found", "uncompared", "such as `stamp`"),
        (REPLACES.replace("stamp", ".git/x") + "    assert found", "uncompared", "used `.git/x`"),
        (REPLACES + ONCE, "flaky", "no difference"),
        (SOUND + ONCE, "flaky", "no difference"),
    ],
    ids=["folder", "file", "replaced", "in git", "only replaced", "own"],
)
def test_a_flake_needs_reruns_that_nothing_helped(project, tmp_path, changed, verdict, named):
    (tmp_path / "tmp").mkdir()
    project.env["TMPDIR"] = str(tmp_path / "tmp")
    project.write(".gitignore", "out\nstamp\n__pycache__\n")
    project.write("test_a.py", TESTS)
    project.write("lib.py", SOUND)
    project.commit()
    project.write("lib.py", changed)
    project.commit(branch="change")
    test = project.run("--", *PYTEST).tests["test_a.py::test_work"]
    assert test["verdict"] == verdict
    assert named in test["evidence"]


@pytest.mark.parametrize(
    "body",
    [
        "built = cache.get('jit/built', False); cache.set('jit/built', True)",
        "file = cache.mkdir('jit') / 'built'; built = file.exists(); file.touch()",
    ],
)
def test_nor_what_a_test_keeps_in_pytests_cache(project, body):
    project.write("test_a.py", f"import lib\ndef test_work(cache): {body}; assert built or lib.OK")
    project.write("test_b.py", "def test_other(): pass")
    project.write("lib.py", "OK = True")
    project.commit()
    project.write("lib.py", "OK = False")
    project.commit(branch="change")
    test = project.run("--", "pytest").expect(1).tests["test_a.py::test_work"]
    assert (test["verdict"], ".pytest_cache/" in test["evidence"]) == ("uncompared", True)


@pytest.mark.parametrize(("edited", "verdict"), [("README", "flaky"), ("lib.py", "uncompared")])
def test_a_mark_elsewhere_counts_if_the_change_edits_code(project, tmp_path, edited, verdict):
    # The library has returned by the time that the test fails, so it is not on the stack.
    once = "import os\ndef work():" + ONCE.replace(".git/objects", str(tmp_path))
    once = once.replace("raise", "return")
    project.write("test_a.py", TESTS.replace("lib.work()", "assert not lib.work()"))
    project.write("lib.py", once if edited == "README" else "def work(): pass")
    project.commit()
    project.write(edited, once + "EDITED = True")
    project.commit(branch="change")
    assert project.run("--", *PYTEST).verdicts == {"test_a.py::test_work": verdict}


ASKING = """
import glob, os, pathlib
HOME = os.environ["HOME"]
def test_stat(): assert pathlib.Path("out/state").is_file()
def test_access(): assert os.access("out", os.W_OK)
def test_list(): assert glob.glob("*.cubin")
def test_link(): assert os.path.exists("link")
def test_outside():
    if not os.path.exists(HOME + "/set_up"):
        os.mkdir(HOME + "/set_up")
        assert False
def test_cache(): assert os.path.exists(HOME + "/.cache/tuned")
"""
FLAKE = """
import importlib, os, shutil
def test_flake():
    importlib.invalidate_caches()
    import colorsys
    os.makedirs("logs/mine", exist_ok=True)
    if os.path.exists("logs/mine/last"):
        os.remove("logs/mine/last")
    shutil.copy(__file__, "logs/mine/last")
    assert os.listdir("logs/mine")
    if not os.path.exists(".git/objects/met"):
        os.mkdir(".git/objects/met")
        raise RuntimeError("a hiccup")
def test_later():
    os.makedirs("out")
    os.makedirs(os.environ["HOME"] + "/.cache", exist_ok=True)
    os.symlink("test_a.py", "link")
    for name in ("out/state", "a.cubin", os.environ["HOME"] + "/.cache/tuned"):
        open(name, "w").close()
"""


def test_asking_for_a_path_is_using_it_but_collecting_is_not(project):
    project.write("test_a.py", ASKING)
    project.write("test_c.py", FLAKE)
    project.commit()
    assert leftovers(project) == ["", "a.cubin", "link", "out", "set_up", "state", "tuned"]


@pytest.mark.parametrize(
    ("file", "question"),
    [("conftest.py", "os.path.exists('out/built')"), ("test_a.py", "os.listdir('out')")],
)
def test_so_is_what_any_module_finds_while_it_is_imported(project, file, question):
    project.write("lib.py", f"import os\nBUILT = {question}")
    project.write(file, "import lib")
    # The second condition lets forks pass, which share what the first import found.
    project.write(
        "test_b.py",
        """
        import lib, os
        def test_import(): assert lib.BUILT or os.path.exists("out/built")
        def test_later(): open("out/built", "w").close()
        """,
    )
    project.commit()
    (project.path / "out").mkdir()
    assert leftovers(project) == ["built"]


def test_a_module_that_a_later_test_wrote_is_no_help(project):
    project.write("plugins/base.py", "")
    project.write("lib.py", "def found(): return True")
    project.write(
        "test_a.py",
        """
        import lib
        def test_found(): assert lib.found()
        def test_later(): open("plugins/made.py", "w").write("kept")
        """,
    )
    project.commit()
    # Forks share what the first import found, so the failure is made to look like chance.
    project.write(
        "lib.py",
        """
        import os
        FOUND = "made.py" in os.listdir("plugins")
        def found(): return FOUND or os.getpid() != PID and os.path.exists("plugins/made.py")
        PID = os.getpid()
        """,
    )
    project.commit(branch="change")
    test = project.run("--", *PYTEST).expect(1).tests["test_a.py::test_found"]
    assert test["verdict"] == "uncompared"
    assert "such as `plugins/made.py`" in test["evidence"]
    assert (project.path / "plugins/made.py").read_text() == "kept"


ALTERING = """
import glob, os, pathlib, sys
def once(in_the_way, clear):
    if in_the_way:
        clear()
        assert False
def test_removed(): once(os.path.exists("stale"), lambda: os.remove("stale"))
def test_untracked(): once(os.path.exists("build/a/old"), lambda: os.remove("build/a/old"))
def test_renamed(): once(not os.path.exists("k.bin"), lambda: os.rename("seed.bin", "k.bin"))
def test_moved(): once(not os.access("in/x", os.R_OK), lambda: os.rename("out", "in"))
def test_mode(): once(not os.access("tool", os.X_OK), lambda: os.chmod("tool", 0o755))
def test_emptied(): once(os.path.getsize("full"), lambda: os.truncate("full", 0))
def test_rewritten():
    size = os.path.getsize("state")
    open("state", "w").close()
    assert not size
def test_restored():
    size = os.path.getsize("kept")
    open("kept", "w").close()
    os.utime("kept", (1, 1))
    assert not size
def test_listed(): once(glob.glob("locks/*"), lambda: os.remove("locks/held"))
def test_cache():
    file = pathlib.Path.home() / ".cache/lib/corrupt"
    once(file.exists(), file.unlink)
def test_unasked():
    try: os.remove("pid")
    except FileNotFoundError: return
    assert False
def test_taken():
    try: os.mkdir("mutex")
    finally: os.rmdir("mutex")
def test_git(): once(not os.path.exists(".git/marker"), pathlib.Path(".git/marker").touch)
def test_later():
    for folder in (".", "build/a", "locks"):
        open(folder + "/later", "w").close()
        os.remove(folder + "/later")
"""


def test_what_the_first_pass_removed_moved_or_changed_is_a_leftover_too(project):
    project.write("test_a.py", ALTERING)
    for name in (
        "stale",
        "seed.bin",
        "out/x",
        "tool",
        "full",
        "locks/held",
        "pid",
        "state",
        "kept",
    ):
        project.write(name, "old")
    project.commit()
    project.write("build/a/old", "old")
    project.write(project.env["HOME"] + "/.cache/lib/corrupt", "old")
    (project.path / "mutex").mkdir()
    named = "corrupt full held in k.bin kept marker mutex old pid stale state tool"
    assert leftovers(project) == named.split()


def test_a_folder_that_was_not_listed_tells_a_loss_by_its_date(project):
    project.write(
        "test_a.py", ALTERING.partition("def test_untracked")[0].replace("stale", "../x/y")
    )
    project.commit()
    project.write("../x/y", "old")
    assert leftovers(project) == ["x"]


def test_or_by_gits_index(project):
    test = ALTERING.partition("def test_untracked")[0].replace("stale", "wide/7")
    project.write("test_a.py", test + "def test_later(): open('wide/later', 'w').close()")
    for number in range(5100):
        project.write(f"wide/{number}", "")
    project.commit()
    assert leftovers(project) == ["7"]


def test_in_the_checkout_any_change_of_such_a_folder_may_hide_a_loss(project):
    test = ALTERING.partition("def test_untracked")[0].replace("stale", "wide/7")
    later = "def test_later(): time.sleep(0.05); open('wide/later', 'w').close()"
    project.write("test_a.py", f"import time{test}{later}")
    project.commit()
    for number in range(5100):
        project.write(f"wide/{number}", "")
    assert leftovers(project) == ["wide"]


TIDY = """
import os, shutil, subprocess, tempfile
def work():
    with tempfile.NamedTemporaryFile(dir="."), tempfile.TemporaryDirectory(dir="data"):
        assert not os.path.exists("data/override") and os.listdir("data")
    shutil.rmtree("out", ignore_errors=True)
    os.mkdir("out")
    os.chmod("data/y", os.stat("data/y").st_mode)
    subprocess.run("git diff; git describe --always --dirty; git log", shell=True, check=True)
"""


@pytest.mark.parametrize(
    ("work", "verdict", "said"),
    [
        (TIDY + ONCE, "flaky", "no difference"),
        (TIDY + "    assert not os.path.exists('old')", "uncompared", "`old`, which this run rem"),
    ],
    ids=["chance", "removed"],
)
def test_a_flake_may_tidy_up_and_call_git(project, work, verdict, said):
    later = "def test_later(): os.path.exists('old') and os.remove('old')"
    project.write("test_a.py", f"import lib, os\ndef test_work(): lib.work()\n{later}")
    project.write("lib.py", "def work(): pass")
    project.write("data/x", "")
    project.commit()
    project.write("lib.py", work)
    project.commit(branch="change")
    project.write("out/of_an_earlier_run", "")
    project.write("data/y", "")
    project.write("old", "")
    test = project.run("--", *PYTEST).tests["test_a.py::test_work"]
    assert (test["verdict"], said in test["evidence"]) == (verdict, True), test["evidence"]


def test_the_report_that_a_script_asks_of_pytest_helps_no_rerun(project):
    project.write("test_a.py", "import lib\ndef test_work(): lib.work()\ndef test_other(): pass")
    project.write("ci.sh", "python -m pytest --junitxml=report.xml")
    project.write("lib.py", "def work(): pass")
    project.commit()
    project.write("lib.py", "import os\ndef work():" + ONCE)
    project.commit(branch="change")
    assert project.run("--", "sh", "ci.sh").verdicts == {"test_a.py::test_work": "flaky"}
    assert "test_other" in (project.path / "report.xml").read_text()


def test_a_rerun_that_cannot_be_watched_says_so(project):
    project.write("test_a.py", "import os\ndef test_work():" + ONCE)
    project.commit()
    project.env["ASAN_OPTIONS"] = "detect_leaks=0"  # The check needs ptrace.
    refuse = [cxx.program("refuse", cxx.SUITES / "refuse_watching.cc"), "listener", "ptrace", "--"]
    (reason,) = leftovers(project, "unwatched", refuse)
    assert "ptrace" in reason


PAUSES_WITHOUT_IT = """
import os, time
def work():
    found = os.path.exists("stamp")
    if not os.path.exists(".git/objects/met"):
        os.mkdir(".git/objects/met")
        open("stamp", "w").write("first")
        raise RuntimeError("a hiccup")
    if not found:
        os.mkdir(".git/objects/paused")
        while not os.path.exists(".git/objects/go"):
            time.sleep(0.01)
    if not os.path.exists(".git/objects/saved"):
        open("stamp", "w").write("first" if found else "rerun")
"""


@pytest.mark.parametrize(
    ("event", "stamps"), [("none", ["first"]), ("kill", ["first"]), ("save", ["mine", "first"])]
)
def test_a_file_that_was_moved_aside_is_never_lost(project, event, stamps):
    project.write("test_a.py", "import lib\ndef test_work(): lib.work()")
    project.write("lib.py", "def work(): pass")
    project.commit()
    project.write("lib.py", PAUSES_WITHOUT_IT)
    project.commit(branch="change")
    runner = start(project, "run", "--", *PYTEST)
    wait_until(lambda: (project.path / ".git/objects/paused").exists() or runner.poll() is not None)
    assert runner.poll() is None
    if event == "save":
        project.write("stamp", "mine")
        project.write(".git/objects/saved", "")
    if event == "kill":
        runner.kill()
    else:
        project.write(".git/objects/go", "")
    runner.wait()
    wait_until((project.path / "stamp").exists)
    assert [path.read_text().strip() for path in sorted(project.path.glob("stamp*"))] == stamps
