"""Naming the first wrong launch, with the driver's double and kernels that are host functions."""

import re
import shlex
import subprocess

import pytest
from gpu_double import COMPILE_FLAGS, DOUBLES, FakeGpus

KERNELS = """\
#include <stdlib.h>
#define EACH for (int i = 0; i < count; i++)
void third(float *out, const float *in, int count)
{
    EACH out[i] = in[i] / 3.0f;
}

void grow(float *out, const float *in, int count)
{
    EACH out[i] = in[i] * 3 + 1;
}
"""
HOST = """\
#include "fake_gpu.h"
#include <stddef.h>
int cuMemAlloc_v2(float **, size_t), cuMemcpyHtoD_v2(void *, void *, size_t);
int cuMemcpyDtoH_v2(void *, void *, size_t);
fake_kernel third, grow;
float solve(void)
{
    float values[] = {1, 2, 4, 5}, *x, *y;
    fake_load_module("kernels.o");
    cuMemAlloc_v2(&x, sizeof(values));
    cuMemAlloc_v2(&y, sizeof(values));
    cuMemcpyHtoD_v2(x, values, sizeof(values));
    for (int step = 0; step < 5; step++) {
        fake_run("third", third, y, x, 4);
        fake_run("grow", grow, x, y, 4);
    }
    cuMemcpyDtoH_v2(values, x, sizeof(values));
    return values[3];
}
"""
# Starting CUDA on import, it is traced in forks of a preloader.
TEST = """\
import ctypes, json, unittest
ctypes.CDLL("libcuda.so.1").fake_set_device(0)
solve = ctypes.CDLL("./libsolve.so").solve
solve.restype = ctypes.c_float
class T(unittest.TestCase):
    def test_solve(self):
        self.assertAlmostEqual(solve(), 10, 3)
"""
BUILD = "cc -fPIC -ffunction-sections -c kernels.c && cc -g -fPIC -shared -o libsolve.so host.c "
BUILD += shlex.join(["kernels.o", *COMPILE_FLAGS])


@pytest.fixture
def play(project, tmp_path):
    project.env |= FakeGpus(tmp_path / "gpus", cupti=True).env

    def play(kernels=KERNELS, host=HOST, trunk=KERNELS):
        project.write(".gitignore", "*.o\n*.so\n__pycache__\nculprit-out\n")
        project.write("test_a.py", TEST)
        for branch, texts in (None, (trunk, HOST)), ("change", (kernels, host)):
            project.write("kernels.c", texts[0])
            project.write("host.c", texts[1])
            project.commit(branch=branch)
        subprocess.run(BUILD, shell=True, cwd=project.path, check=True)
        result = project.run("--build", BUILD, "--", "python3", "-m", "unittest")
        (test,) = result.tests.values()
        return result, test

    return play


def test_the_kernel_of_the_guilty_hunk_is_named_past_a_harmless_one(project, play):
    result, test = play(
        KERNELS.replace("/ 3.0f", "* (1 / 3.0f)").replace("+ 1", "+ 1 + i / 100.0f")
    )
    assert (result.status, test["verdict"]) == (1, "new")
    assert test["divergence"] == {
        "kind": "output",
        "kernel": "grow",
        "launch": 2,
        "launches": 10,
        "file": None,
        "line": None,
        "host_file": "host.c",
        "host_line": 15,
        "code_changed": True,
        "in_graph": False,
        "confirmed": True,
        "compared_with": "reverted",
    }
    sentence = "**First wrong result:** kernel `grow`, launch 2 of 10, called from `host.c:15`."
    assert sentence in result.summary
    project.culprit("report", "--out", "again", "culprit-out")
    assert sentence in (project.path / "again/summary.md").read_text()


def test_wrong_data_from_the_host_blames_no_kernel(play):
    result, test = play(host=HOST.replace("4, 5}", "4, 6}"))
    found = test["divergence"]
    assert (found["kind"], found["kernel"], found["host_line"]) == ("host-data", None, 12)
    # The hunk is on another line, so the data may as well have been drawn at random.
    assert "**First difference:** data from the host, before launch 1 of 10" in result.summary


def test_a_launch_that_the_guilty_line_made_is_confirmed_as_dropped(play):
    _, test = play(host=HOST.replace('fake_run("grow"', 'if (step < 4) fake_run("grow"'))
    found = test["divergence"]
    assert (found["kind"], found["kernel"], found["confirmed"]) == ("dropped", "grow", True)


def test_the_probe_marks_the_steps_that_are_given_addresses(tmp_path):
    main = """cuMemcpyHtoD_v2(y, &x, sizeof(x));
        fake_run("table", third, x, y, 0);
        fake_run("plain", third, x, x, 0);
        fake_run("stray", third, x, values, 0);
        return 0;"""
    (tmp_path / "kernels.c").write_text(KERNELS)
    host = HOST.replace("float solve", "int main").replace("return values[3];", main)
    (tmp_path / "host.c").write_text(host.replace("step < 5", "step < 1"))
    subprocess.run(
        BUILD.replace("-shared -o libsolve.so", ""), shell=True, cwd=tmp_path, check=True
    )
    env = FakeGpus(tmp_path / "gpus", cupti=True).env | {
        "CUDA_INJECTION64_PATH": str(DOUBLES.parent / "agents/probe.so"),
        "CULPRIT_CUPTI": str(DOUBLES / "cupti/libcupti.so.13"),
        "CULPRIT_TRACE": str(tmp_path),
    }
    subprocess.run("./a.out", cwd=tmp_path, env=env, check=True)
    (trace,) = tmp_path.glob("steps.*")
    steps = re.findall(r"^call \w+ (\w+)(.*?)^step ", trace.read_text(), re.M | re.S)
    marked = [name + "*" * ("\nindirect\n" in rest) for name, rest in steps]
    assert marked == ["memcpy", "third", "grow", "memcpy", "memcpy*", "table*", "plain", "stray*"]


def test_a_bug_behind_the_last_launch_names_nothing(play):
    _, test = play(host=HOST.replace("values[3]", "values[2]"))
    assert test["blame"]
    assert "divergence" not in test
