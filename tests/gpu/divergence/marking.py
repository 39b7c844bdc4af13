"""Marks what a report says of a planted bug."""

from __future__ import annotations

import re
from pathlib import PurePath

from .bugs import Case

RIGHT, NOT_FOUND, WRONG, BAD_CASE = "right", "not found", "WRONG", "bad case"


def misplaced(case: Case, divergence: dict) -> bool:
    """Whether it gives a place other than the kernel, one of its launches or the bug."""
    file, line = divergence.get("file"), divergence.get("line")
    if not case.kernel_lines or not file:
        return False
    lines = case.project.source().splitlines()
    launches = [number for number, text in enumerate(lines, 1) if re.search(case.kernel, text)]
    allowed = {*case.kernel_lines, *launches, case.line}
    return PurePath(file).name != case.file or bool(line and line not in allowed)


def mark(case: Case, divergence: dict) -> str:
    kind, kernel = divergence.get("kind"), divergence.get("kernel")
    # It then says where the two sides part, and does not call the launch wrong.
    hedged = not divergence.get("confirmed")
    expected = bool(kernel and re.search(case.kernel, kernel))
    if kind == "host-data":
        return RIGHT if case.kind == kind and (expected or not kernel) else WRONG
    if not kernel:
        return NOT_FOUND
    if case.kind == "host-data":
        return NOT_FOUND if expected and hedged else WRONG
    if expected:
        return WRONG if misplaced(case, divergence) else RIGHT
    # These two are true, but do not name the kernel.
    if case.in_graph and "graph" in kernel.lower():
        return NOT_FOUND
    edited = case.harmless and case.harmless.kernel
    return NOT_FOUND if hedged and edited and re.search(edited, kernel) else WRONG
