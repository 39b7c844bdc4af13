"""Says how far apart two arrays are, which `assert allclose(a, b)` does not."""

from __future__ import annotations

import contextlib
import re
import warnings
from types import FrameType
from typing import Any

CHECK = re.compile(
    r"\s*(?:assert |self\.assertTrue\()\s*[\w.]*allclose\(\s*(\w+),\s*(\w+)\s*[,)]",
)
# Arithmetic on anything else could run the project's own code.
ARRAY_PACKAGES = frozenset({"numpy", "torch", "cupy", "jax", "jaxlib"})


def measure(statement: str, frame: FrameType) -> list[str]:
    """A line for the message of a failed statement that compares two variables, or none."""
    check = CHECK.match(statement)
    if not check:
        return []
    scope = {**frame.f_globals, **frame.f_locals}
    arrays: list[Any] = [scope.get(name) for name in check.groups()]
    if any(type(array).__module__.partition(".")[0] not in ARRAY_PACKAGES for array in arrays):
        return []
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        first, second = arrays
        # Equal infinities are close, although their difference is NaN.
        differences = abs(first - second)[first != second]
        return [f"Max absolute difference: {float(differences.max()):.6g}"]
    return []
