"""culprit stress and culprit repro."""

import re
import shutil

import pytest
import scripted
from harness import PYTEST, Project

EVERY_FOURTH = "echo >>count; [ $(($(wc -l <count) % 4)) != 0 ]"


def test_stress_gives_the_rate_and_each_cause(project):
    project.write(
        "test_rare.py",
        """
        from pathlib import Path
        def test_rare():
            with open("count", "a") as count:
                count.write(".")
            run = Path("count").stat().st_size
            assert run % 5, "every fifth"
            if run == 7:
                raise KeyError("only once")
        """,
    )
    result = project.culprit("stress", "-n", "20", "test_rare.py::test_rare", "--", *PYTEST)
    assert "Failed 5 of 20 runs: 25.0% (95% interval 11.2% to 46.9%)" in result.expect(1).stdout
    assert re.search(r"\(4 times\)\s+.*every fifth", result.stdout)
    assert re.search(r"\(1 time\)\s+.*only once", result.stdout)


def test_stress_exit_statuses(project):
    program = scripted.suite(project, steady="pass", rare=EVERY_FOURTH, absent="skip")
    passed = project.culprit("stress", "--time", "0.3", "-j", "2", "S.steady", "--", program)
    assert "Failed 0 of" in passed.expect(0).stdout
    stopped = project.culprit("stress", "--fail-fast", "S.rare", "--", program)
    assert "Failed 1 of 4 runs" in stopped.expect(1).stdout
    project.culprit("stress", "S.absent", "--", program).expect(3)
    assert (
        "no test named S.typo"
        in project.culprit("stress", "S.typo", "--", program).expect(2).stderr
    )


@pytest.mark.parametrize(("flags", "distinct"), [([], 1), (["--fresh-seeds"], 4)])
def test_stress_keeps_the_seeds_unless_asked(project, flags, distinct):
    program = scripted.suite(project, a="echo $PYTHONHASHSEED >>seeds")
    project.culprit("stress", "-n", "4", *flags, "S.a", "--", program).expect(0)
    assert len(set((project.path / "seeds").read_text().split())) == distinct


POLLUTED = """
import os
import pytest
state = []
def test_polluter(): state.append(1)
def test_bystander(): pass
@pytest.mark.parametrize("text", ["it's $(touch hacked) `x` \\"é\\""])
def test_victim(text):
    with open(os.environ["SEEN"], "w") as seen:
        seen.write(os.environ["PYTHONHASHSEED"] + os.environ.get("NCCL_ALGO", ""))
    assert not state
"""


@pytest.fixture
def polluted(project, tmp_path):
    """A failure that needs a predecessor, and a fresh checkout to reproduce it in."""
    project.env["SEEN"] = str(tmp_path / "seen")
    project.write("sub/test_order.py", POLLUTED)
    project.commit()
    result = project.run("--", *PYTEST, cwd="sub", env={"NCCL_ALGO": "Ring"}).expect(1)
    (victim,) = (test for test in result.report["tests"] if test["status"] == "failed")
    project.git("clone", "-q", ".", tmp_path / "fresh")
    fresh = Project(tmp_path / "fresh", tmp_path / "home")
    fresh.env = project.env
    shutil.copytree(result.out, tmp_path / "downloaded")
    seen = (tmp_path / "seen").read_text()
    (tmp_path / "seen").unlink()
    yield fresh, victim
    assert (tmp_path / "seen").read_text() == seen
    assert not list(tmp_path.rglob("hacked"))


def test_the_reported_command_works_in_a_fresh_checkout(polluted):
    fresh, victim = polluted
    done = fresh.call("sh", "-c", victim["reproduce"])
    assert done.returncode == 1, done.stderr
    assert "Reproduced in 1 run" in done.stdout
    assert "1 failed, 1 passed" in fresh.call("sh", "-c", victim["own_command"]).stdout


def test_downloaded_results_reproduce_and_print_a_plain_command(polluted):
    fresh, victim = polluted
    fresh.commit("another commit")
    words = ["repro", "--from", "../downloaded", victim["name"]]
    assert "it was run at commit" in fresh.culprit(*words).expect(1).stderr
    plain = fresh.culprit(*words, "--print").expect(0).stdout
    done = fresh.call("sh", "-c", plain)
    assert "1 failed, 1 passed" in done.stdout


def test_repro_with_switches_and_in_a_debugger(project):
    program = scripted.suite(project, a='[ -n "$CUDA_LAUNCH_BLOCKING" ]', b="crash")
    project.run("--no-reruns", "--", program).expect(1)
    project.culprit("repro", "S.a").expect(1)
    project.culprit("repro", "--diagnostic", "S.a").expect(0)
    debugged = project.culprit("repro", "--debugger", "S.b", input="run\nbt\n")
    assert "Scripted::TestBody" in debugged.stdout
    assert "have no test named S.c" in project.culprit("repro", "S.c").expect(2).stderr
