"""Reruns of a suite that cannot be forked after collection, and reruns that share a process."""

import gc
import json
import shutil
import sysconfig
import venv

import cxx
import pytest
from harness import PYTEST

UNSAFE = """
import os, threading, time
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
"""
LIBRARY = """
import os, sys, tempfile
MODE = os.environ.get("MODE")
FOLDER = tempfile.TemporaryDirectory()
PID = os.getpid()
PATCHED = "stub" in sys.modules
"""


@pytest.fixture
def python(project):
    """An interpreter with two installed libraries, one of which starts a thread."""
    home = project.path.parent / "env"
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/*/site-packages"))
    (site / "tools.pth").write_text(sysconfig.get_path("purelib") + "\n")
    (site / "heavy.py").write_text(LIBRARY)
    (site / "eager.py").write_text(f"import heavy{UNSAFE}PID = os.getpid()\n")
    (site / "third_party-1.dist-info").mkdir()
    (site / "third_party-1.dist-info/RECORD").write_text("heavy.py,,\neager.py,,\n")
    project.write(".gitignore", "__pycache__/\n")
    return home / "bin/python"


def change(project, name, before, after):
    project.write(name, before)
    project.commit()
    project.write(name, after)
    project.commit(branch="change")


def attempts(result, tree, purpose="confirm"):
    lines = (result.out / "journal.jsonl").read_text().splitlines()
    return [
        record
        for record in map(json.loads, lines)
        if record.get("purpose") == purpose and record.get("conditions", {}).get("tree", 0) == tree
    ]


def starts(result, tree):
    return sorted(
        each.get("conditions", {}).get("start", "cold") for each in attempts(result, tree)
    )


@pytest.mark.parametrize("framework", ["pytest", "unittest"])
def test_reruns_are_forks_of_the_libraries_and_each_side_has_a_cold_start(
    project, python, framework
):
    project.write(
        "test_a.py",
        """
        import os, unittest
        os.environ["MODE"] = os.environ.get("MODE", "") + "fast"
        import eager, heavy, lib

        class Test(unittest.TestCase):
            def test_it(self):
                if (heavy.MODE, os.environ["MODE"], eager.PID) != ("fast", "fast", os.getpid()):
                    raise RuntimeError("not as in a cold start")
                os.listdir(heavy.FOLDER.name)
                print("preloaded:", heavy.PID != os.getpid())
                self.assertEqual(lib.VALUE, 1)
        """,
    )
    change(project, "lib.py", "VALUE = 1", "VALUE = 22")
    result = project.run("--", python, "-m", framework).expect(1)
    (test,) = result.tests.values()
    assert test["evidence"] == "failed 5 of 5 runs here, 0 of 5 on trunk"
    assert starts(result, 0).count("imported") >= 4
    assert starts(result, 1) == ["cold"] + ["imported"] * 4
    logs = "".join(log.read_text() for log in result.out.glob("logs/*"))
    assert logs.count("preloaded: True") >= 4
    assert "RuntimeError" not in result.summary


KEY = """
import functools, gc, os
@functools.cache
def triton_key(): return os.getpid()
"""


def test_forks_find_tritons_key_made_and_the_collector_as_usual(project, python):
    (site,) = python.parents[1].glob("lib/*/site-packages")
    (site / "triton/runtime").mkdir(parents=True)
    (site / "triton/runtime/cache.py").write_text(KEY)
    test = "from triton.runtime.cache import *\ndef test_it():\n"
    test += "    print('inherited:', triton_key() != os.getpid(), gc.get_threshold())\n"
    project.write("test_a.py", f"{UNSAFE}{test}    assert False\n")
    result = project.run("--", python, "-m", "pytest").expect(1)
    logs = "".join(log.read_text() for log in result.out.glob("logs/*"))
    assert f"inherited: True {gc.get_threshold()}" in logs
    assert f"inherited: False {gc.get_threshold()}" in logs


def test_a_suite_keeps_the_collectors_threshold_that_it_chose(project):
    test = "import gc\ngc.set_threshold(50)\ndef test_it(): assert gc.get_threshold()[0] == 50\n"
    project.write("test_a.py", test)
    project.run("--", *PYTEST).expect(0)


@pytest.mark.parametrize(
    "set_up", ["os.environ['MODE'] = 'safe'", "sys.modules['stub'] = type(sys)('stub')"]
)
def test_what_trunk_does_before_an_import_is_not_lost(project, python, set_up):
    test = "import heavy\ndef test_it(): assert heavy.MODE or heavy.PATCHED, 'not set up'\n"
    change(project, "test_a.py", f"{UNSAFE}import sys\n{set_up}\n{test}", UNSAFE + test)
    (test,) = project.run("--", python, "-m", "pytest").expect(1).tests.values()
    assert test["verdict"] == "new"
    assert test["evidence"].endswith("0 of 5 on trunk")


CACHING = """
import os
CACHE = os.environ["HOME"] + "/.built"
if not os.path.exists(CACHE):
    with open(CACHE + str(os.getpid()), "w") as file:
        file.write(os.environ.get("MODE", "exact"))
    os.rename(file.name, CACHE)
MODE = open(CACHE).read()
"""


def test_what_trunk_cached_under_the_changes_variables_excuses_nothing(project, python):
    """Trunk's listing waits for the preloader, which has guessed that it is like the change's."""
    next(python.parents[1].glob("lib/*/site-packages/heavy.py")).write_text(CACHING)
    wait = "while not os.path.exists(os.environ['HOME'] + '/.built'): time.sleep(0.01)\n"
    test = "import heavy\ndef test_it(): assert heavy.MODE == 'exact'\ndef test_ok(): pass\n"
    change(project, "test_a.py", UNSAFE + wait + test, f"{UNSAFE}os.environ['MODE'] = 'x'\n{test}")
    result = project.run("--no-reruns", "--", python, "-m", "pytest").expect(1)
    assert "the change edits `MODE`" in result.summary


def test_a_fork_answers_for_what_its_preloader_read(project, python):
    (heavy,) = python.parents[1].glob("lib/*/site-packages/heavy.py")
    heavy.write_text(f"VALUE = open({str(project.path / 'value.txt')!r}).read()\n")
    project.write("test_a.py", UNSAFE + "import heavy\ndef test_it(): assert heavy.VALUE == '1'\n")
    change(project, "value.txt", "1", "22")
    result = project.run("--", python, "-m", "pytest").expect(1)
    assert list(result.verdicts.values()) == ["uncompared"]
    assert "imported" in starts(result, 1)
    assert all("value.txt" in json.dumps(each["details"]) for each in attempts(result, 1))


MANY = """
import os, lib, pytest
@pytest.mark.parametrize("n", range(60))
def test_op(n):
    if n == 50 and lib.VALUE == 1:
        return
    if n == 20 and lib.VALUE != 1 and os.path.exists("ran"):
        os._exit(3)
    raise NotImplementedError("no such op")
def test_last(): open("ran", "w").close()
"""


def test_many_failures_share_processes_and_hide_no_other(project):
    project.write("test_a.py", MANY)
    change(project, "lib.py", "VALUE = 1", "VALUE = 22")
    result = project.run("--", *PYTEST).expect(1)
    blocking = {name: v for name, v in result.verdicts.items() if v != "broken-on-trunk"}
    assert blocking == {"test_a.py::test_op[20]": "new", "test_a.py::test_op[50]": "new"}
    # The one that fails in two ways here gets a long sample of its own on trunk.
    assert len({each["process"] for each in attempts(result, 1) if each.get("test") != 20}) < 45


def test_googletest_failures_share_processes_too(project):
    source = """
        #include <gtest/gtest.h>
        struct Op : testing::TestWithParam<int> {};
        TEST_P(Op, Runs) { FAIL() << "no such op"; }
        INSTANTIATE_TEST_SUITE_P(All, Op, testing::Range(0, 60));
        TEST(Plain, Passes) {}
    """
    shutil.copy(
        cxx.program("many", cxx.source("many.cc", source), link=cxx.GTEST_MAIN), project.path
    )
    change(project, "README", "", "docs")
    result = project.run("--build", "true", "--", "./many").expect(0)
    assert list(result.verdicts.values()) == ["broken-on-trunk"] * 60
    assert len({each["process"] for each in attempts(result, 1)}) < 35


def test_trunk_shares_a_bytecode_folder_but_not_the_changes_bytecode(project):
    folder = project.path.parent / "bytecode"
    reaches_out = f"import sys; sys.path.insert(0, {str(project.path)!r}); import other"
    project.write("other.py", "VALUE = 1")
    project.write(
        "test_a.py",
        f"""
        def test_old(): assert 1 == 2
        def test_new():
            {reaches_out}
            assert other.VALUE == 1
        def test_ok(): pass
    """,
    )
    change(project, "other.py", "VALUE = 1", "VALUE = 22")
    result = project.run("--", *PYTEST, env={"PYTHONPYCACHEPREFIX": str(folder)}).expect(1)
    assert list(result.verdicts.values()) == ["broken-on-trunk", "uncompared"]
    assert "`other.py`" in result.tests["test_a.py::test_new"]["evidence"]
    assert len(list(project.path.parent.rglob("argparse.*.pyc"))) == 1


def test_a_test_that_needs_an_earlier_one_is_compared_after_it(project):
    """Alone it fails on both sides. With -x, trunk must not stop at the failure that it shares."""
    project.write("store.py", "DATA = {}\ndef put(key): DATA[key] = 1\n")
    project.write(
        "test_a.py",
        """
        import store
        def test_ok(): pass
        def test_known(): raise NotImplementedError("no such op")
        def test_put(): store.put("a")
        def test_get(): assert store.DATA["a"]
        """,
    )
    project.commit()
    project.write("store.py", "DATA = {}\ndef put(key): pass\n")
    project.commit(branch="change")
    result = project.run("--", *PYTEST, "-x").expect(1)
    assert list(result.verdicts.values()) == ["broken-on-trunk", "new"]
    assert "after the same tests" in result.tests["test_a.py::test_get"]["evidence"]


@pytest.mark.parametrize(
    "claim",
    [
        "import socket\ns = socket.socket(1)\ns.bind('\\0' + os.environ['AT'])\ns.listen()",
        "from shutil import rmtree\nrmtree('scratch', True)",
        "import pathlib\npathlib.Path('test.db').unlink(missing_ok=True)",
    ],
    ids=["socket", "folder", "file"],
)
def test_no_process_collects_early_what_would_get_in_a_tests_way(project, tmp_path, claim):
    project.write("conftest.py", f"{UNSAFE}{claim}\nopen(os.environ['AT'], 'a').write('.')\n")
    project.write("test_a.py", "import time\ndef test_it(): time.sleep(0.3); raise KeyError\n")
    result = project.run("--", *PYTEST, env={"AT": str(tmp_path / "collected")}).expect(1)
    made = result.tests["test_a.py::test_it"]["attempts"]
    assert {each["ending"] for each in made} == {"failed"}
    assert len((tmp_path / "collected").read_text()) == len(made)


@pytest.mark.parametrize("verdict", ["broken-on-trunk", "new"])
def test_a_fixed_port_that_is_taken_at_import_is_free_for_each_run(project, tmp_path, verdict):
    project.write(
        "conftest.py",
        f"import socket\ns = socket.socket(1)\ns.bind('\\0{tmp_path}')\ns.listen()\n",
    )
    test = "def test_it(): raise KeyError(1)\n"
    project.write("test_a.py", test.replace("_it", "_old") if verdict == "new" else test)
    project.commit()
    project.write("test_a.py", test + "\n")
    project.commit(branch="change")
    result = project.run("--", *PYTEST).tests["test_a.py::test_it"]
    assert result["verdict"] == verdict
    assert result["evidence"].startswith("failed 5 of 5 runs here")


@pytest.mark.parametrize("owner", ["pytest_rerunfailures_like", "servers"])
def test_forks_share_a_port_that_the_kernel_chose_only_if_a_thread_answers(project, owner):
    project.write(f"{owner}.py", "import socket\ns = socket.socket()\ns.bind(('127.0.0.1', 0))")
    project.write("conftest.py", f"import {owner}\n{owner}.s.listen()\n")
    is_wrapped = "'bind' in vars(socket.socket)"
    project.write("test_a.py", f"import socket\ndef test_it(): raise KeyError({is_wrapped})")
    result = project.run("--", *PYTEST).expect(1)
    assert ("collected" in starts(result, 0)) == (owner != "servers")
    assert "KeyError: False" in result.summary
