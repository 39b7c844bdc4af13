"""Naming the hunks that cause a new failure."""

import json
import shlex

from repositories import github_job

UNITTEST = ["python3", "-m", "unittest"]
TEST = """
import unittest, ops
class T(unittest.TestCase):
    def test_a(self): self.assertEqual(ops.f(1), 2)
"""
OPS = "def f(x):\n    return x + 1\n\n\ndef g(x):\n    return x * 2\n"


def change(project, trunk, edits):
    for branch, files in ((None, trunk), ("change", edits)):
        for name, text in files.items():
            project.write(name, text) if text is not None else (project.path / name).unlink()
        project.commit(branch=branch)


def blame(test):
    return [(hunk["file"], hunk["first_line"], hunk["last_line"]) for hunk in test.get("blame", [])]


def failure(result):
    (name,) = result.expect(1).verdicts
    assert result.verdicts[name] == "new"
    return result.tests[name]


def test_the_only_hunk_needs_no_trial_and_is_linked_and_annotated(project):
    edits = {"ops.py": OPS.replace("+ 1", "- 1"), "README.md": "Faster."}
    change(project, {"ops.py": OPS, "test_a.py": TEST}, edits)
    job = github_job("http://127.0.0.1:1", "dev/repo") | {"GITHUB_REF": "refs/heads/change"}
    result = project.run("--base", "main", "--", *UNITTEST, env=job)
    assert blame(failure(result)) == [("ops.py", 2, 2)]
    assert failure(result)["blame_trials"] == 0
    assert f"[`ops.py:2`](http://127.0.0.1:1/dev/repo/blob/{project.git('rev-parse', 'HEAD')}" in (
        result.summary
    )
    assert "::error file=ops.py,line=2,endLine=2,title=Guilty hunk::" in result.stdout
    project.culprit("report", "--out", "again", "culprit-out")
    assert "Guilty hunk" in (project.path / "again/summary.md").read_text()


def test_a_hunk_is_not_blamed_for_an_untracked_file(project):
    ops = "import os\n" + OPS.replace("+ 1", "+ 1 + os.path.exists('local.ini')")
    change(project, {"ops.py": ops, "test_a.py": TEST}, {"ops.py": ops.replace("* 2", "+ x")})
    project.write("local.ini", "")
    test = failure(project.run("--", *UNITTEST))
    assert (blame(test), test["blame_trials"]) == ([], 2)


def test_a_new_test_stays_in_and_each_failure_passes_for_itself(project):
    tests = TEST + "    def test_b(self): self.assertEqual(ops.f(1), 2)\n"
    edits = {"ops.py": OPS.replace("+ 1", "- 1"), "test_b.py": tests}
    change(project, {"ops.py": OPS}, edits)
    result = project.run("--", *UNITTEST).expect(1)
    assert [blame(test) for test in result.tests.values()] == [[("ops.py", 2, 2)]] * 2


def test_a_kernel_in_the_tests_own_file_is_named(project):
    trunk = OPS + TEST.replace(", ops", "").replace("ops.", "")
    edited = trunk.replace("+ 1", "- 11").replace("* 2", "* (2)").replace("(1), 2", "(11), 12")
    change(project, {"test_a.py": trunk}, {"test_a.py": edited})
    assert blame(failure(project.run("--", *UNITTEST))) == [("test_a.py", 2, 2)]


CHECK = "#!/bin/sh\n. ./value*\n[ $A = 1 ] || { echo 'AssertionError: wrong'; exit 1; }\n"


def test_a_renamed_file_has_hunks_of_its_own(project):
    project.write("check", CHECK, executable=True)
    kept = "# Enough stays the same\n# to make this a rename.\n"
    new = f"A=22\n{kept}B=22"
    change(project, {"value": f"A=1\n{kept}B=1"}, {"value": None, "value ä": new})
    result = project.run("--build", "true", "--", "./check")
    assert blame(failure(result)) == [("value ä", 1, 1)]


def test_the_only_hunk_is_not_blamed_for_a_stale_build(project):
    project.write("check", CHECK, executable=True)
    project.write("value", "A=2\n")
    change(project, {".gitignore": "value\n", "in": "A=1\nB=1\n"}, {"in": "A=1\nB=2\n"})
    assert not blame(failure(project.run("--build", "cp in value", "--", "./check")))


def test_nor_for_an_edit_that_git_overlooks(project):
    project.write("check", CHECK, executable=True)
    change(project, {"value": "A=1\n", "in": "1"}, {"in": "2"})
    project.git("update-index", "--skip-worktree", "value")
    project.write("value", "A=2\n")
    assert not blame(failure(project.run("--build", "cat in", "--", "./check")))


def test_a_build_is_incremental_and_steps_over_a_rename(project):
    makefile = "check: main.o a.o b.o\n\tcc -o $@ $^\n%.o: %.c\n\techo $@ >>$$LOG; cc -c $<\n"
    trunk = {
        ".gitignore": "*.o\ncheck\n",
        "Makefile": makefile,
        "main.c": "#include <assert.h>\nint f(void);\nint main(void) { assert(f() == 2); }\n",
        "a.c": "int one(void);\nint f(void) { return one() + 1; }\n",
        "b.c": "int one(void)\n{\n\tint n = 1;\n\treturn n;\n}",
        'odd "näme"': "gone",
    }
    edits = {name: trunk[name].replace("one", "unit") for name in ("a.c", "b.c")}
    edits["b.c"] = edits["b.c"].replace("= 1", "= 2")
    change(project, trunk, edits | {'odd "näme"': None})
    log = project.path.parent / "log"
    log.write_text("")
    project.env["LOG"] = str(log)
    project.call("make")
    result = project.run("--budget", "5m", "--build", "make", "--", "./check")
    assert blame(failure(result)) == [("b.c", 3, 3)]
    assert log.read_text().count("main.o") == 3
    assert project.git("status", "--porcelain") == ""


def test_a_slow_build_leaves_a_command_that_finishes_the_search(project):
    project.write("check", CHECK, executable=True)
    change(project, {"value": "A=1\n\nB=1\n"}, {"value": "A=2\n\nB=22\n"})
    # Only a patched tree differs from its commit.
    build = 'git diff --quiet || sleep "${PAUSE:-0}"'
    result = project.run("--budget", "4", "--build", build, "--", "./check", env={"PAUSE": "60"})
    command = failure(result)["blame_command"]
    assert command in result.summary and not blame(failure(result))
    assert shlex.split(command)[:2] == ["culprit", "run"]
    project.call("sh", "-c", command)
    (test,) = json.loads((result.out / "report.json").read_text())["tests"]
    assert blame(test) == [("value", 1, 1)]
