"""The cases of tests/gpu: on a real GPU, and from their recorded output."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CULPRIT, ROOT

FIXTURES = ROOT / "tests/gpu/fixtures"


def has_gpu():
    program = shutil.which("nvidia-smi")
    return program and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout


@pytest.mark.skipif(not has_gpu(), reason="needs an NVIDIA GPU")
def test_every_case_gives_its_right_answer(tmp_path):
    script = ROOT / "tests/gpu/check.py"
    done = subprocess.run([sys.executable, script, CULPRIT, "--keep", tmp_path / "results"])
    assert done.returncode == 0


@pytest.mark.parametrize("name", sorted(log.stem for log in FIXTURES.glob("*.log")))
def test_recorded_output_gives_its_right_answer(project, name):
    answer = json.loads((FIXTURES / f"{name}.json").read_text())
    cause = json.loads(project.culprit("explain", "--json", FIXTURES / f"{name}.log").stdout)
    assert cause["kind"] in answer["kind"]
    assert (answer["root_contains"] or "") in (cause.get("message") or "")
    assert (answer["kernel"] or "") in (cause.get("kernel") or "")
    assert answer["file"] in (None, Path(cause.get("file") or "").name)
    assert answer["line"] in (None, cause.get("line"))
