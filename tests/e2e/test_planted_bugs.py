"""The cases of tests/gpu/check_divergence.py and their marking, which need no GPU."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))
from divergence.bugs import ALL, CASES
from divergence.marking import NOT_FOUND, RIGHT, WRONG, mark


def test_each_bug_changes_its_own_line(tmp_path: Path) -> None:
    assert len(CASES) == len(ALL)
    for case in ALL:
        case.project.lay_out(tmp_path / case.name)
        case.plant(tmp_path / case.name)
        before = case.project.source().splitlines()
        after = (tmp_path / case.name / case.file).read_text().splitlines()
        assert len(after) == len(before), case.name
        assert case.old in before[case.line - 1] and case.new in after[case.line - 1], case.name
        assert case.kernel_lines or case.project.stack not in ("cuda", "triton"), case.name


@pytest.mark.parametrize(
    ("name", "divergence", "expected"),
    [
        ("heat-constant", {}, NOT_FOUND),
        ("heat-constant", {"kernel": "diffuse(float*)", "file": "kernels.cu", "line": 23}, RIGHT),
        ("heat-constant", {"kernel": "diffuse", "file": "kernels.cu", "line": 16}, WRONG),
        ("heat-constant", {"kernel": "accumulate", "confirmed": False}, WRONG),
        ("heat-constant", {"kind": "host-data"}, WRONG),
        ("heat-late-after-reorder", {"kernel": "diffuse", "confirmed": True}, WRONG),
        ("heat-late-after-reorder", {"kernel": "diffuse", "confirmed": False}, NOT_FOUND),
        ("heat-host-data", {"kind": "host-data"}, RIGHT),
        ("heat-host-data", {"kernel": "add_source", "confirmed": True}, WRONG),
        ("relax-in-graph", {"kernel": "a graph"}, NOT_FOUND),
        ("relax-in-graph", {"kernel": "tally"}, WRONG),
    ],
)
def test_marking(name: str, divergence: dict, expected: str) -> None:
    assert mark(CASES[name], divergence) == expected
