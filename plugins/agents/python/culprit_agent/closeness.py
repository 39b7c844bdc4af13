"""Says how far apart two compared values are, which `assert allclose(a, b)` does not."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from . import operands

NUMBERS = (bool, int, float)
SCALARS = (*NUMBERS, str, bytes, type(None))
MOST_ELEMENTS = 1_000_000
MOST_SHOWN = 40


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple):
        for item in value:
            yield from _leaves(item)
    elif type(value) in SCALARS:
        yield value
    else:
        raise TypeError(type(value))


def _tolerances(check: operands.Comparison) -> tuple[float, float]:
    if not check.name.endswith("close"):
        return 0, 0
    given = {"rtol": 1e-5, "atol": 1e-8, **dict(zip(("rtol", "atol"), check.values[2:]))}
    given.update(check.options)
    return float(given["rtol"]), float(given["atol"])


def _of_arrays(check: operands.Comparison) -> tuple[int, int, float]:
    first, second = check.values[:2]
    if check.name in ("<", "<="):
        wrong = ~(first < second if check.name == "<" else first <= second)
        return int(wrong.sum()), math.prod(wrong.shape), float((first - second)[wrong].max())
    rtol, atol = _tolerances(check)
    # Booleans cannot be subtracted, and unsigned numbers wrap around.
    differences = abs(first * 1.0 - second * 1.0)
    # Equal infinities are close, although their difference is NaN.
    wrong = (first != second) & ~(differences <= atol + rtol * abs(second * 1.0))
    return int(wrong.sum()), math.prod(wrong.shape), float(differences[wrong].max())


def _of_lists(check: operands.Comparison) -> tuple[int, int, float]:
    first, second = (
        value.tolist() if operands.is_array(value) else value for value in check.values[:2]
    )
    if type(first) is type(second) is dict:
        first, second = ([side.get(key) for key in {**first, **second}] for side in (first, second))
    rtol, atol = _tolerances(check)
    pairs = itertools.zip_longest(_leaves(first), _leaves(second))
    wrong, total, largest = 0, 0, 0.0
    for one, other in itertools.islice(pairs, MOST_ELEMENTS):
        total += 1
        if type(one) not in NUMBERS or type(other) not in NUMBERS:
            wrong += one != other
        elif one != other and not abs(one - other) <= atol + rtol * abs(other):
            wrong += 1
            largest = largest if math.isnan(largest) else max(abs(one - other), largest)
    return wrong, total, largest


def _of_sets(first: set[Any], second: set[Any]) -> str:
    """pytest shows the first few items, in an order that follows the hash seed."""

    def listed(items: set[Any]) -> str:
        words = sorted(repr(leaf) for item in items for leaf in _leaves(item))
        return f"{len(items)} items: {' '.join(words[:MOST_SHOWN])}"

    return f"only the left set has {listed(first - second)}; the right {listed(second - first)}"


def _describe(check: operands.Comparison) -> list[str]:
    first, second = check.values[:2]
    arrays = [value for value in (first, second) if operands.is_array(value)]
    if check.name == "==" and {type(first), type(second)} <= {set, frozenset}:
        return [f" +  where {_of_sets(first, second)}"]
    if len(arrays) == 2 and "equal" in check.name and first.shape != second.shape:
        return [f" +  where the shapes are {tuple(first.shape)} and {tuple(second.shape)}"]
    if any(array.shape for array in arrays) and all(
        operands.is_array(value) or type(value) in NUMBERS for value in (first, second)
    ):
        wrong, total, largest = _of_arrays(check)
    elif check.name in ("<", "<="):
        return []
    else:
        wrong, total, largest = _of_lists(check)
    by = f", by up to {largest:#.6g}" if largest else ""
    count = f" +  where {wrong} of {total} elements differ"
    if check.name == "allclose":
        return [f"Max absolute difference: {largest:.6g}", count]
    return [count + by] if total > 1 or check.name in ("array_equal", "equal") else []


def measure(statement: str, entry: TracebackType) -> list[str]:
    """Lines for the message of a failed check that compares arrays, lists or sets; or none."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check = operands.find(statement, entry)
        return _describe(check) if check else []
    return []
