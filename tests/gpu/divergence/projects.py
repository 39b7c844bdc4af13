"""How each program in programs/ is laid out, built and run."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "programs"
IGNORED = "kernels_test\n*.o\n__pycache__\n.pytest_cache\n"
# In the message of every test's comparison, and of no other way to fail.
MISMATCH = "Not equal to tolerance"
# Many programs share one GPU and the cores.
SHARING = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


@dataclass
class Project:
    name: str
    stack: str
    own_env: dict[str, str] = field(default_factory=dict)

    @property
    def native(self) -> bool:
        return self.stack == "cuda"

    @property
    def library(self) -> str:
        return "kernels.cu" if self.native else "kernels.py"

    @property
    def build(self) -> str | None:
        return "make -j2" if self.native else None

    @property
    def command(self) -> list[str]:
        return ["./kernels_test"] if self.native else [sys.executable, "-m", "pytest"]

    @property
    def env(self) -> dict[str, str]:
        return SHARING | self.own_env

    def source(self) -> str:
        return (SOURCES / self.name / self.library).read_text()

    def lay_out(self, path: Path) -> None:
        """Writes the tree that passes."""
        for folder in ["cuda", self.name] if self.native else [self.name]:
            shutil.copytree(SOURCES / folder, path, dirs_exist_ok=True)
        (path / ".gitignore").write_text(IGNORED)


COMPILED = Project("compiled", "inductor")
SWIGLU = Project("swiglu", "triton")
LAYERS = Project("layers", "triton", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
JITTED = Project("jitted", "jax")
SPRINGS = Project("springs", "cupy")
HEAT = Project("heat", "cuda")
STREAMS = Project("streams", "cuda")
RELAX = Project("relax", "cuda")
MIRROR = Project("mirror", "cuda")
