"""What real scripts and build tools do around the suites that they start."""

import re

import pytest
from gpu_double import PYTHON_PRELUDE, FakeGpus

KNOWN = "def test_known(): assert 1 == 2\ndef test_fine(): pass\n"
QUARANTINE = [{"test": "*known", "reason": "known"}]
SCRIPT = ["--", "./ci.sh"]


def script(project, body):
    project.write("ci.sh", f"#!/bin/bash\n{body}\n", executable=True)


@pytest.mark.parametrize(
    ("file", "text", "command"),
    [
        ("Makefile", "test:\n\t$(MAKE) inner\ninner:\n\tpytest\n", "make test"),
        ("build.ninja", "rule run\n  command = pytest\nbuild test: run\n", "ninja test"),
        ("ci.sh", "set -e\nuv run --no-project --offline pytest", "sh ci.sh"),
        ("ci.sh", "set -eo pipefail\npytest | tee log", "bash ci.sh"),
        ("run.py", "import subprocess\nsubprocess.run(['pytest'], check=True)", "python run.py"),
    ],
    ids=["make", "ninja", "uv", "pipefail", "check=True"],
)
def test_a_starter_that_fails_for_its_suite_has_no_failure_of_its_own(project, file, text, command):
    project.write(file, text)
    project.write("test_a.py", KNOWN)
    result = project.run("--no-reruns", "--", *command.split()).expect(1)
    assert result.verdicts == {"test_a.py::test_known": "uncompared"}
    project.configure(quarantine=QUARANTINE)
    result = project.run("--no-reruns", "--", *command.split()).expect(0)
    assert result.verdicts == {"test_a.py::test_known": "unstable"}


def test_a_suite_under_coverage_is_followed_and_measured(project):
    project.write("test_a.py", KNOWN)
    project.configure(quarantine=QUARANTINE)
    script(project, "set -e; coverage run -m pytest; coverage report --fail-under=100 test_a.py")
    assert project.run(*SCRIPT).expect(0).verdicts == {"test_a.py::test_known": "unstable"}
    project.write("test_a.py", f"{KNOWN}def unused():\n    pass\n")
    assert project.run(*SCRIPT).expect(1).verdicts["./ci.sh"] == "uncompared"


def test_a_pipe_drops_the_status_and_passes_on_the_summary_line(project):
    project.write("test_a.py", KNOWN)
    script(project, "set -e; pytest | tee log; grep -Eq '^=+ 1 failed, 1 passed in .*s =+$' log")
    result = project.run("--no-reruns", *SCRIPT).expect(0)
    assert "let the failure pass" in result.tests["test_a.py::test_known"]["evidence"]


def test_a_suite_that_selects_nothing_gives_its_own_status(project):
    project.write("test_a.py", KNOWN)
    script(project, "pytest -k nothing; [ $? = 5 ] && pytest -k fine")
    assert set(project.run(*SCRIPT).expect(0).tests) == {"./ci.sh", "test_a.py::test_fine"}


def test_suites_on_different_gpus_keep_them_through_a_fault(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus", count=2).env
    project.write(
        "test_a.py",
        PYTHON_PRELUDE + "import os\n"
        "def test_faults():\n"
        "    cuda.cuInit(0); cuda.fake_launch(700 * cuda.fake_current_gpu())\n"
        "def test_gpu():\n"
        "    cuda.cuInit(0); assert cuda.fake_current_gpu() == int(os.environ['PART'])\n",
    )
    both = "for n in 0 1; do PART=$n CUDA_VISIBLE_DEVICES=$n pytest & done"
    script(project, f"{both}; wait $!; s=$?; wait; exit $s")
    tests = project.run("--no-reruns", *SCRIPT).expect(1).report["tests"]
    failed = [(test["suite"], test["name"]) for test in tests if test["status"] != "passed"]
    assert (failed, len(tests)) == ([("ci.sh: PART=1 pytest", "test_a.py::test_faults")], 5)


COUNTED = """
    import os
    def note(word): print(word, file=open("runs", "a"), flush=True)
    def test_a(): note("a")
    def test_b(): note("b"); assert os.environ["MODE"] != "fused"
    """


def test_one_test_of_a_script_is_run_again_in_every_way(project):
    project.write("sub/test_a.py", COUNTED)
    project.write("test_first.py", "def test_first(): pass")
    script(project, "pytest test_first.py; cd sub; MODE=fused pytest; s=$?; touch end; exit $s")
    runs, name = project.path / "sub/runs", "test_a.py::test_b"
    first = project.run("--no-reruns", *SCRIPT).expect(1)
    again = project.run("--no-reruns", "--last-failed", *SCRIPT).expect(1)
    assert again.statuses == {"./ci.sh": "passed", name: "failed"}
    (project.path / "sub/end").unlink()

    assert project.call("sh", "-c", re.search("Reproduce: +(.*)", first.stdout)[1]).returncode == 1
    assert "Failed 3 of 3" in project.culprit("stress", "-n", "3", name, *SCRIPT).expect(1).stdout
    assert runs.read_text().split() == ["a", "b", "b", "b", "b", "b", "b"]
    assert not (project.path / "sub/end").exists()
    assert "without starting a suite" in project.culprit("stress", "typo", *SCRIPT).expect(2).stderr


def test_listing_a_script_does_not_run_it(project):
    script(project, "touch ran; pytest")
    result = project.culprit("list", *SCRIPT).expect(0)
    assert (result.stdout, "only a run shows" in result.stderr) == ("./ci.sh\n", True)
    assert not (project.path / "ran").exists()


def test_a_resumed_script_runs_only_the_tests_that_are_left(project):
    stop = "def test_0(): note('0')\n    def test_stops():\n        if not os.path.exists('once'):"
    stop += " open('once', 'w'); os.kill(int(os.environ['RUNNER_PID']), 15);"
    stop += " __import__('time').sleep(9)"
    project.write("test_a.py", COUNTED.replace("def test_b", f"{stop}\n    def test_b"))
    project.write("test_known.py", KNOWN)
    project.configure(quarantine=QUARANTINE, reruns=False)
    runner = "RUNNER_PID=$(cut -d' ' -f4 /proc/$PPID/stat)"
    script(project, f"set -e; pytest test_known.py; MODE=a {runner} pytest test_a.py; touch end")
    project.run(*SCRIPT).expect(143)
    result = project.run("--resume", *SCRIPT).expect(0)
    assert (project.path / "runs").read_text().split() == ["a", "0", "b"]
    assert len(result.tests) == 7 and (project.path / "end").exists()


def test_a_secret_that_the_script_sets_is_stored_nowhere(project):
    project.write("key", "k3y-4c1d-9f7e-77aa\nw0rd-5b2e-8c6d-11bb\nd41v-0a9b-7c6d-22cc\n")
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--api-key')")
    project.write(
        "test_a.py",
        "import os\ndef test_a(request):\n"
        "    assert not [os.environ['HUB_TOKEN'], request.config.option.api_key]\n"
        "def test_b(): assert not os.environ.get('DB_PASSWORD')",
    )
    driver = "os.environ['DB_PASSWORD'] = open('key').read().split()[2]; pytest.main([], [])"
    project.write("run.py", f"import os, pytest\n{driver}")
    script(
        project,
        "set -x; export HUB_TOKEN=$(sed -n 1p key); pytest --api-key $(sed -n 2p key)\n"
        "python run.py",
    )
    project.commit()
    result = project.run("--no-reruns", "--history", "culprit-out.db", "--record", *SCRIPT)
    files = [path for path in project.path.glob("culprit-out*/**/*") if path.is_file()]
    files += project.path.glob("culprit-out.db*")
    stored = result.output.encode() + b"".join(path.read_bytes() for path in files)
    assert len([test for test in result.report["tests"] if test["status"] == "failed"]) == 3
    assert [word for word in (project.path / "key").read_bytes().split() if word in stored] == []
