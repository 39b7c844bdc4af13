"""Tests that vanish, skip or change their names between trunk and the change."""

import sys

import pytest
from repositories import branch_off

UNITTEST = ["--", sys.executable, "-B", "-m", "unittest"]


def write_suite(project, names, body="pass"):
    project.write(
        "test_it.py",
        f"""
        import unittest
        class T(unittest.TestCase):
            def check(self): {body}
        for name in {names}:
            setattr(T, f"test_{{name}}", T.check)
        """,
    )


def test_losing_most_tests_blocks_in_shards_and_after_merging(project):
    write_suite(project, "'abcdefghij'")
    project.commit()
    project.run("--record", *UNITTEST).expect(0)
    project.commit(branch="change")
    project.run("--shard=1/4", "--filter=*_a", "--max-lost=0", *UNITTEST).expect(0)

    write_suite(project, "'abxy'")
    for shard in "12":
        project.run(f"--shard={shard}/2", "--out", shard, *UNITTEST).expect(1)
    merged = project.culprit("report", "--out", "merged", "1", "2").expect(1)
    assert "4 tests ran where 10 passed on trunk" in merged.summary
    assert merged.report["result"] == "blocked"
    assert "tests were lost" in (merged.out / "junit.xml").read_text()
    project.run("--max-lost=6", *UNITTEST).expect(0)


@pytest.mark.parametrize(
    ("names", "body"), [("'ab'", "pass"), ("'abcdefghij'", "self.skipTest('no')")]
)
def test_an_older_record_casts_doubt_on_a_run_that_lost_most_tests(project, names, body):
    write_suite(project, "'abcdefghij'")
    project.write(
        "test_few.py", "import unittest\nclass T(unittest.TestCase):\n def test(self): pass"
    )
    project.commit()
    project.run("--record", *UNITTEST).expect(0)
    write_suite(project, "'abcdefg'")
    project.commit()
    project.commit(branch="change")
    assert "vanished" not in project.run(*UNITTEST).expect(0).summary
    project.run("--max-lost=0", *UNITTEST).expect(3)

    write_suite(project, names, body)
    assert "ran where 11 passed in an older record" in project.run(*UNITTEST).expect(3).summary
    assert project.culprit("report", "--out", "again", "culprit-out").status == 3
    project.run("--max-lost=10", *UNITTEST).expect(0)


def test_so_it_does_behind_a_record_of_only_some_tests(project):
    write_suite(project, "'abcdefghij'")
    project.commit()
    project.run("--record", *UNITTEST).expect(0)
    project.commit()
    project.run("--record", "--filter=*_a", *UNITTEST).expect(0)
    project.commit(branch="change")
    write_suite(project, "'abcdef'")
    project.run(*UNITTEST).expect(0)
    write_suite(project, "'ab'")
    assert "2 tests ran where 10 passed" in project.run(*UNITTEST).expect(3).summary


def test_a_name_that_differs_on_live_trunk_is_not_called_absent(project):
    body = "raise ValueError('unsupported')"
    write_suite(project, "['at_0x7f0000001230', 'on_A100', 'steady']", body)
    branch_off(project)
    write_suite(project, "['at_0x7f0000004560', 'on_H100', 'steady', 'fresh']", body)
    result = project.run("--build", "true", *UNITTEST).expect(1)
    assert [verdict for _, verdict in sorted(result.verdicts.items())] == [
        "broken-on-trunk",
        "new",
        "uncompared",
        "broken-on-trunk",
    ]


def record_script(project, body, *jobs):
    write_suite(project, "'abcdefghij'")
    project.write("test_few.py", "def test_few(): pass\n")
    project.write("ci.sh", f"#!/bin/sh\nset -e\n{body}\n", executable=True)
    project.commit()
    for env in jobs or [{}]:
        project.run("--record", "--", "./ci.sh", env=env).expect(0)
    project.commit(branch="change")


@pytest.mark.parametrize("otherwise", ["echo skipping", "pytest test_few.py"])
def test_a_suite_that_a_script_no_longer_starts_is_lost(project, otherwise):
    record_script(project, f"if [ ! -e broken ]; then pytest test_it.py; else {otherwise}; fi")
    project.write("broken", "")
    result = project.run("--", "./ci.sh").expect(1)
    assert "ran where 10 passed on trunk" in result.summary
    assert "test_it.py::T::test_a" in result.summary
    project.run("--shard=1/2", "--", "./ci.sh").expect(1)
    project.run("--max-lost=10", "--", "./ci.sh").expect(0)


def test_a_script_that_words_its_call_differently_loses_nothing(project):
    record_script(project, "pytest test_it.py")
    project.write("ci.sh", "#!/bin/sh\npytest -v test_it.py\n", executable=True)
    for flags in [], ["--shard=1/2"], ["--filter=*_a"], ["--framework=command"]:
        result = project.run("--max-lost=0", *flags, "--", "./ci.sh").expect(0)
        assert "vanished" not in result.summary.lower()


def test_a_job_does_not_answer_for_the_suites_of_another_with_the_same_script(project):
    record_script(project, 'pytest "test_$PART.py"', {"PART": "it"}, {"PART": "few"})
    project.run("--max-lost=0", "--", "./ci.sh", env={"PART": "few"}).expect(0)


def test_a_job_whose_record_of_the_merge_base_is_late_loses_nothing(project):
    record_script(project, 'pytest "test_$PART.py"', {"PART": "it"}, {"PART": "few"})
    project.git("checkout", "-q", "main")
    project.write("later", "")
    project.commit()
    project.run("--record", "--", "./ci.sh", env={"PART": "it"}).expect(0)
    project.commit(branch="next")
    project.run("--max-lost=0", "--", "./ci.sh", env={"PART": "few"}).expect(0)


def test_a_suite_that_can_no_longer_be_followed_is_not_lost(project):
    record_script(project, "pytest test_it.py")
    project.write("ci.sh", "#!/bin/sh\npytest --pdb test_it.py\n", executable=True)
    project.run("--max-lost=0", "--", "./ci.sh").expect(0)
    project.write("ci.sh", "#!/bin/sh\npytest --pdb test_few.py\n", executable=True)
    project.run("--", "./ci.sh").expect(1)


def test_a_resumed_shard_of_a_reworded_call_loses_nothing(project):
    record_script(project, "pytest test_it.py")
    project.write("ci.sh", "#!/bin/sh\npytest -v test_it.py\n", executable=True)
    for flags in [], ["--resume"]:
        project.run("--max-lost=0", "--shard=1/2", *flags, "--", "./ci.sh").expect(0)


def test_a_job_that_is_split_into_legs_loses_nothing(project):
    record_script(project, 'for part in ${PART:-it few}; do pytest "test_$part.py"; done')
    project.run("--", "./ci.sh", env={"PART": "few", "CULPRIT_MATRIX": "suite: few"}).expect(0)
    project.run("--", "./ci.sh", env={"PART": "few"}).expect(1)


def test_a_leg_without_history_must_still_start_a_suite(project):
    record_script(project, "[ -e broken ] || pytest test_it.py")
    project.write("broken", "")
    result = project.run("--", "./ci.sh", env={"CULPRIT_MATRIX": "python: 3.11"}).expect(1)
    assert "ran where 10 passed on trunk" in result.summary


def test_a_job_is_held_to_the_record_of_its_own_name(project):
    record_script(project, '[ -e broken ] || [ -n "$LINT" ] || pytest test_it.py', {"LINT": "1"})
    project.git("checkout", "-q", "main")
    for commit in "first", "second":
        project.write(commit, "")
        project.commit()
        project.run("--record", "--job=lint", "--", "./ci.sh", env={"LINT": "1"}).expect(0)
        project.run("--record", "--job=tests", "--", "./ci.sh").expect(0)
    project.write("broken", "")
    project.commit(branch="next")
    project.run("--job=lint", "--", "./ci.sh", env={"LINT": "1"}).expect(0)
    result = project.run("--job=tests", "--", "./ci.sh").expect(1)
    assert "ran where 10 passed on trunk" in result.summary


def test_a_job_whose_record_is_late_must_still_start_a_suite(project):
    record_script(project, '[ -e broken ] || pytest "test_$PART.py"', {"PART": "few"})
    project.git("checkout", "-q", "main")
    for parts in ["it", "few"], ["few"]:
        project.write(parts[0], "")
        project.commit()
        for part in parts:
            project.run("--record", f"--job={part}", "--", "./ci.sh", env={"PART": part}).expect(0)
    project.commit(branch="next")
    project.run("--job=it", "--", "./ci.sh", env={"PART": "it"}).expect(0)
    project.write("broken", "")
    result = project.run("--job=it", "--", "./ci.sh", env={"PART": "it"}).expect(1)
    assert "ran where 10 passed on trunk" in result.summary


def test_a_record_whose_script_was_cut_short_hides_no_lost_suite(project):
    record_script(project, "pytest test_few.py\n[ -e broken ] || pytest test_it.py")
    project.git("checkout", "-q", "main")
    project.write("test_few.py", "def test_few(): pass\ndef test_known(): assert 1 == 2\n")
    project.commit()
    project.run("--record", "--", "./ci.sh").expect(1)
    project.commit(branch="next")
    project.run("--", "./ci.sh").expect(0)
    project.write("broken", "")
    assert "passed on trunk" in project.run("--", "./ci.sh").expect(1).summary


def move_trunk_on(project):
    project.git("checkout", "-q", "main")
    project.write("later", "")


@pytest.mark.parametrize("others_record", [False, True])
def test_an_older_record_shows_that_most_suites_are_lost(project, others_record):
    script = 'pytest test_few.py\n[ -e broken ] || [ -n "$FEW" ] || pytest test_it.py'
    record_script(project, script)
    project.git("checkout", "-q", "main")
    project.run("--record", "--job=all", "--", "./ci.sh").expect(0)
    move_trunk_on(project)
    project.commit()
    if others_record:
        flags = ["--record", "--job=few", "--max-lost=10"]
        project.run(*flags, "--", "./ci.sh", env={"FEW": "1"}).expect(0)
    project.write("code.py", "")
    project.commit(branch="next")
    project.run("--job=all", "--", "./ci.sh").expect(0)
    project.write("broken", "")
    project.commit()
    result = project.run("--job=all", "--", "./ci.sh").expect(1)
    assert "1 test ran where 11 passed on trunk" in result.summary
    project.run("--job=all", "--max-lost=9", "--", "./ci.sh").expect(1)


@pytest.mark.parametrize("how", ["call", "file", "switch", "few"])
def test_what_trunk_dropped_after_its_last_record_is_not_lost(project, how):
    loop = 'for each in test_*.py; do [ -e "$each.off" ] || pytest "$each"; done'
    record_script(project, "pytest test_few.py\npytest test_it.py" if how == "call" else loop)
    move_trunk_on(project)
    if how == "call":
        project.write("ci.sh", "#!/bin/sh\npytest test_few.py\n", executable=True)
    elif how == "file":
        project.git("rm", "-q", "test_it.py")
    else:
        project.write("test_few.py.off" if how == "few" else "test_it.py.off", "")
    project.commit()
    project.write("README.md" if how == "switch" else "code.py", "")
    project.commit(branch="next")
    result = project.run("--max-lost=0", "--", "./ci.sh").expect(0)
    assert "vanished" not in result.summary.lower()
