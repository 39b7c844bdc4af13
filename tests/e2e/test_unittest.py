"""unittest suites, as a module's command and as scripts."""

import re
import sys

import pytest
from python_suites import UNITTEST, first_pass_only, lines

OUTCOMES = """
    import unittest

    def say(*words):
        with open("order", "a") as file:
            print(*words, file=file)

    def setUpModule(): say("module up")
    def tearDownModule(): say("module down")

    class A(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            say("class up", cls.__name__)
            cls.addClassCleanup(say, "class cleaned")
        @classmethod
        def tearDownClass(cls): say("class down", cls.__name__)
        def test_passes(self): say(self.id())
        def test_fails(self): self.assertEqual(1, 2)
        def test_raises(self): raise OSError("no")
        @unittest.skip("why")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_expected(self): self.fail()
        @unittest.expectedFailure
        def test_unexpected(self): pass

    class B(A):
        pass
"""
WORDS = {"ok": "passed", "skipped": "skipped", "expected": "skipped"}


def test_statuses_and_fixture_order_agree_with_the_native_run(project):
    first_pass_only(project)
    project.write("test_a.py", OUTCOMES)
    project.write("test_b.py", OUTCOMES)
    verbose = project.call(*UNITTEST, "-v").stderr
    native = {
        f"{owner.removesuffix('.' + method)}.{method}": WORDS.get(word, "failed")
        for method, owner, word in re.findall(r"^(\w+) \((\S+)\) \.\.\. (\w+)", verbose, re.M)
    }
    order = lines(project, "order")
    (project.path / "order").unlink()
    assert len(native) == 24
    assert project.run("--", *UNITTEST, "-v").expect(1).statuses == native
    assert lines(project, "order") == order


def test_failures_around_tests_go_to_the_right_entry(project):
    first_pass_only(project)
    project.write("test_broken.py", "import nothing_of_this_name\n")
    project.write(
        "test_a.py",
        """
        import os, unittest

        class A(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise RuntimeError("in setUpClass")
            def test_1(self): pass
            def test_2(self): pass

        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest("no GPU")
            def test_1(self): pass
            def test_2(self): pass

        class C(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise RuntimeError("in tearDownClass")
            def test_1(self): pass

        class D(unittest.TestCase):
            def test_1_innocent(self): pass
            def test_2_exits(self): os._exit(0)
            def test_3_subtests(self):
                for n in range(3):
                    with self.subTest(n=n):
                        self.assertNotEqual(n, 1)
        """,
    )
    result = project.run("--", *UNITTEST).expect(1)
    assert result.statuses == {
        "test_broken": "failed",
        "test_a.A.test_1": "failed",
        "test_a.A.test_2": "failed",
        "test_a.B.test_1": "skipped",
        "test_a.B.test_2": "skipped",
        "test_a.C.test_1": "passed",
        "tearDownClass (test_a.C)": "failed",
        "test_a.D.test_1_innocent": "passed",
        "test_a.D.test_2_exits": "failed",
        "test_a.D.test_3_subtests": "failed",
    }
    assert "in setUpClass" in result.tests["test_a.A.test_2"]["cause"]["message"]
    assert result.tests["test_a.D.test_3_subtests"]["cause"]["line"] == 26
    assert result.tests["test_broken"]["scope"] == "collection"


def test_a_script_runs_as_python_would_run_it(project):
    first_pass_only(project)
    project.write("mine/sitecustomize.py", "import builtins\nbuiltins.customised = True\n")
    project.write("tests/sibling.py", "")
    project.write(
        "tests/test_a.py",
        """
        import os, sys, unittest, sibling
        served = False

        class Served(unittest.TestSuite):
            def run(self, result):
                global served
                served = True
                return super().run(result)

        class A(unittest.TestCase):
            def test_chosen_1(self):
                self.assertTrue(customised and served and sys.flags.dont_write_bytecode)
                self.assertEqual(os.environ["PYTHONPATH"], "mine")
                self.assertEqual(sys.argv[0], "tests/test_a.py")
                self.assertIs(sys.modules["__main__"].A, A)
                self.assertFalse([name for name in os.environ if name.startswith("CULPRIT_")])
            def test_chosen_2(self): self.fail()
            def test_chosen_3(self): pass
            def test_other(self): pass

        def load_tests(loader, tests, pattern):
            return Served(tests)

        if __name__ == "__main__":
            unittest.main()
        """,
    )
    command = [sys.executable, "-B", "tests/test_a.py", "-k", "chosen", "-f"]
    assert project.run("--", *command, env={"PYTHONPATH": "mine"}).expect(1).statuses == {
        "__main__.A.test_chosen_1": "passed",
        "__main__.A.test_chosen_2": "failed",
        "__main__.A.test_chosen_3": "not-run",
    }


CASE = "import sys, unittest\nclass A(unittest.TestCase):\n    def test_1(self): pass\n"


@pytest.mark.parametrize(
    "after", ["unittest.main(exit=False)", "raise SystemExit('a later check failed')"]
)
def test_what_a_script_does_after_its_tests_is_not_lost(project, after):
    first_pass_only(project)
    project.write("test_a.py", f"{CASE}unittest.main(exit=False)\n{after}\n")
    result = project.run("--", sys.executable, "test_a.py").expect(1)
    assert [result.tests[name]["scope"] for name in result.verdicts] == ["process"]


def test_a_script_that_cleans_up_after_its_tests_is_not_forked(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import os, tempfile, unittest

        class A(unittest.TestCase):
            def test_1_stops_this_worker(self): self._outcome.result.stop()
            def test_2(self): self.assertTrue(os.path.isdir(folder))

        if __name__ == "__main__":
            with tempfile.TemporaryDirectory() as folder:
                unittest.main()
        """,
    )
    assert len(project.run("--", sys.executable, "test_a.py").expect(0).tests) == 2


def test_a_script_that_never_reaches_unittest_is_not_green(project):
    project.write("test_a.py", f"{CASE}sys.exit(0)\nunittest.main()\n")
    result = project.run("--", sys.executable, "test_a.py").expect(2)
    assert "--framework command" in result.stderr


def test_a_bad_flag_is_a_usage_error(project):
    project.write("test_a.py", CASE)
    assert "--no-such-flag" in project.run("--", *UNITTEST, "--no-such-flag").expect(2).stderr
