"""The check after each test, against the double of HIP."""

import sys

import pytest
from gpu_double import FakeGpus
from native_suites import ONCE, doctest, gtest

P, F = "passed", "failed"
PYTHON_SUITE = """
    import ctypes, os, unittest
    hip = ctypes.CDLL("libamdhip64.so.7")
    class T(unittest.TestCase):
        def test_a_idle(self): pass
        def test_b_unstarted(self): assert not os.path.exists(os.environ["FAKE_GPU_STATE"] + "/kfd")
        def test_c_uses_both(self): hip.hipSetDevice(1), hip.fake_hip_launch(0), hip.hipSetDevice(0)
        def test_d_keeps_its_device(self):
            device = ctypes.c_int(-1)
            assert (hip.hipGetDevice(ctypes.byref(device)), device.value) == (0, 0)
        def test_e_faults(self): hip.hipSetDevice(1), hip.fake_hip_launch(700), hip.hipSetDevice(0)
        def test_f_faults_with_a_mild_code(self): hip.fake_hip_launch(1)
        def test_g_innocent(self): assert hip.hipDeviceSynchronize() == 0
"""
# The plugin cannot carry the newest pytest's ids.
MENDS_FORKED = """
    import pytest_forked
    serialize = pytest_forked.serialize_report
    def mended(report):
        fields = {**serialize(report), "nodeid": report.nodeid}
        return {name: value for name, value in fields.items() if name != "_id"}
    pytest_forked.serialize_report = mended
"""


@pytest.fixture
def gpus(project, tmp_path):
    gpus = FakeGpus(tmp_path / "gpus", count=2)
    project.env |= gpus.env
    return gpus


@pytest.mark.parametrize("suite", [gtest, doctest])
def test_a_fault_fails_the_test_that_left_it(project, gpus, suite):
    cases = {
        "A.other_device": ("second-hip-device+hip:700+first-hip-device", F),
        "A.fine": ("hip:0", P),
        "A.mild_code": ("hip:1", F),
        "A.aborts": ("hip:-1", F),
        "A.last": ("hip:0", P),
    }
    env = {"CASES": " ".join(f"{name}={actions}" for name, (actions, _) in cases.items())}
    result = project.run(*ONCE, "--", suite(), env=env).expect(1)
    assert result.statuses == {name: status for name, (_, status) in cases.items()}
    for name in ("A.other_device", "A.aborts"):
        assert result.tests[name]["cause"]["kind"] == "illegal-access"


def test_a_whole_program_is_checked_as_it_exits(project, gpus):
    words = [*ONCE, "--framework", "command", "--", gtest()]
    (test,) = project.run(*words, env={"CASES": "A.a=hip:700"}).expect(1).tests.values()
    assert test["cause"]["kind"] == "illegal-access"


def test_a_runtime_that_is_only_loaded_is_not_started(project, gpus):
    project.run("--", gtest(), env={"CASES": "A.a=load-hip A.b=pass"}).expect(0)
    assert not (gpus.folder / "kfd").exists()


def test_python_tests_are_checked_too(project, gpus):
    project.write("test_it.py", PYTHON_SUITE)
    result = project.run(*ONCE, "--", sys.executable, "-m", "unittest").expect(1)
    assert list(result.statuses.values()) == [P, P, P, P, F, F, P]
    assert result.tests["test_it.T.test_e_faults"]["cause"]["kind"] == "illegal-access"


def test_so_is_one_that_pytest_runs_in_a_fork(project, gpus):
    project.write("test_it.py", PYTHON_SUITE)
    project.write("conftest.py", MENDS_FORKED)
    words = [sys.executable, "-m", "pytest", "-p", "pytest_forked", "--forked", "-k", "not _b_"]
    result = project.run(*ONCE, "--", *words).expect(1)
    assert list(result.statuses.values()) == [P, P, P, F, F, P]
    assert result.tests["test_it.py::T::test_e_faults"]["cause"]["kind"] == "illegal-access"
