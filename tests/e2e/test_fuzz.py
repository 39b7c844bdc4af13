"""A seeded run of each fuzz target. It first replays all the seeds."""

import re
import subprocess

import pytest
from harness import ROOT


@pytest.mark.parametrize("target", ["log", "events", "config", "journal"])
def test_seeded_run_finds_nothing(target):
    done = subprocess.run(
        [ROOT / "scripts/fuzz", "--seeded", target],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-6000:]
    # Seeds that the parser has come to reject, or a build without coverage, would test nothing.
    reached = re.search(r"DONE +cov: (\d+)", done.stderr)
    assert int(reached[1]) > (2000 if target == "journal" else 500)
