#!/usr/bin/env python3
"""What ten times the inputs cost `culprit report`. Usage: merge.py [COUNT] [ROW...]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import CULPRIT, clean_environment  # noqa: E402
from journals import Run, cause  # noqa: E402

TARGET = 12
REPEATS = 5


def word(number):
    """Causes that differ only in a number are one cause."""
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def case(number, message):
    failure = f'<failure message="{message}">{message}</failure>'
    return f'<testcase classname="c{number}" name="a">{failure}</testcase>'


def junit_files(folder, count, name=lambda number: "boom"):
    for number in range(count):
        text = f'<testsuite name="{name(number)}">{case(number, name(number))}</testsuite>'
        (folder / f"{number}.xml").write_text(text)


def junit_causes(folder, count):
    junit_files(folder, count, word)


def junit_suites(folder, count):
    suites = (f'<testsuite name="s{n}">{case(n, word(n))}</testsuite>' for n in range(count))
    (folder / "all.xml").write_text(f"<testsuites>{''.join(suites)}</testsuites>")


def write_run(folder, number, why, **facts):
    run = Run(folder / str(number), **facts)
    run.passes(f"passes {number}", output=b"ok\n")
    run.fails(f"fails {number}", cause(why), output=b"no\n")
    run.add("note", level="distrust", text=f"something of its own: {word(number)}")
    run.write()


def shards(folder, count):
    for number in range(count):
        write_run(folder, number, "boom", shard=number + 1, shards=count)


def shard_causes(folder, count):
    for number in range(count):
        write_run(folder, number, word(number), shard=number + 1, shards=count)


def jobs(folder, count):
    """Each is a platform of its own. Half share one cause."""
    for number in range(count):
        write_run(folder, number, word(number) if number % 2 else "boom", job=f"job {number}")


def suites(folder, count):
    run = Run(folder / "all")
    for number in range(1, count):
        run.add("suite", suite=number, name=f"s{number}", framework="command", command=["./t"])
        run.attempt(run.list(f"fails {number}", suite=number), cause(word(number)))
        for test in range(10):
            run.attempt(run.list(f"passes {test}", suite=number))
    run.write()


ROWS = [junit_files, junit_causes, junit_suites, shards, shard_causes, jobs, suites]


def cpu_seconds(scratch, inputs):
    out = tempfile.mkdtemp(dir=scratch)
    words = [CULPRIT, "report", "--out", out, *os.listdir(inputs)]
    env = clean_environment(scratch)
    child = subprocess.Popen(words, cwd=inputs, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return usage.ru_utime + usage.ru_stime


def cost(row, count):
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs")
        inputs.mkdir()
        row(inputs, count)
        return min(cpu_seconds(scratch, inputs) for _ in range(REPEATS))


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    missed = []
    for row in ROWS:
        if sys.argv[2:] and row.__name__ not in sys.argv[2:]:
            continue
        small, large = cost(row, count), cost(row, 10 * count)
        print(f"{row.__name__:13} {small:.3f} and {large:.3f} CPU s: {large / small:.1f} times")
        if large > TARGET * small:
            missed.append(row.__name__)
    return f"over {TARGET} times: {', '.join(missed)}" if missed else None


if __name__ == "__main__":
    sys.exit(main())
