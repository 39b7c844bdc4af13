"""The GPU monitor, the probe and the inspecting tools, against the doubles and a real gdb."""

import json
import lzma
import subprocess
import sys

import pytest
from gpu_double import COMPILE_FLAGS, FakeGpus, uuid
from harness import BUILD, ROOT

TOOL = BUILD / "tests/gpu/device_tool"
SOURCE = r"""
#include "fake_gpu.h"
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>
extern "C" int cuMemAlloc_v2(unsigned **, size_t), cuMemHostAlloc(unsigned **, size_t, unsigned),
    cuMemFree_v2(unsigned *), cuMemFreeHost(unsigned *);
namespace model {
void step() {
  fake_launch_named("_Z7healthyv", 0);
  fake_launch_named("_Z9far_storePfm", 700);
  fake_launch_named("_Z8innocentv", 0);
}
}
int main(int, char **words) {
  std::string job = words[1];
  unsigned *device, *pinned;
  fake_set_device(0);
  if (job == "fault") model::step();
  if (job == "fine") fake_launch(0);
  if (job == "spin") fake_spin(60000);
  if (job == "hold") fake_alloc(700), usleep(900000);
  if (job == "damage") usleep(200000), fake_damage(words[2], words[3]);
  if (job == "memory") {
    cuMemAlloc_v2(&device, 8), cuMemHostAlloc(&pinned, 8, 0);
    printf("%x %x %x %x ", device[1], device[2], pinned[1], pinned[2]);
    cuMemFree_v2(device), cuMemFreeHost(pinned);
    printf("%x %x\n", device[0], pinned[0]);
  }
}
"""


def line_of(text):
    return next(i for i, line in enumerate(SOURCE.splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    (folder / "model.cpp").write_text(SOURCE)
    subprocess.run(
        ["c++", "-g", "model.cpp", "-o", "model", *COMPILE_FLAGS], cwd=folder, check=True
    )
    return folder / "model"


@pytest.fixture
def gpus(project, tmp_path):
    fake = FakeGpus(tmp_path / "gpus", count=3, cupti=True)
    project.env |= fake.env | {"AGENTS": str(BUILD / "agents")}
    return fake


def tool(project, *words, **env):
    done = project.call(TOOL, *words, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def devices(project, *words, **env):
    return json.loads(tool(project, *(words or ["devices"]), **env).splitlines()[-1])


def problems(found):
    assert all(gpu["health"] == ("bad" if "problem" in gpu else "healthy") for gpu in found["gpus"])
    return [gpu.get("problem") for gpu in found["gpus"]]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("2,0", [2, 0]),
        ("GPU-2222,0", [1, 0]),
        ("1,7,0", [1]),
        ("GPU-", []),
        ("-1", []),
        ("", []),
    ],
)
def test_discovery_stays_within_the_visible_devices(project, gpus, visible, expected):
    found = devices(project, CUDA_VISIBLE_DEVICES=visible)
    assert [gpu["id"] for gpu in found.get("gpus", [])] == [uuid(gpu) for gpu in expected]
    assert (found["platform"]["key"] == "cpu") == (not expected)


def test_platform_key_has_model_and_major_versions(project, gpus):
    project.write("toolkit/include/cuda.h", "#define CUDA_VERSION 12080\n")
    platform = devices(project, CUDA_HOME=str(project.path / "toolkit"))["platform"]
    assert platform["key"] == "Fake H100, driver 580, CUDA 12"
    assert (platform["toolkit"], platform["gpu_count"]) == ("12.8", 3)


@pytest.mark.parametrize(("order", "first"), [("FASTEST_FIRST", 1), ("PCI_BUS_ID", 0)])
def test_indices_follow_cudas_order(project, gpus, order, first):
    gpus.set(0, "model", "Slow T4")
    found = devices(project, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER=order)
    assert [gpu["id"] for gpu in found["gpus"]] == [uuid(first)]


def test_mig_instances(project, gpus):
    gpus.set(0, "mig", 2)
    both = [uuid(0, 1), uuid(0, 0)]
    for visible, expected in ((",".join(both), both), ("0", [uuid(0, 0)])):
        found = devices(project, CUDA_VISIBLE_DEVICES=visible)
        assert [gpu["id"] for gpu in found["gpus"]] == expected


@pytest.mark.parametrize(
    ("file", "words"), [("ecc", "ECC"), ("lost", "off the bus"), ("hang", "did not finish")]
)
def test_a_gpu_that_is_bad_from_the_start(project, gpus, file, words):
    gpus.set(1, file)
    first, second, third = problems(devices(project, CULPRIT_GPU_DEADLINE="2"))
    assert (first, third) == (None, None)
    assert words in second


def test_a_lost_gpu_named_by_uuid_is_not_taken_for_no_gpu(project, gpus):
    gpus.set(1, "lost")
    found = devices(project, CUDA_VISIBLE_DEVICES=uuid(1))
    assert problems(found) == ["the GPU has fallen off the bus"]
    assert found["platform"]["key"] != "cpu"


@pytest.mark.parametrize(
    ("file", "value", "words"),
    [("xids", 79, "Xid 79"), ("ecc", 2, "2 uncorrected"), ("lost", 1, "bus"), ("xids", 31, None)],
)
def test_damage_during_a_run(project, gpus, program, file, value, words):
    first, *others = problems(devices(project, "beside", "checked", program, "damage", file, value))
    assert others == [None, None]
    assert words in first if words else first is None


@pytest.mark.parametrize(("event", "ours"), [("94 0", False), ("94 1", True), ("94", True)])
def test_another_mig_tenants_error_is_not_ours(project, gpus, program, event, ours):
    gpus.set(0, "mig", 2)
    words = ["beside", "checked", program, "damage", "xids", event]
    (problem,) = problems(devices(project, *words, CUDA_VISIBLE_DEVICES=uuid(0, 1)))
    assert "Xid 94" in problem if ours else problem is None


def test_a_full_or_exclusive_gpu_is_not_bad(project, gpus):
    gpus.set(0, "total_mib", 0)
    gpus.set(1, "exclusive")
    assert problems(devices(project)) == [None, None, None]
    assert not list((gpus.folder / "1").glob("held.*")), "the check took the exclusive GPU"


@pytest.mark.parametrize(("error", "words"), [(18, "version mismatch"), (-1, "did not answer")])
def test_a_broken_driver_is_not_a_machine_without_gpus(project, gpus, error, words):
    (gpus.folder / "nvml_error").write_text(str(error))
    found = devices(project, CULPRIT_GPU_DEADLINE="0.3" if error < 0 else "30")
    assert words in found["problem"]
    assert found["platform"]["key"] == "unknown GPU"


def test_a_bad_deadline_is_refused(project):
    done = project.call(TOOL, "devices", env={"CULPRIT_GPU_DEADLINE": "soon"})
    assert (done.returncode, "CULPRIT_GPU_DEADLINE" in done.stderr) == (2, True)


def test_memory_counts_for_the_whole_tree(project, gpus, program):
    output = tool(project, "beside", "plain", "sh", "-c", '"$0" hold & "$0" hold; wait', program)
    assert json.loads(output.splitlines()[0])["peak_mib"] == 1400


def test_probe_names_the_first_faulting_launch(project, gpus, program):
    output = tool(project, "under", "probe", project.path, program, "fault")
    assert "faulting kernel: far_store(float*, unsigned long)\n" in output
    assert "(CUDA error 700):\n#0 " in output
    assert f"in model::step() () at {program}.cpp:{line_of('far_store')}\n" in output
    assert not list(project.path.glob("launch.*"))


def test_probe_is_silent_without_a_fault(project, gpus, program):
    assert tool(project, "under", "probe", project.path, program, "fine") == ""


@pytest.mark.parametrize(
    ("fill", "fresh", "freed"), [("junk", "7b7b7b7b", "6d6d6d6d"), ("nan", "ffffffff", "ffffffff")]
)
def test_fill(project, gpus, program, fill, fresh, freed):
    words = tool(project, "under", fill, project.path, program, "memory").split()
    assert words == [fresh, "ffffffff", fresh, "ffffffff", freed, freed]


@pytest.mark.parametrize("kept", [None, 100_000, 10])
def test_a_dump_names_its_kernel_without_cuda_gdb(project, kept):
    dump = lzma.decompress((ROOT / "tests/gpu/fixtures/far_store.core.xz").read_bytes())
    (project.path / "core.gpu.example.com.7").write_bytes(dump[:kept])
    output = tool(project, "under", "none", project.path, "true", NO_DEBUGGER="1")
    assert "cuda-gdb would give the source line: install" in output
    assert ("faulting kernel: far_store(float*, unsigned long)" in output) == (kept is None)
    assert not list(project.path.iterdir())


def test_a_hang_shows_every_rank_the_gpu_and_the_compiler(project, gpus, program):
    (project.path / "ptxas").symlink_to(sys.executable)
    script = 'RANK=0 "$0" spin & RANK=1 "$0" spin & ./ptxas -c "import time; time.sleep(60)"'
    output = tool(project, "hang", "1.5", "sh", "-c", script, program)
    assert "culprit: hang: the GPU is busy" in output
    assert "culprit: hang: a compiler is running: ptxas" in output
    assert "(model), rank 0: sleeping" in output
    assert "(model), rank 1: sleeping" in output
    assert output.count(f"model.cpp:{line_of('fake_spin')}\n") == 2
