#!/usr/bin/env python3
"""Times culprit beside the runners that it replaces, in one run, and prints the ratios.

The GPU rows need nvcc, GoogleTest, CTest and a Python with PyTorch, Triton, CuPy, scikit-learn and
pytest-xdist. `overhead` and `million` need only a C++ compiler and GoogleTest.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rows import PYTEST, announce, parse_options

CASES = Path(__file__).resolve().parents[1] / "gpu/cases"
SKLEARN = ["--pyargs", "sklearn.metrics.tests.test_common", "-k", "array_api and (cuda or cupy)"]
CLEAN = {"PLANT": "0"}
EMPTY_TESTS = """
#include <gtest/gtest.h>
struct Empty : testing::Test { void TestBody() override {} };
int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 0; i < atoi(getenv("COUNT")); i++)
    testing::RegisterTest(("Suite" + std::to_string(i / 1000)).c_str(),
                          ("Case" + std::to_string(i)).c_str(), nullptr, nullptr, __FILE__, 1,
                          []() -> Empty * { return new Empty; });
  return RUN_ALL_TESTS();
}
"""
LIST_OUTCOMES = """
def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        with open("outcomes.txt", "a") as outcomes:
            print(report.outcome, report.nodeid, file=outcomes)
"""
DISCOVERY = """
cmake_minimum_required(VERSION 3.18)
project(faults NONE)
enable_testing()
foreach(name ${NAMES})
  add_test(NAME ${name} COMMAND ${CMAKE_SOURCE_DIR}/faults_test --gtest_filter=${name}
           --gtest_also_run_disabled_tests)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\\\\[  SKIPPED \\\\]")
endforeach()
"""


class Bench:
    def __init__(self, options, folder):
        self.options = options
        self.folder = folder
        self.culprit = [options.culprit.resolve(), "run", "-j", options.jobs, "--"]
        self.peak_mb = 0

    def once(self, words, env=None, status=0, cold=False):
        env = os.environ | {"PYTHONPYCACHEPREFIX": self.options.bytecode} | (env or {})
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        if cold:
            env["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=self.folder)
        with open(self.folder / "output.txt", "w") as output:
            began = time.monotonic()
            process = subprocess.Popen(
                words, cwd=self.folder, env=env, stdout=output, stderr=output
            )
            self.watch_memory(process)
            seconds = time.monotonic() - began
        if process.returncode != status:
            sys.exit(f"{words} ended with {process.returncode}:\n{self.output()[-3000:]}")
        return seconds

    def watch_memory(self, process):
        """The process's own high-water mark: rusage would count the test program's too."""
        while True:
            try:
                process.wait(0.02)
                return
            except subprocess.TimeoutExpired:
                for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                    if line.startswith("VmHWM:"):
                        self.peak_mb = int(line.split()[1]) / 1024

    def median(self, words, **how):
        return statistics.median(self.once(words, **how) for _ in range(self.options.repeat))

    def output(self):
        return (self.folder / "output.txt").read_text(errors="replace")

    def report(self):
        return json.loads((self.folder / "culprit-out/report.json").read_text())

    def ours(self, words, **how):
        seconds = self.median([*self.culprit, *words], **how)
        return seconds, f"culprit {seconds:.2f} s ({self.report()['runs'][0]['workers']} workers)"

    def best_xdist(self, words, **how):
        times = {
            n: self.once([*PYTEST, "-n", n, *words], **how) for n in self.options.xdist.split()
        }
        return min(times.values()), ", ".join(f"-n{n} {t:.1f} s" for n, t in times.items())

    def ctest(self):
        flags = ["-arch=native", "-lineinfo", "-g", "-lgtest", "-lgtest_main"]
        self.once(["nvcc", "faults_test.cu", *flags, "-o", "faults_test"])
        self.once([self.culprit[0], "list", "--", "./faults_test"])
        names = ";".join(self.output().split())
        (self.folder / "CMakeLists.txt").write_text(DISCOVERY)
        self.once(["cmake", "-B", "tests", f"-DNAMES={names}"])
        ctest = ["ctest", "--test-dir", "tests"]
        print(f"bare binary {self.median(['./faults_test'], env=CLEAN):.2f} s")
        (self.folder / "culprit.json").write_text('{"share_process": true}')
        runs = [self.ours(words, env=CLEAN) for words in (["./faults_test"], ctest)]
        (self.folder / "culprit.json").unlink()
        theirs = self.once([*ctest, "-j16"], env=CLEAN) if self.options.xdist else float("nan")
        for label, (seconds, text) in zip(("binary", "ctest, sharing a process"), runs):
            print(
                f"{label}: {text}; ctest -j16 {theirs:.1f} s; {theirs / seconds:.0f}x faster (60)"
            )

    def against_xdist(self, words, target, **how):
        seconds, text = self.ours([*PYTEST, *words], **how)
        print(f"{text}, {self.report()['headline']}")
        if self.options.xdist:
            best, times = self.best_xdist(words, **how)
            print(f"xdist {times}: {self.output().splitlines()[-1]}")
            print(f"{best / seconds:.2f}x faster than the best ({target})")

    def compile_heavy(self):
        self.once([*PYTEST, "test_compile_heavy.py", "-k", "1-64"])
        self.against_xdist(["test_compile_heavy.py"], 1.15, cold=True)

    def sklearn(self):
        env = {"SCIPY_ARRAY_API": "1"}
        self.once([*self.culprit, *PYTEST, *SKLEARN], env=env)
        self.against_xdist(SKLEARN, 1.3, env=env)
        self.compare_outcomes(SKLEARN, env=env)

    def compare_outcomes(self, words, **how):
        """Compares the last report with what pytest alone gives."""
        ours = {f"{test['status']} {test['name']}" for test in self.report()["tests"]}
        (self.folder / "list_outcomes.py").write_text(LIST_OUTCOMES)
        seconds = self.once([*PYTEST, "-p", "list_outcomes", *words], **how)
        theirs = set((self.folder / "outcomes.txt").read_text().splitlines())
        if ours != theirs:
            sys.exit(f"the outcomes differ from pytest's: {sorted(ours ^ theirs)[:10]}")
        print(f"pytest {seconds:.1f} s, with the same outcome for each of {len(ours)} tests")

    def against_pytest(self, label, words, target):
        theirs = self.median(words, env=CLEAN)
        seconds, text = self.ours(words, env=CLEAN)
        print(
            f"{label}: {text}; pytest {theirs:.2f} s; {seconds / theirs:.2f}x the time ({target})"
        )
        return theirs

    def cascade(self):
        words = [*PYTEST, "test_cascade.py"]
        self.once(words, env=CLEAN)
        clean = self.against_pytest("clean", words, 1)
        (self.folder / "early_cuda.py").write_text("import torch\ntorch.zeros(1, device='cuda')\n")
        self.against_pytest("CUDA at import", [*words, "-p", "early_cuda"], 1.1)
        seconds, text = self.ours(words, status=1)
        print(f"with faults: {text}; {seconds / clean:.2f}x the clean pytest run (5)")

    def replacement(self):
        """Serial, so the next attempt is the new worker's first. It includes starting CUDA."""
        words = [self.culprit[0], "run", "--no-reruns", "--", *PYTEST, "test_cascade.py"]
        self.once(words, status=1)
        gaps, waits = [], []
        for _ in range(self.options.repeat):
            self.once(words, status=1)
            lines = (self.folder / "culprit-out/journal.jsonl").read_text().splitlines()
            attempts = [record for record in map(json.loads, lines) if "ending" in record]
            attempts.sort(key=lambda attempt: attempt["started"])
            for fault, following in zip(attempts, attempts[1:]):
                if fault["ending"] != "passed":
                    waits.append(following["started"] - fault["started"] - fault["duration"])
                    gaps.append(waits[-1] + following["duration"])
        spread = f"{min(gaps):.2f} to {max(gaps):.2f}"
        print(f"a fault to the next test's end: {statistics.median(gaps):.2f} s, {spread} (0.6)")
        print(f"of which before that test starts: {statistics.median(waits):.2f} s")

    def empty_tests(self):
        if not (self.folder / "empty").exists():
            (self.folder / "empty.cc").write_text(EMPTY_TESTS)
            self.once(["c++", "-O1", "empty.cc", "-lgtest", "-pthread", "-o", "empty"])
        return ["./empty"]

    def overhead(self):
        env = {"COUNT": "20000"}
        bare = self.median(self.empty_tests(), env=env)
        seconds, text = self.ours(self.empty_tests(), env=env)
        print(f"{text}; bare {bare:.2f} s; {(seconds - bare) / 0.02:.0f} us a test (100)")

    def million(self):
        words = [*self.culprit, *self.empty_tests()]
        small, large = (self.once(words, env={"COUNT": str(n)}) for n in (100_000, 1_000_000))
        print(f"100,000 in {small:.1f} s, 1,000,000 in {large:.1f} s: {large / small:.1f}x (10)")
        print(f"the runner's peak: {self.peak_mb:.0f} MB (500)")


ROWS = ["ctest", "compile_heavy", "sklearn", "cascade", "replacement", "overhead", "million"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="runs that a median is taken of")
    parser.add_argument("--jobs", default="auto", help="culprit's -j")
    parser.add_argument("--xdist", default="4 8 16", help="worker counts; '' skips slow baselines")
    options = parse_options(parser, ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(shutil.copytree(CASES, Path(scratch, "cases"))))
        for row in announce(options.rows):
            getattr(bench, row)()


if __name__ == "__main__":
    main()
