"""Fake GPUs: the doubles of the driver and NVML, which tests/doubles/fake_gpu.h describes."""

from pathlib import Path

from harness import BUILD, ROOT

DOUBLES = BUILD / "doubles"
# For a C or C++ program that includes "fake_gpu.h"; put these after its sources.
COMPILE_FLAGS = [f"-I{ROOT / 'tests/doubles'}", f"-L{DOUBLES}", "-lcuda"]
# The start of a Python test file, which can then call cuda.fake_launch(700) and the rest.
PYTHON_PRELUDE = 'import ctypes\ncuda = ctypes.CDLL("libcuda.so.1")\n'


def uuid(gpu, instance=None):
    kind, part = ("GPU", 0) if instance is None else ("MIG", instance + 1)
    return f"{kind}-{str(gpu + 1) * 8}-{part:04x}-4000-8000-000000000000"


class FakeGpus:
    """Use as `project.env |= FakeGpus(tmp_path / "gpus", count=2).env`."""

    def __init__(self, folder, count=1, total_mib=16384, cupti=False):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        for gpu in range(count):
            (self.folder / str(gpu)).mkdir()
            self.set(gpu, "total_mib", total_mib)
        libraries = [DOUBLES, DOUBLES / "cupti"] if cupti else [DOUBLES]
        self.env = {
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "FAKE_GPU_STATE": str(self.folder),
        }

    def set(self, gpu, file, value=1):
        """`file` is ecc, hang, lost, exclusive, mig, model or total_mib."""
        (self.folder / str(gpu) / file).write_text(f"{value}\n")
