#!/usr/bin/env python3
"""Runs culprit on every case in cases/ on a real GPU, and checks its answers.

Needs nvcc, GoogleTest, cuda-gdb, compute-sanitizer and a Python with pytest, PyTorch and Triton.
A check whose stack (CuPy, JAX, Numba) is not installed is skipped.
"""

from __future__ import annotations

import argparse
import functools
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CASES = Path(__file__).resolve().parent / "cases"
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
WRAPPERS = ("sh ci.sh", "make test")


@dataclass
class Answer:
    """What the report must say of a guilty test. A place is a file and the text of its line."""

    kinds: tuple[str, ...] = ()
    kernel: str = ""
    places: list[tuple[str, str]] = field(default_factory=list)  # the cause's own
    frame: tuple[str, str] | None = None  # somewhere in its trace
    message: str = ""
    summary: str = ""  # in summary.md


@dataclass
class Check:
    name: str
    words: list[str]
    tests: int
    guilty: dict[str, Answer]
    needs: str = ""  # a Python module
    program: str = ""
    first: list[str] = field(default_factory=list)  # a command to run beforehand
    forked: bool = False  # the first pass must run in forks


def native(name: str, words: list[str], tests: int, guilty: dict[str, Answer]) -> Check:
    program = words[words.index("--") + 1]
    return Check(name, words, tests, guilty, program=Path(program).name)


def memory(name: str, test: str, count: int, *flags: str) -> Check:
    return native(name, ["stress", *flags, "--count", str(count), test, "--", "./fill_test"], 1, {})


def python(stem: str, needs: str, tests: int, guilty: dict[str, Answer]) -> Check:
    file = f"test_{stem}.py"
    named = {f"{file}::{name}": answer for name, answer in guilty.items()}
    return Check(stem, ["run", "--", *PYTEST, file], tests, named, needs)


def illegal(kernel: str, file: str = "", text: str = "") -> Answer:
    return Answer(("illegal-access",), kernel, [(file, text)] if file else [])


def python_checks() -> list[Check]:
    fresh = "test_hidden.py::test_counts_on_fresh_memory_being_zero"
    stale = {"test_sees_the_edited_header": Answer(summary="passes with caches off")}
    racing = Answer(summary="passes with blocking launches")
    checks = [
        python(
            "hidden",
            "triton",
            4,
            {
                "test_kernel_fails_to_compile": Answer(
                    ("compile-error",),
                    message="arange's range must be a power of 2",
                    summary="from the rerun with serial compilation",
                ),
                "test_reads_one_past_the_end": illegal("shift_left", "test_hidden.py", "tl.load"),
            },
        ),
        python(
            "cascade",
            "triton",
            200,
            {
                "test_guilty_silent_store": illegal("scatter_far", "test_cascade.py", "tl.store"),
                "test_guilty_index": Answer(
                    ("device-assert",), frame=("test_cascade.py", "rows = table[")
                ),
            },
        ),
        python(
            "nccl_watchdog",
            "triton",
            2,
            {
                "test_fault_behind_the_watchdog": illegal(
                    "gradient_far", "test_nccl_watchdog.py", "tl.store"
                )
            },
        ),
        python("missing_sync", "torch", 1, {"test_reads_before_the_side_stream_writes": racing}),
        python("jax_fault", "jax", 2, {"test_guilty": illegal("pallas_far")}),
        python("cupy_fault", "cupy", 2, {"test_guilty": illegal("cupy_far")}),
        python(
            "numba_fault",
            "numba",
            2,
            {"test_guilty": illegal("numba_far", "test_numba_fault.py", "x[cuda.threadIdx")},
        ),
        Check(
            "junk_fill",
            ["stress", "--fill", "junk", "--count", "2", fresh, "--", *PYTEST, "test_hidden.py"],
            1,
            {fresh: Answer(("uninitialized",))},
            "triton",
        ),
        python("stale_cache", "cupy", 1, stale),
    ]
    checks[-1].first = [sys.executable, "test_stale_cache.py"]
    return checks


def own_library_checks() -> list[Check]:
    source, suite = "own_library.cu", "test_own_library.py"
    words = ["run", "-j", "2", "--", *PYTEST, suite, "-k"]
    store = {f"{suite}::test_guilty": illegal("spread", source, "void spread")}
    crash = {"(outside any test)": Answer(("host-crash",), places=[(source, "*users = 0")])}
    check = functools.partial(Check, needs="torch", program="own_library.so", forked=True)
    return [
        check("own_library", [*words, "not destructor"], 9, store),
        check("own_destructor", [*words, "not guilty"], 10, crash),
    ]


def native_checks() -> list[Check]:
    faults, extra = "faults_test.cu", "extra_test.cu"
    store = illegal("far_store", faults, "void far_store")
    store.frame = (faults, "far_store<<<")
    race = [(faults, "ring[threadIdx.x] = k"), (faults, "+= ring[")]
    return [
        native(
            "faults",
            ["run", "--", "./faults_test"],
            304,
            {
                "Guilty.SilentStore": store,
                "AlsoGuilty.DeviceAssert": Answer(
                    ("device-assert",), places=[(faults, "void checked")]
                ),
                "Guilty.Race": Answer(("race",), places=race),
            },
        ),
        native(
            "extra",
            ["run", "--", "./extra_test", "--gtest_filter=-Slow.*"],
            5,
            {
                "Guilty.HostCrash": Answer(
                    ("host-crash",), places=[(extra, "int read_on_host")], message="SIGSEGV"
                ),
                "Guilty.OtherThread": illegal("thread_store", extra, "void thread_store"),
                "Guilty.Graph": illegal("graph_store", extra, "void graph_store"),
                "Guilty.ReadsUninitialised": Answer(
                    ("uninitialized",), "copy_one", [(extra, "void copy_one")]
                ),
            },
        ),
        native(
            "too_long",
            ["run", "--timeout", "6", "--", "./extra_test", "--gtest_filter=Slow.*"],
            1,
            {"Slow.Spins": Answer(("timeout",), message="GPU is busy")},
        ),
        memory("fill_kinds", "Fill.Memory", 1, "--fill", "junk"),
        memory("shift_off", "Shift.Off", 1),
        memory("shift", "Shift.WithoutFill", 3, "--shift-layout"),
        memory("shift_and_fill", "Shift.WithFill", 3, "--shift-layout", "--fill", "junk"),
    ]


def locate(place: tuple[str, str]) -> tuple[str, int]:
    lines = (CASES / place[0]).read_text().splitlines()
    return place[0], next(i for i, line in enumerate(lines, 1) if place[1] in line)


def place_of(item: dict[str, Any], prefix: str = "") -> tuple[str, int]:
    return Path(item.get(f"{prefix}file") or "").name, item.get(f"{prefix}line") or 0


def wrong_answers(answer: Answer, cause: dict[str, Any], summary: str) -> list[str]:
    wrong = []
    places = [place_of(cause), place_of(cause, "other_")][: len(answer.places)]
    if answer.kinds and cause.get("kind") not in answer.kinds:
        wrong.append(f"kind {cause.get('kind')}")
    if answer.kernel not in (cause.get("kernel") or ""):
        wrong.append(f"kernel {cause.get('kernel')}")
    if sorted(places) != sorted(map(locate, answer.places)):
        wrong.append(f"place {places}")
    if answer.frame and locate(answer.frame) not in map(place_of, cause.get("frames", [])):
        wrong.append(f"no frame at {locate(answer.frame)}")
    if answer.message not in cause.get("message", ""):
        wrong.append(f"message {cause.get('message', '')[:200]!r}")
    if answer.summary not in summary.lower():
        wrong.append(f"the summary lacks {answer.summary!r}")
    return wrong


def judge(check: Check, status: int, out: Path) -> list[str]:
    if not (out / "report.json").exists():
        return [f"exit status {status} and no report"]
    tests = json.loads((out / "report.json").read_text())["tests"]
    tests = [test for test in tests if test["name"] not in WRAPPERS or test["status"] == "failed"]
    summary = (out / "summary.md").read_text() if (out / "summary.md").exists() else ""
    others = [test for test in tests if test["name"] not in check.guilty]
    harmed = [f"{t['name']} is {t['status']}" for t in others if t["status"] != "passed"]
    wrong = harmed[:3]
    if status != (1 if check.guilty else 0):
        wrong.append(f"exit status {status}")
    if len(tests) != check.tests:
        wrong.append(f"{len(tests)} tests, expected {check.tests}")
    if check.forked and not all(test["attempts"][0].get("forked") for test in others):
        wrong.append("a worker started cold")
    for name, answer in check.guilty.items():
        test = next((t for t in tests if t["name"] == name and t["status"] == "failed"), None)
        problems = wrong_answers(answer, test["cause"], summary) if test else ["did not fail"]
        wrong += [f"{name}: {problem}" for problem in problems]
    return wrong


def compile_program(name: str, folder: Path, prebuilt: Path | None) -> Path:
    if prebuilt:
        return prebuilt.resolve() / name
    link = "-shared -Xcompiler -fPIC" if name.endswith(".so") else "-lgtest -lgtest_main"
    words = ["nvcc", f"{Path(name).stem}.cu", "-arch=native", "-lineinfo", "-g", *link.split()]
    subprocess.run([*words, "-o", folder / name], cwd=CASES, check=True)
    return folder / name


def call(words: list[str], folder: Path, log: Path, seconds: float) -> int:
    env = os.environ | {"CUPY_CACHE_DIR": str(folder / "cupy-cache")}
    with log.open("a") as output:
        process = subprocess.Popen(words, cwd=folder, env=env, stdout=output, stderr=output)
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.terminate()  # culprit still writes its reports
            return process.wait()


def behind(wrapper: str, words: list[str], folder: Path) -> list[str]:
    """The same run, with its test command inside a script or a makefile."""
    start = words.index("--") + 1
    command = shlex.join(words[start:])
    (folder / "ci.sh").write_text(f"set -e\necho testing\n{command}\necho done\n")
    (folder / "Makefile").write_text(f"test:\n\t{command}\n")
    return words[:start] + {"script": ["sh", "ci.sh"], "make": ["make", "test"]}[wrapper]


def run(
    check: Check, options: argparse.Namespace, scratch: Path, programs: dict[str, Future[Path]]
) -> bool:
    if check.needs and not importlib.util.find_spec(check.needs):
        print(f"skip  {check.name}: {check.needs} is not installed", flush=True)
        return True
    folder, out = scratch / check.name, options.keep.resolve() / check.name
    log = out.with_suffix(".txt")
    shutil.copytree(CASES, folder)
    log.unlink(missing_ok=True)
    if check.program:
        shutil.copy(programs[check.program].result(), folder)
    started = time.monotonic()
    if check.first:
        call(check.first, folder, log, options.limit)
    words = [str(options.culprit.resolve()), check.words[0], "--out", str(out), *check.words[1:]]
    if options.behind:
        words = behind(options.behind, words, folder)
    wrong = judge(check, call(words, folder, log, options.limit), out)
    line = f"{'FAIL' if wrong else 'ok':5} {check.name} ({time.monotonic() - started:.0f} s)"
    print("\n        ".join([line, *wrong]), flush=True)
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("culprit", type=Path, help="the program to check")
    parser.add_argument("checks", nargs="*", help="names of the checks to run (default: all)")
    parser.add_argument("--keep", type=Path, default=Path("build/gpu-results"), help="for results")
    parser.add_argument("--programs", type=Path, help="a folder with the .cu cases already built")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="checks at a time")
    parser.add_argument("--limit", type=float, default=300, help="seconds for one check")
    parser.add_argument("--behind", choices=["script", "make"], help="what starts each suite")
    options = parser.parse_intermixed_args()
    checks = python_checks() + own_library_checks() + native_checks()
    if unknown := set(options.checks) - {check.name for check in checks}:
        parser.error(f"no check is called {unknown.pop()}")
    checks = [check for check in checks if check.name in options.checks or not options.checks]
    options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as compilers:
        scratch = Path(name)
        programs = {
            program: compilers.submit(compile_program, program, scratch, options.programs)
            for program in {check.program for check in checks if check.program}
        }
        with ThreadPoolExecutor(options.jobs) as pool:
            passed = list(pool.map(lambda check: run(check, options, scratch, programs), checks))
    print(f"{passed.count(False)} of {len(passed)} checks failed; results are in {options.keep}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
