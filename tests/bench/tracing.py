"""What the launch trace adds to a PyTorch program of 2,000 launches. It needs a GPU.

Run as: python tests/bench/tracing.py build/agents/probe.so
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 2
PROGRAM = """
import torch
x, weight = torch.randn(512, 1024, device="cuda"), torch.randn(1024, 1024, device="cuda") / 32
for _ in range(500):
    x = torch.nn.functional.layer_norm(x + torch.tanh(x @ weight), (1024,))
assert x.isfinite().all()
"""


def seconds(env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | env, check=True)
    return time.perf_counter() - began


def traced(env: dict[str, str]) -> tuple[float, int]:
    probe = {"CUDA_INJECTION64_PATH": str(Path(sys.argv[1]).resolve()), "CULPRIT_FILL": "zero"}
    with tempfile.TemporaryDirectory() as folder:
        taken = seconds(env | probe | {"CULPRIT_TRACE": folder})
        steps = "".join(path.read_text() for path in Path(folder).glob("steps.*"))
    return taken, steps.count(" kernel\n")


def main() -> None:
    plain = min(seconds({}) for _ in range(ROUNDS))
    for name, env in ("pool on", {}), ("pool off", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}):
        taken, launches = min(traced(env) for _ in range(ROUNDS))
        print(f"{name}: {launches} launches, {plain:.1f} s plain, {taken - plain:+.1f} s traced")


if __name__ == "__main__":
    main()
