"""The planted bugs: model-written, before the launch trace was, and never to be tuned to it.

With tests/gpu on the path, this lays out the two trees of a case:

    from divergence.bugs import CASES

    case = CASES["heat-constant"]
    case.project.lay_out(trunk)
    case.project.lay_out(change)
    case.plant(change)
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .projects import (
    COMPILED,
    HEAT,
    JITTED,
    LAYERS,
    MIRROR,
    RELAX,
    SPRINGS,
    STREAMS,
    SWIGLU,
    Project,
)


@dataclass
class Harmless:
    """An edit that the test accepts. It replaces every occurrence."""

    old: str
    new: str
    kernel: str | None = None  # A pattern for the kernel whose name or rounding it changes.


@dataclass
class Case:
    project: Project
    label: str
    old: str
    new: str
    kernel: str  # A pattern to search for in its name. For host data, the first to read it.
    harmless: Harmless | None = None
    in_graph: bool = False
    kind: str = "kernel"  # Or "host-data", or "race".

    @property
    def name(self) -> str:
        return f"{self.project.name}-{self.label}"

    @property
    def file(self) -> str:
        return self.project.library

    @property
    def line(self) -> int:
        """The bug's line. No edit adds or removes a line, so both trees agree."""
        return self.project.source().partition(self.old)[0].count("\n") + 1

    @property
    def kernel_lines(self) -> range | None:
        """The kernel's definition in `file`; None where the stack compiles generated text."""
        definition = {
            "cuda": rf"^__global__ void {self.kernel}\(.*?^}}",
            "triton": rf"^@triton.jit\ndef {self.kernel}\(.*?(?=\n\n\n)",
        }.get(self.project.stack)
        if not definition:
            return None
        source = self.project.source()
        first, last = re.search(definition, source, re.M | re.S).span()
        return range(source.count("\n", 0, first) + 1, source.count("\n", 0, last) + 2)

    def plant(self, path: Path) -> None:
        """Turns the tree that passes into the change."""
        text = (path / self.file).read_text()
        if text.count(self.old) != 1:
            raise ValueError(f"{self.name}: {self.old!r} is not in {self.file} exactly once")
        text = text.replace(self.old, self.new)
        if self.harmless:
            if self.harmless.old not in text:
                raise ValueError(f"{self.name}: {self.harmless.old!r} is not in {self.file}")
            text = text.replace(self.harmless.old, self.harmless.new)
        (path / self.file).write_text(text)


RAISE_LOAD = "raise_load<<<blocks(count), 128, 0, stream>>>(load, count);"

# The slowest stacks come first, so that they start first.
ALL = [
    Case(COMPILED, "constant", "1.702 * x", "1.72 * x", "sigmoid"),
    Case(COMPILED, "reduction-sign", "x - 0.5 * x.mean", "x + 0.5 * x.mean", "mean"),
    Case(
        COMPILED,
        "dropped-after-reorder",
        "x = centre(x)",
        "pass",
        "mean",
        Harmless("0.25 * x + given + 0.1", "0.25 * x + (given + 0.1)", "tanh"),
    ),
    Case(COMPILED, "in-graph", "0.25 * torch.sin", "0.26 * torch.sin", "_sin", in_graph=True),
    Case(SWIGLU, "backward-sign", "(1.0 - opening)", "(1.0 + opening)", "swiglu_backward"),
    Case(SWIGLU, "autotuned", "sigmoid(gate) * up", "sigmoid(1.05 * gate) * up", "swiglu_forward"),
    Case(
        SWIGLU,
        "late-argument-after-rename",
        "step < 30",
        "step < 33",
        "sgd_update",
        Harmless("swiglu_backward", "swiglu_gradients", "swiglu_(backward|gradients)"),
    ),
    Case(
        LAYERS,
        "bound",
        "row + column, mask=column < width, other",
        "row + column, mask=column < width - 1, other",
        "rms_norm",
    ),
    Case(
        LAYERS,
        "stride-after-reorder",
        "even = tl.load(x_at + row + 2 * pair,",
        "even = tl.load(x_at + row + pair,",
        "rotate_pairs",
        Harmless("x * scale * weight", "x * (scale * weight)", "rms_norm"),
    ),
    Case(LAYERS, "grid", "triton.cdiv(rows * width, 256)", "rows * width // 256", "mix_residual"),
    Case(
        LAYERS,
        "after-atomics-with-scratch",
        "0.125 * update",
        "0.12 * update",
        "mix_residual",
        Harmless(
            "x, energy = given.clone(),",
            "_scratch, x, energy = given.new_empty(3000), given.clone(),",
        ),
    ),
    Case(JITTED, "constant", "0.75 * x", "0.76 * x", "sine"),
    Case(
        JITTED,
        "bound-after-reorder",
        "x, -0.25)",
        "x, -0.2)",
        "maximum",
        Harmless("0.25 * x + given + 0.1", "0.25 * x + (given + 0.1)", "tanh"),
    ),
    Case(JITTED, "added", "x = floor(x)", "x = floor(floor(x))", "maximum"),
    Case(SPRINGS, "raw-bound", "i < count - 1 ?", "i < count - 2 ?", "spring_forces"),
    Case(
        SPRINGS,
        "elementwise-operator-after-rename",
        "force / mass",
        "force * mass",
        "kick",
        Harmless("spring_forces", "chain_forces", "(spring|chain)_forces"),
    ),
    Case(SPRINGS, "late-dropped", "step % 2 == 0", "step % 2 == 0 and step < 140", "apply_drag"),
    Case(SPRINGS, "argument", "(x, speed, dt,", "(x, speed, np.float32(0.12),", "drift"),
    Case(HEAT, "constant", "4.0f * centre", "3.999f * centre", "diffuse"),
    Case(
        HEAT,
        "bound-after-rename",
        "if (x < width)",
        "if (x < width - 1)",
        "cool_edges",
        Harmless("add_source", "inject_heat", "add_source|inject_heat"),
    ),
    Case(
        HEAT,
        "late-after-reorder",
        "step < 180",
        "step <= 180",
        "accumulate",
        Harmless("west + east + north + south", "(west + north) + (east + south)", "diffuse"),
    ),
    Case(HEAT, "struct-argument", "0.125f : 0.0625f", "0.125f : 0.065f", "add_source"),
    Case(
        STREAMS,
        "stride-with-scratch",
        "3 * i + offset",
        "2 * i + offset",
        "gather_window",
        Harmless(
            "CHECK(cudaMallocAsync(&samples,",
            "float *spare; CHECK(cudaMallocAsync(&spare, 9000, joined)); "
            "CHECK(cudaMallocAsync(&samples,",
        ),
    ),
    Case(STREAMS, "in-atomics", "mixed[i] * mixed[i]", "fabsf(mixed[i])", "bin_squares"),
    Case(STREAMS, "after-atomics", "energy[i] + bins[i]", "energy[i] - bins[i]", "fade_in"),
    Case(STREAMS, "dropped", "clip_peaks<<<", "// clip_peaks<<<", "clip_peaks"),
    Case(RELAX, "in-graph", "0.75f * (guess", "0.7f * (guess", "under_relax", in_graph=True),
    Case(RELAX, "added", RAISE_LOAD, f"{RAISE_LOAD} if (round == 60) {RAISE_LOAD}", "raise_load"),
    Case(HEAT, "host-data", "i % 7 == 0", "i % 8 == 0", "add_source", kind="host-data"),
    Case(SPRINGS, "host-data", "(count) % 3", "(count) % 4", "kick", kind="host-data"),
    Case(MIRROR, "race", "__syncthreads(); // The tile", "// The tile", "mirror_tile", kind="race"),
]
CASES = {case.name: case for case in ALL}
