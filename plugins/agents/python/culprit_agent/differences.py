"""How two compared arrays differ, as a person would put it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import operands

MILLION = 1_000_000
LARGEST_PERCENTAGE = 1000


class Worst(NamedTuple):
    at: tuple[int, ...]
    first: Any
    second: Any


@dataclass
class Difference:
    wrong: int
    total: int
    largest: float
    not_numbers: int = 0
    worst: Worst | None = None
    share_misleads: bool = False  # most errors are a far greater share of their values


def _count(count: int) -> str:
    return f"{count / MILLION:.1f} M" if count >= MILLION else f"{count:,}"


def _values(worst: Worst) -> str:
    """With the fewest digits that tell them apart."""
    pair = worst.first, worst.second
    for digits in range(4, 18):
        first, second = (f"{v:.{digits}g}" if type(v) in (float, complex) else v for v in pair)
        if first != second:
            break
    return f"at {list(worst.at)} ({first} vs {second})"


def _error(difference: Difference) -> str:
    worst = difference.worst
    if not worst:
        return f"largest error {difference.largest:.3g}" if difference.largest else ""
    if difference.not_numbers:
        return f"{_count(difference.not_numbers)} with NaN, the first {_values(worst)}"
    if type(worst.second) is bool or not difference.largest:
        return f"the first {_values(worst)}"
    percent = 100 * difference.largest / abs(worst.second) if worst.second else math.inf
    if type(worst.second) is int or difference.share_misleads or not percent < LARGEST_PERCENTAGE:
        return f"largest error {difference.largest:.4g} {_values(worst)}"
    return f"largest error {percent:.3g}% {_values(worst)}"


def _layout(check: operands.Comparison) -> str:
    arrays = [value for value in check.values[:2] if operands.is_array(value) and value.shape]
    shapes = dict.fromkeys(str(list(array.shape)) for array in arrays)
    types = dict.fromkeys(str(array.dtype).rpartition(".")[2] for array in arrays)
    return f"shape {' vs '.join(shapes)}, {' vs '.join(types)}" if arrays else ""


def summarise(difference: Difference, check: operands.Comparison) -> str:
    """Empty where the check's own message shows both values."""
    if not difference.wrong or (difference.total == 1 and check.name in ("==", "<", "<=")):
        return ""
    if difference.total == 1 and not difference.worst:
        pair = " vs ".join(" ".join(repr(value).split())[:60] for value in check.values[:2])
        return f"the values differ: {pair}"
    if check.name in ("<", "<="):
        verb = "is too large" if difference.wrong == 1 else "are too large"
        error = f"the worst {_values(difference.worst)}" if difference.worst else ""
    else:
        verb, error = "differs" if difference.wrong == 1 else "differ", _error(difference)
    count = f"{_count(difference.wrong)} of {_count(difference.total)} elements {verb}"
    return "; ".join(filter(None, (count, error, _layout(check))))
