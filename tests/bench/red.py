#!/usr/bin/env python3
"""Times red builds with default flags beside the bare suite, in one run, and prints the ratios.

The `kernels` rows need a GPU and a Python with PyTorch, Triton and transformers.
"""

import argparse
import collections
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from rows import PYTEST, announce, parse_options

KERNELS = """
import torch
import triton
import triton.language as tl

@triton.jit
def blend_rows(x, y, out, width, MODE: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * width + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < width
    a = tl.load(x + at, mask=inside).to(tl.float32)
    b = tl.load(y + at, mask=inside).to(tl.float32)
    if MODE == 0:
        result = a + b
    elif MODE == 1:
        result = a * b
    elif MODE == 2:
        result = tl.maximum(a, b)
    elif MODE == 3:
        result = a * tl.sigmoid(b)
    else:
        result = a - FACTOR * b
    tl.store(out + at, result, mask=inside)

def blend(x, y, mode):
    out = torch.empty_like(x)
    rows, width = x.shape
    blend_rows[(rows,)](x, y, out, width, mode, triton.next_power_of_2(width))
    return out
"""
KERNEL_TESTS = """
import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

import blending

torch.manual_seed(0)
WARM = torch.zeros(1, device="cuda")
EXPECTED = [torch.add, torch.mul, torch.maximum, lambda a, b: a * b.sigmoid()]
EXPECTED.append(lambda a, b: a - 2 * b)
CASES = [
    (mode, width, dtype)
    for width in (41, 128, 401, 1000, 4096)
    for dtype in ("float32", "float16")
    for mode in range(5)
]

@pytest.mark.parametrize("mode, width, dtype", CASES[2:])
def test_blend(mode, width, dtype):
    x, y = torch.randn(2, 512, width, device="cuda", dtype=getattr(torch, dtype))
    assert torch.allclose(blending.blend(x, y, mode), EXPECTED[mode](x, y), atol=2e-2, rtol=2e-2)
"""
ALIKE = """
import pytest
@pytest.mark.parametrize("n", range(2000))
def test_op(n): raise NotImplementedError("no such op")
def test_ok(): pass
"""
DISTINCT = """
import itertools, pytest
NAMES = ["op_" + "".join(letters) for letters in itertools.product("ghjkmnp", repeat=4)]
@pytest.mark.parametrize("name", NAMES[:2000])
def test_op(name): raise NotImplementedError(f"{name} has no kernel")
def test_ok(): pass
"""


class Repository:
    def __init__(self, options, path):
        self.options = options
        self.path = path
        self.env = os.environ | {"PYTHONPYCACHEPREFIX": options.bytecode}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        path.mkdir()
        self.time("git", "init", "-q", "-b", "main")

    def time(self, *words):
        with open(self.path.with_suffix(".txt"), "w") as log:
            began = time.monotonic()
            subprocess.run(words, cwd=self.path, env=self.env, stdout=log, stderr=log, check=False)
        return time.monotonic() - began

    def commit(self, branch, **files):
        for name, text in files.items():
            (self.path / f"{name}.py").write_text(text)
        self.time("git", "checkout", "-qB", branch)
        self.time("git", "add", "-A")
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        self.time("git", *identity, "commit", "-qm", branch)

    def run(self, *flags):
        out = self.path.with_suffix(".out")
        seconds = self.time(
            self.options.culprit.resolve(), "run", "--out", out, *flags, "--", *PYTEST
        )
        tests = json.loads((out / "report.json").read_text())["tests"]
        return seconds, collections.Counter(t["verdict"] for t in tests if t["status"] == "failed")

    def compare(self, target, *flags):
        self.time(*PYTEST)  # Both then find the bytecode and the change's kernels.
        bare = self.time(*PYTEST)
        seconds, verdicts = self.run(*flags)
        print(f"culprit {seconds:.1f} s; bare {bare:.1f} s; {seconds / bare:.2f}x ({target})")
        journal = (self.path.with_suffix(".out") / "journal.jsonl").read_text()
        end = json.loads(journal.splitlines()[-1])
        searching = end["duration"] - end["verdicts"]
        print(f"{(seconds - searching) / bare:.2f}x without {searching:.1f} s for hunk and kernel")
        print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))


def kernels(repository, trunk_factor):
    repository.commit("main", blending=KERNELS.replace("FACTOR", trunk_factor), test_a=KERNEL_TESTS)
    repository.commit("change", blending=KERNELS.replace("FACTOR", "2.5"), notes="")
    repository.compare(3)


def many_live(repository):
    repository.commit("main", test_a=ALIKE)
    repository.commit("change", notes="")
    repository.compare(5)


def many_recorded(repository):
    history = ["--history", repository.path.with_suffix(".db")]
    repository.commit("main", test_a=DISTINCT)
    repository.run("--record", *history)
    repository.commit("change", notes="")
    repository.compare(3, *history)


ROWS = {
    "kernels_new": lambda repository: kernels(repository, "2.0"),
    "kernels_shared": lambda repository: kernels(repository, "2.5"),
    "many_live": many_live,
    "many_recorded": many_recorded,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the repositories and results")
    options = parse_options(parser, ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for row in announce(options.rows):
            ROWS[row](Repository(options, folder / row))


if __name__ == "__main__":
    main()
