"""What following a script adds: for each suite, and to a script that compiles 200 small files.

Run as: python tests/bench/takeover.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import CULPRIT

ROUNDS = 5
SUITES = 5
FILES = 200


class Cost(NamedTuple):
    wall: float
    processor: float


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(words: list[str], folder: Path) -> Cost:
    before = Cost(time.perf_counter(), processor_seconds())
    subprocess.run(words, cwd=folder, capture_output=True, check=True)
    return Cost(time.perf_counter() - before.wall, processor_seconds() - before.processor)


def least(costs: list[Cost]) -> Cost:
    return Cost(*map(min, zip(*costs, strict=True)))


def compare(script: str, folder: Path) -> tuple[Cost, Cost, Cost]:
    """In turns, and the least of each counts, as other work on the machine only adds time."""
    (folder / "ci.sh").write_text(f"set -e\n{script}")
    native, opaque, followed = [], [], []
    for _ in range(ROUNDS):
        native.append(measure(["sh", "ci.sh"], folder))
        opaque.append(
            measure([str(CULPRIT), "run", "--framework=command", "--", "sh", "ci.sh"], folder)
        )
        followed.append(measure([str(CULPRIT), "run", "--", "sh", "ci.sh"], folder))
    return least(native), least(opaque), least(followed)


def suites(folder: Path) -> None:
    (folder / "test_one.py").write_text("def test_one(): pass\n")
    native, _, followed = compare(f"{sys.executable} -m pytest test_one.py\n" * SUITES, folder)
    for name, alone, under in zip(Cost._fields, native, followed, strict=True):
        print(f"{SUITES} suites, {name}: {alone:.2f} s, {(under - alone) / SUITES:+.3f} s for each")


def compiling(folder: Path) -> None:
    for n in range(FILES):
        source = f'#include <stdio.h>\nvoid f{n}(void) {{ puts("{n}"); }}\n'
        (folder / f"f{n}.c").write_text(source)
    native, opaque, followed = compare('for each in *.c; do cc -O2 -c "$each"; done\n', folder)
    for name, alone, whole, under in zip(Cost._fields, native, opaque, followed, strict=True):
        share = f"{(under - whole) / alone:+.1%} over --framework command"
        print(f"{FILES} files, {name}: {alone:.2f} s, {under / alone - 1:+.1%}, of which {share}")


if __name__ == "__main__":
    for row in (suites, compiling):
        with tempfile.TemporaryDirectory() as scratch:
            row(Path(scratch))
