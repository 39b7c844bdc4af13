"""What going through CTest adds to a GoogleTest program that needs no GPU.

Run as: python tests/bench/ctest.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import CULPRIT
from native_suites import gtest

ROUNDS = 5


def best_times(commands, folder, cases):
    """The commands take turns, so that they see the same load."""
    env = os.environ | {"EMPTY": str(cases)}
    best = dict.fromkeys(commands, float("inf"))
    for _ in range(ROUNDS):
        for name, words in commands.items():
            with (folder / "output").open("w") as output:
                began = time.perf_counter()
                subprocess.run(words, cwd=folder, env=env, stdout=output, stderr=output, check=True)
                best[name] = min(best[name], time.perf_counter() - began)
    return best


def discovered_cases(folder, cases=304):
    names = [f"Suite{i // 100}.Empty{i}" for i in range(cases)]
    lines = [f"add_test({name} {gtest()} --gtest_filter={name})\n" for name in names]
    (folder / "CTestTestfile.cmake").write_text("".join(lines))
    commands = {
        "ctest": ["ctest"],
        "culprit on ctest": [CULPRIT, "run", "--", "ctest"],
        "culprit on ctest, sharing": [CULPRIT, "run", "--share-process", "--", "ctest"],
        "culprit on the program": [CULPRIT, "run", "--", gtest()],
    }
    for name, seconds in best_times(commands, folder, cases).items():
        print(f"{cases} CTest entries: {name} {seconds:.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        discovered_cases(Path(scratch))
