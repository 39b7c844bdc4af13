"""A test that fails on both sides is excused only for the same failure, as real pytest words it."""

import textwrap

import cxx
from harness import PYTEST
from repositories import clone

HEAD = """\
import math, subprocess, unittest
import numpy as np
from side import CHANGED

def check(a, b):
    assert a == b
"""
DIFFERENT = {
    "identical_lines": "x = CHANGED\nassert not x\nx = True\nassert not x",
    "identical_first_lines": "check(\n  CHANGED, False)\ncheck(\n  True, False)",
    "round_of_a_loop": "for i, got in enumerate([5 * CHANGED, 1, 7]):\n    assert got == i",
    "middle_of_a_string": "got = 'a' * 99 + 'xy'[CHANGED] + 'b' * 99\n"
    "assert got == 'a' * 99 + 'z' + 'b' * 99",
    "another_key": "want = {k * 9: k for k in 'abcdefgh'}\n"
    "assert want | {'gh'[CHANGED] * 9: 'z'} == want",
    "length": "assert [[1, 2, 4], [1]][CHANGED] == [1, 2, 3]",
    "isclose": "assert math.isclose(1.5 if CHANGED else 1.01, 1.0)",
    "allclose": "assert np.allclose(np.array([1, 2.5 if CHANGED else 2.01]), np.array([1, 2]))",
    "unprinted_nan": "a, b = np.ones(5000), np.ones(5000)\n"
    "a[2000] = math.nan if CHANGED else 1.01\nassert np.allclose(a, b)",
    "almost_equal": "np.testing.assert_almost_equal(1.5 if CHANGED else 1.01, 1.0)",
    "wrong_elements": "np.testing.assert_array_equal(np.arange(999) < 9 + 900 * CHANGED, False)",
    "array_from_a_call": "def f(x):\n    x[2000] += 30 if CHANGED else 0.1\n    return x\n"
    "assert np.allclose(f(np.ones(5000)), np.ones(5000), atol=1e-3)",
    "slice_under_unittest": "a = np.ones(5000)\na[: 4000 if CHANGED else 2] = 2\n"
    "unittest.TestCase().assertTrue(np.allclose(a[1:], 1 * np.ones_like(a[1:])))",
    "rest_of_a_list": "assert [0] * (50 if CHANGED else 1) + [1] * 49 * (not CHANGED) == [1] * 50",
    "silent_loop": "for n in 16, 4096:\n    ok = n == 16 and not CHANGED\n    assert ok",
    "childs_error": "subprocess.run(['sh', 'child.sh'], check=True)",
    "childs_cut_error": "said = ['bad header in data/x', 'cannot compile src/k.cu'][CHANGED] * 30\n"
    "child = subprocess.run(f'echo {said} >&2; exit 1', shell=True, capture_output=True)\n"
    "assert b'OK' in child.stdout",
}
ALIKE = {
    "childs_error_in_its_tree": "line = 'echo no $PWD/data/x >&2; exit 1'\n"
    "assert b'OK' in subprocess.run(line, shell=True, capture_output=True).stdout",
    "second_of_identical_lines": "x = False\nassert not x\nx = True\nassert not x",
    "measured_count": "assert [3, 5][CHANGED] == 4",
    "one_more_element": "np.testing.assert_allclose([1 + CHANGED / 99, 2.01], [1, 2])",
    "random_arrays": "a = np.random.default_rng().normal(size=(30, 30))\n"
    "assert np.allclose(a + 0.01, a)",
    "large_sets": "assert {f'layer{i}' for i in range(30)} == {'bias'}",
    "own_commit": "raise OSError(subprocess.getoutput('git describe --always') + ' lacks CUDA')",
    "checkouts_path": "assert __file__ + '_with_a_long_ending' == 'x'",
}
VAGUE = {
    "childs_status": "assert subprocess.run(['false']).returncode == 0",
    "status_in_a_variable": "code = subprocess.call(['false'])\n"
    "if code:\n    raise RuntimeError('the trainer did not finish')",
    "unmeasured": "def f(): return np.ones(3)\nunittest.TestCase().assertTrue(np.allclose(f(), 0))",
}


def write_side(project, changed):
    tests = [
        f"def test_{name}():\n{textwrap.indent(body, '    ')}\n"
        for name, body in (DIFFERENT | ALIKE | VAGUE).items()
    ]
    project.write("test_a.py", "#\n" * 3 * changed + HEAD + "".join(tests))
    project.write("side.py", f"CHANGED = {changed}\n")
    project.write("child.sh", f"echo error: no {'model' if changed else 'input'}; exit 1\n")


def test_failures_on_both_sides_are_told_apart_from_history(project, tmp_path):
    history = ["--history", tmp_path / "history.db"]
    write_side(project, False)
    project.commit()
    project.run(*history, "--record", "--no-reruns", "--", *PYTEST)
    change = clone(project, "another-checkout")
    write_side(change, True)
    change.commit(branch="change")

    result = change.run(*history, "--no-reruns", "--", *PYTEST, "-k", "not loop").expect(1)
    verdicts = result.verdicts
    # It takes reruns to show that the numbers are not random.
    verdicts |= change.run(*history, "--", *PYTEST, "-k", "loop").verdicts

    assert "assert 3 == 4" in result.tests["test_a.py::test_measured_count"]["clues"][0]
    groups = {"new": DIFFERENT, "broken-on-trunk": ALIKE, "uncompared": VAGUE}
    assert verdicts == {
        f"test_a.py::test_{name}": verdict for verdict, names in groups.items() for name in names
    }


CALLERS = """
#include <gtest/gtest.h>
#include <fstream>
static const bool changed = std::ifstream("changed").good();
__attribute__((noinline)) void check(bool ok) { EXPECT_TRUE(ok); }
__attribute__((noinline)) void forward(bool ok) { check(ok); check(true); }
__attribute__((noinline)) void backward(bool ok) { check(ok); check(true); }
TEST(A, OtherCall) { check(!changed); check(changed); check(true); }
TEST(A, OtherCaller) { forward(!changed); backward(changed); check(true); }
TEST(A, Same) { check(true); forward(false); check(true); }
TEST(A, Bare) { FAIL(); }
TEST(A, OtherBare) {
  if (changed) FAIL();
  if (!changed) FAIL();
}
"""


def test_a_googletest_check_that_another_caller_reaches_is_another_failure(project, tmp_path):
    source = project.write("callers.cc", CALLERS)
    program = tmp_path / "callers"
    assert not project.call("g++", source.name, "-o", program, *cxx.GTEST_MAIN).stderr
    words = ["--history", tmp_path / "history.db", "--no-reruns"]
    project.commit()
    project.run(*words, "--record", "--", program)
    project.write("changed", "")
    project.commit(branch="change")
    result = project.run(*words, "--", program).expect(1)
    assert result.verdicts == {
        "A.OtherCall": "new",
        "A.OtherCaller": "new",
        "A.Same": "broken-on-trunk",
        "A.Bare": "broken-on-trunk",
        "A.OtherBare": "new",
    }
    assert "the 1st call in forward(bool)" in result.tests["A.Same"]["cause"]["message"]


def test_editing_the_failing_line_is_named_and_a_comment_on_it_is_no_edit(project):
    tests = "def one(n=0): return 1\ndef test_ok(): pass\n"
    tests += "def test_edited():\n    {}['a # b']\ndef test_noted():\n    assert one() == 2"
    project.write("test_a.py", tests + "\n")
    project.commit()
    project.write("test_a.py", tests.replace("{}", "dict()") + "  # it's known\n")
    project.commit(branch="change")
    result = project.run("--", *PYTEST)
    assert result.verdicts == {
        "test_a.py::test_edited": "new",
        "test_a.py::test_noted": "broken-on-trunk",
    }
    assert result.tests["test_a.py::test_edited"]["evidence"].endswith(
        "same message, but in other code: `{}['a # b']` there, `dict()['a # b']` here"
    )


def test_a_message_that_shows_our_own_folders_blames_nobody(project):
    shown = ["sys.path", "os.listdir()", "pathlib.Path.cwd().name"]
    tests = [f"def test_{at}(): raise OSError(f'not in {{{it}}}')" for at, it in enumerate(shown)]
    project.write("test_a.py", "\n".join(["import os, pathlib, sys", *tests]))
    project.commit()
    project.write("README.md", "innocent")
    project.commit(branch="change")
    result = project.run("--out", "culprit-out", "--", *PYTEST).expect(1)
    assert list(result.verdicts.values()) == ["uncompared"] * 3
