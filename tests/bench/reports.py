#!/usr/bin/env python3
"""How `culprit report` and report.html scale. Usage: reports.py [TESTS], by default 100,000."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import browser  # noqa: E402
from harness import CULPRIT, clean_environment  # noqa: E402
from journals import Run, cause  # noqa: E402

PAGE_TARGET_SECONDS = 2
PAGE_TARGET_TESTS = 100_000


def write_results(folder, count):
    """One test in a thousand fails, each for its own cause."""
    run = Run(folder)
    for i in range(count):
        name = f"tests/test_ops_{i % 50}.py::TestOps::test_matmul[float16-{i}]"
        if i % 1000:
            run.passes(name, duration=i % 997 / 1000, output=b"ok\n")
        else:
            run.fails(name, cause(f"check {i} failed"), output=b"a line of output\n" * 100)
    run.write()


def measure_report(folder, count):
    """The results are made in a child, whose memory would otherwise be counted as culprit's."""
    subprocess.run([sys.executable, __file__, str(count), folder], check=True)
    words = [CULPRIT, "report", "--out", folder, folder]
    child = subprocess.Popen(words, env=clean_environment(folder), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    seconds = usage.ru_utime + usage.ru_stime
    print(
        f"{count:>9,} tests: {seconds:.2f} CPU seconds, {seconds / count * 1e6:.1f} µs a test, "
        f"{usage.ru_maxrss / 1024:.0f} MB"
    )


def measure_page(path, count):
    with browser.chromium() as chromium:
        with browser.open_page(path, within=chromium) as page:
            opened = page.evaluate(
                "new Promise(done => requestAnimationFrame(() => done(performance.now() / 1000)))"
            )
            started = time.monotonic()
            page.keyboard.press("/")
            page.keyboard.insert_text(f"float16-{count - 1}]")
            assert page.get_by_role("status").inner_text().startswith("1 of")
            searched = time.monotonic() - started
        size = path.stat().st_size / 1e6
        print(f"the page, {size:.0f} MB: drawn in {opened:.2f} s, first search {searched:.2f} s")
    return opened


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else PAGE_TARGET_TESTS
    if len(sys.argv) > 2:
        return write_results(sys.argv[2], count)
    with tempfile.TemporaryDirectory() as scratch:
        for size in (count // 10, count):
            measure_report(Path(scratch, str(size)), size)
        opened = measure_page(Path(scratch, str(count), "report.html"), count)
    if count <= PAGE_TARGET_TESTS and opened > PAGE_TARGET_SECONDS:
        return f"the page missed its target of {PAGE_TARGET_SECONDS} s"
    return None


if __name__ == "__main__":
    sys.exit(main())
