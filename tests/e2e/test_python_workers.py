"""The Python agent's forks, fence, switches and ranks."""

import re
import shutil
import sys

import pytest
from gpu_double import PYTHON_PRELUDE, FakeGpus
from harness import PYTEST
from python_suites import COUNT_IMPORTS, first_pass_only, lines, logs, short_statuses

CASCADE = (
    PYTHON_PRELUDE
    + """
import threading, unittest

class Cascade(unittest.TestCase):
    def healthy(self):
        self.assertEqual((cuda.fake_launch(0), cuda.cuCtxSynchronize()), (0, 0))

    def test_0_fault_in_a_thread(self):
        thread = threading.Thread(target=cuda.fake_launch, args=(710,))
        thread.start()
        thread.join()

    def test_1(self): self.healthy()
    def test_2_silent_fault(self): cuda.fake_launch(700)
    def test_3(self): self.healthy()
    def test_4_out_of_memory(self): self.assertEqual(cuda.fake_alloc(1 << 20), 2)
    def test_5(self): self.healthy()

if __name__ == "__main__":
    unittest.main()
"""
)


@pytest.fixture
def gpu_project(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus").env
    first_pass_only(project)
    return project


@pytest.mark.parametrize("command", [PYTEST, [sys.executable]], ids=["pytest", "unittest"])
def test_only_the_tests_that_fault_fail(gpu_project, command):
    gpu_project.write("test_cascade.py", CASCADE)
    result = gpu_project.run("--", *command, "test_cascade.py").expect(1)
    kinds = {
        re.split(r"::|\.", name)[-1]: result.tests[name]["cause"]["kind"]
        for name in result.verdicts
    }
    assert kinds == {
        "test_0_fault_in_a_thread": "device-assert",
        "test_2_silent_fault": "illegal-access",
    }
    assert list(result.statuses.values()).count("passed") == 4


def test_an_abort_in_the_fence_shows_the_test(gpu_project):
    gpu_project.write("test_a.py", PYTHON_PRELUDE + "def test_guilty(): cuda.fake_launch(700)\n")
    env = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"}
    result = gpu_project.run("--", *PYTEST, env=env).expect(1)
    assert 'test_a.py", line 3 in test_guilty' in logs(result)


def test_a_fault_in_a_shared_fixtures_teardown_is_no_tests_own(gpu_project):
    gpu_project.write(
        "test_a.py",
        PYTHON_PRELUDE
        + "import pytest\n"
        + "@pytest.fixture(scope='session')\n"
        + "def model():\n    yield\n    cuda.fake_launch(700)\n"
        + "def test_innocent(model): cuda.fake_launch(0)\n",
    )
    result = gpu_project.run("--", *PYTEST).expect(1)
    assert result.statuses["test_a.py::test_innocent"] == "passed"
    (entry,) = (result.tests[name] for name in result.verdicts)
    assert (entry["scope"], entry["cause"]["kind"]) == ("process", "illegal-access")


@pytest.mark.parametrize(
    ("deed", "told"),
    [
        (PYTHON_PRELUDE + "cuda.cuInit(0)\nwork = lambda: cuda.fake_launch(0)\n", "started CUDA"),
        (
            "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
            "work = lambda: pool.submit(int).result(30)\nwork()\n",
            "started a thread",
        ),
    ],
    ids=["cuda", "threads"],
)
def test_an_import_that_spoils_forking_is_named_and_workers_start_cold(gpu_project, deed, told):
    gpu_project.write("eager.py", "import time\ntime.sleep(0.01)\n" + deed)
    gpu_project.write(
        "test_a.py",
        """
        import os, eager
        def test_before(): assert eager.work() == 0
        def test_crashes(): os.abort()
        def test_after(): assert eager.work() == 0
        """,
    )
    result = gpu_project.run("--", *PYTEST).expect(1)
    assert list(result.verdicts) == ["test_a.py::test_crashes"]
    assert f"importing eager (from test_a.py) {told}" in result.output


def test_a_dozen_crashes_cost_a_handful_of_imports(project):
    project.write(
        "test_a.py",
        COUNT_IMPORTS
        + "import os, pytest\n@pytest.mark.parametrize('n', range(24))\n"
        + "def test_n(n):\n    if n % 2:\n        os.abort()\n",
    )
    result = project.run("--", *PYTEST).expect(1)
    assert len(result.verdicts) == 12
    assert len(lines(project, "imports")) <= 5


def test_a_fork_is_like_the_process_that_collected(project):
    first_pass_only(project)
    project.write(
        "conftest.py",
        """
        import os
        def pytest_configure(): os.mkdir("configured")
        def pytest_unconfigure(): os.rmdir("configured")
        """,
    )
    project.write(
        "test_a.py",
        COUNT_IMPORTS
        + """
import atexit, os, random, tempfile, numpy, pytest
random.seed(7)
shared = tempfile.TemporaryDirectory(dir=".", prefix="shared")
square = numpy.ones((300, 300))
square @ square  # wakes the BLAS threads

def test_registers():
    atexit.register(lambda: open("at-exit", "a").write("ran\\n"))
    pytest.exit("end this worker in good order")

def test_in_the_next_fork():
    assert random.random() == random.Random(7).random()
    assert os.path.isdir(shared.name) and os.path.isdir("configured")
    assert (square @ square)[0, 0] == 300
    assert os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] == "1"
""",
    )
    result = project.run("--", *PYTEST).expect(1)
    assert short_statuses(result) == {"test_registers": "failed", "test_in_the_next_fork": "passed"}
    assert lines(project, "imports") == ["imported"]
    assert lines(project, "at-exit") == ["ran"]
    assert not (project.path / "configured").exists()
    assert not list(project.path.glob("shared*"))


def test_a_suites_own_exit_handler_sees_what_its_tests_did(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import atexit, os
        leaks = []
        atexit.register(lambda: leaks and os.abort())

        def test_leaks(): leaks.append(1)
        """,
    )
    result = project.run("--", *PYTEST).expect(1)
    assert [result.tests[name]["scope"] for name in result.verdicts] == ["process"]


def test_python_only_switches_are_set_in_the_diagnostic_rerun(project):
    project.write("warp/__init__.py", "from . import config\n")
    project.write("warp/config.py", "verify_cuda = False\n")
    project.write(
        "test_a.py",
        """
        def test_fails():
            import warp
            print(warp.config.verify_cuda, file=open("seen", "a"))
            assert False
        """,
    )
    project.run("--", *PYTEST).expect(1)
    seen = lines(project, "seen")
    assert seen[:2] == ["False", "False"]
    assert "True" in seen


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI's mpirun")
def test_ranks_run_one_list_and_restart_together(project):
    first_pass_only(project)
    project.write(
        "test_a.py",
        """
        import os, time
        RANK = os.environ["OMPI_COMM_WORLD_RANK"]

        def test_both():
            time.sleep(0.3 * int(RANK))  # so that the other rank runs ahead
            open(f"first.{RANK}", "w")
        def test_one_rank_fails(): assert RANK == "0"
        def test_one_rank_crashes(): RANK == "0" or os.abort()
        def test_both_again(): open(f"last.{RANK}", "w")
        """,
    )
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    result = project.run("--", *mpirun, *PYTEST, "--junitxml=junit.xml").expect(1)
    assert short_statuses(result) == {
        "test_both": "passed",
        "test_one_rank_fails": "failed",
        "test_one_rank_crashes": "failed",
        "test_both_again": "passed",
    }
    assert len(list(project.path.glob("*st.[01]"))) == 4
    assert 'failures="2"' in (project.path / "junit.xml").read_text()
