"""Seeded suites of every outcome and fault: culprit never passes one that fails natively.

CULPRIT_TEST_SEEDS=200 tries more of them.
"""

import os
import random

import pytest
from harness import PYTEST
from python_suites import UNITTEST

SEEDS = int(os.environ.get("CULPRIT_TEST_SEEDS", "6"))
HEAD = """
import atexit, ctypes, gc, os, signal, sys, threading, unittest, warnings, weakref
libc = ctypes.CDLL(None)
class Kept:
    def __init__(self, end): self.end, self.cycle = end, self
    def __del__(self): self.end()
def fail(): raise RuntimeError("planted")
def in_child(work):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
    else:
        work()
        os._exit(0)
"""
# A library that is no part of the suite, whose handlers look at what the tests did.
LIBRARY = """
import atexit, os, weakref
leaks = set()
atexit.register(lambda: "atexit" in leaks and os._exit(3))
weakref.finalize(os, lambda: "finalize" in leaks and os.abort())
"""
HARMLESS = ["pass", "raise unittest.SkipTest('no')", "print('FAILED')", "in_child(int)"]
# What can go wrong at once, wherever it stands.
FAULTS = [
    "fail()",
    "assert 1 == 2",
    "os.abort()",
    "ctypes.string_at(0)",
    "os._exit(1)",
    "os._exit(0)",
    "sys.exit(3)",
    "raise KeyboardInterrupt",
    "os.kill(os.getpid(), signal.SIGKILL)",
    "in_child(fail)",
]
# What a test can leave behind, to go wrong later.
LEAKS = [
    "library.leaks.add('atexit')",
    "library.leaks.add('finalize')",
    "library.leaks.add('unconfigure')",
    "atexit.register(os._exit, 1)",
    "libc.on_exit(libc.abort, None)",
    "gc.disable(); Kept(fail)",
    "gc.disable(); Kept(os.abort)",
    "threading.Timer(0.2, os._exit, [4]).start()",
    "warnings.warn('one'); warnings.warn('two')",
]
FIXTURES = ["setUp", "tearDown", "setUpClass", "tearDownClass", "setUpModule", "tearDownModule"]
HOOKS = ["configure", "sessionstart", "runtest_logfinish", "sessionfinish", "unconfigure"]
MARKS = ["", "", "", "@unittest.expectedFailure", "@unittest.skip('no')"]


def module(rng, planted):
    """`planted` maps places to statements."""
    text = f"{HEAD}import library\n{planted.get('import', '')}\n"
    for name in ("setUpModule", "tearDownModule"):
        text += f"def {name}(): {planted.get(name, 'pass')}\n"
    text += "class T(unittest.TestCase):\n"
    for name in FIXTURES[:4]:
        text += "    @classmethod\n" * name.endswith("Class")
        text += f"    def {name}(self): {planted.get(name, 'pass')}\n"
    for number in range(3):
        mark = "" if number in planted else rng.choice(MARKS)
        body = planted.get(number) or ("fail()" if "expected" in mark else rng.choice(HARMLESS))
        text += f"    {mark}\n    def test_{number}(self): {body}\n"
    return text + "    def test_passes(self): pass\n"


def generate(project, rng, seed, is_pytest):
    """Few faults, since any one that is noticed would hide one that is not."""
    planted = {"a": {}, "b": {}, "hooks": {}}
    kinds = ["leak", "test", "leak", "fixture", "leak", "hook" if is_pytest else "fixture"]
    for kind in [kinds[seed % len(kinds)], *rng.sample(kinds, rng.choice([0, 0, 0, 1]))]:
        places = {"fixture": ["import", *FIXTURES], "hook": HOOKS}.get(kind, range(3))
        where = planted["hooks" if kind == "hook" else rng.choice("ab")]
        where[rng.choice(places)] = rng.choice(LEAKS if kind == "leak" else FAULTS)
    project.write("library.py", LIBRARY)
    for name in "ab":
        project.write(f"test_{name}.py", module(rng, planted[name]))
    hooks = {"unconfigure": "assert 'unconfigure' not in library.leaks"} | planted["hooks"]
    conftest = "".join(f"def pytest_{hook}(): {body}\n" for hook, body in hooks.items())
    project.write("conftest.py", f"{HEAD}import library\n{conftest}")
    return planted


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("framework", ["pytest", "unittest"])
def test_a_suite_that_fails_natively_is_never_green(project, framework, seed):
    rng = random.Random(f"{framework} {seed}")
    planted = generate(project, rng, seed, framework == "pytest")
    command = UNITTEST
    if framework == "pytest":
        command = [*PYTEST, rng.choice(["-Werror", "--max-warnings=1"])]
    project.configure(suites=[{"name": "s", "command": command, "fork": rng.random() < 0.75}])
    native = project.call(*command)
    ours = project.run("--no-reruns", f"-j{rng.choice([1, 2])}")
    told = f"{planted}\n{native.stdout}{native.stderr}\n{ours.output}"
    if native.returncode:
        assert ours.status, told
    elif not any(body in FAULTS for places in planted.values() for body in places.values()):
        assert not ours.status, told
