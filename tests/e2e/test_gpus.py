"""`culprit run` on several GPUs, full GPUs and bad GPUs, against the doubles."""

import textwrap

import pytest
from gpu_double import PYTHON_PRELUDE, FakeGpus, uuid
from harness import PYTEST

HELPERS = """
import os, pathlib, time, pytest

def record(*words):
    with open("seen.txt", "a") as file:
        print(*words, file=file)

def wait_for(name):
    deadline = time.monotonic() + 20
    while not os.path.exists(name) and time.monotonic() < deadline:
        time.sleep(0.02)

def device_count():
    count = ctypes.c_int()
    cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(count))
    return count.value
"""
# Neither can end before the other has started, so they run side by side.
PAIR = """
@pytest.mark.parametrize("me", [0, 1])
def test_pair(me):
    pathlib.Path(f"started{me}").touch()
    wait_for(f"started{1 - me}")
    record(device_count(), cuda.fake_current_gpu())
"""


@pytest.fixture
def machine(project, tmp_path):
    def make(source, count=1, **suite):
        gpus = FakeGpus(tmp_path / "gpus", count, total_mib=1000)
        project.env |= gpus.env
        project.write("test_gpu.py", PYTHON_PRELUDE + HELPERS + textwrap.dedent(source))
        project.configure(suites=[{"name": "gpu", "command": [*PYTEST, "test_gpu.py"], **suite}])
        return gpus

    return make


def seen(project):
    return (project.path / "seen.txt").read_text().splitlines()


def test_workers_see_every_gpu_unless_the_suite_declares_its_need(project, machine):
    machine(PAIR, count=3)
    project.run("-j", "2", env={"CUDA_VISIBLE_DEVICES": "2,1"}).expect(0)
    assert seen(project) == ["2 2", "2 2"]


def test_declared_gpus_spread_the_workers_within_the_visible_ones(project, machine):
    machine(PAIR, count=3, gpus=1)
    project.run("-j", "2", env={"CUDA_VISIBLE_DEVICES": "2,1"}).expect(0)
    assert sorted(seen(project)) == ["1 1", "1 2"]


def test_a_whole_gpu_test_has_no_neighbour(project, machine):
    source = """
    @pytest.mark.parametrize("name", ["a", "b", "whole", "c", "d"])
    def test_it(name):
        record("start", name)
        cuda.fake_spin(150)
        record("end", name)
    """
    machine(source, tests=[{"match": "*whole*", "whole_gpu": True}])
    project.run("-j", "3").expect(0)
    lines = seen(project)
    at = lines.index("start whole")
    assert lines[at + 1] == "end whole"
    assert 2 * sum(line.startswith("start") for line in lines[:at]) == at


@pytest.mark.parametrize("starved", ["raise RuntimeError", "pytest.skip"])
def test_contention_for_memory_is_forgiven(project, machine, starved):
    machine(f"""
    def test_hog():
        assert cuda.fake_alloc(700) == 0
        pathlib.Path("holding").touch()
        wait_for("tried")
        cuda.fake_alloc(-700)

    def test_starved():
        wait_for("holding")
        error = cuda.fake_alloc(700)
        record(error)
        pathlib.Path("tried").touch()
        if error:
            {starved}("CUDA out of memory. Tried to allocate 700.00 MiB")
    """)
    result = project.run("-j", "2").expect(0)
    assert seen(project) == ["2", "0"]
    assert set(result.statuses.values()) == {"passed"}


def test_a_leak_is_not_forgiven(project, machine):
    machine("""
    def test_neighbour():
        cuda.fake_alloc(10)
        wait_for("tried")

    @pytest.mark.parametrize("n", range(3))
    def test_leaks(n):
        if cuda.fake_alloc(400):
            pathlib.Path("tried").touch()
            raise RuntimeError("CUDA out of memory. Tried to allocate 400.00 MiB")
    """)
    result = project.run("-j", "2").expect(1)
    assert [result.tests[name]["cause"]["kind"] for name in result.verdicts] == ["gpu-oom"]


WEARS_OUT = """
@pytest.mark.parametrize("n", range(6))
def test_it(n):
    if cuda.fake_current_gpu() == 0:
        cuda.fake_damage(b"ecc", b"1")
        pathlib.Path("damaged").touch()
    wait_for("damaged")
    cuda.fake_launch(0)
    assert cuda.cuCtxSynchronize() == 0
"""


def test_a_gpu_that_goes_bad_is_retired_and_its_tests_move(project, machine):
    machine(WEARS_OUT, count=2, gpus=1)
    result = project.run("-j", "2").expect(0)
    assert list(result.statuses.values()) == ["passed"] * 6
    (event,) = result.report["runs"][0]["health"]
    assert event["gpu"] == uuid(0)
    assert "ECC" in event["problem"]


def test_a_gpu_that_is_bad_from_the_start_is_not_used(project, machine):
    machine(PAIR, count=2, gpus=1).set(0, "ecc")
    project.run("-j", "2").expect(0)
    assert seen(project) == ["1 1", "1 1"]


def test_what_cannot_move_is_infra(project, machine):
    machine(WEARS_OUT)
    result = project.run().expect(3)
    assert set(result.verdicts.values()) == {"infra"}
    assert "passed" not in result.statuses.values()


def test_a_gpu_that_hangs_every_kernel_is_infra(project, machine):
    machine("def test_it(): cuda.fake_spin(1)", timeout=1).set(0, "hang")
    result = project.run(env={"CULPRIT_GPU_DEADLINE": "1"}).expect(3)
    assert list(result.verdicts.values()) == ["infra"]


def test_log_text_alone_does_not_make_a_failure_infra(project, machine):
    machine("""
    def test_it():
        cuda.fake_damage(b"xids", b"31")
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
    """)
    assert project.run().expect(1).verdicts == {"test_gpu.py::test_it": "uncompared"}
