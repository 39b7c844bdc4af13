"""Says how far apart two compared values are, which `assert allclose(a, b)` does not."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator
from types import TracebackType
from typing import Any, NamedTuple

from . import differences, operands
from .differences import Difference, Worst

NUMBERS = (bool, int, float)
SCALARS = (*NUMBERS, str, bytes, type(None))
MOST_ELEMENTS = 1_000_000
MOST_SHOWN = 40


class Measures(NamedTuple):
    lines: list[str]  # for the message, which is compared with trunk's
    summary: str = ""  # for people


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


def _element(value: Any, index: tuple[int, ...]) -> Any:
    """What broadcasting puts at that index."""
    if not operands.is_array(value):
        return value
    ends = index[len(index) - len(value.shape) :]
    return value[tuple(at % size for at, size in zip(ends, value.shape))].item()


def _worst_of(check: operands.Comparison, wrong: Any, errors: Any) -> Worst:
    """`errors` are those of the wrong elements. A NaN among them counts as the largest."""
    found = wrong.reshape(-1).nonzero()
    position = int((found[0] if isinstance(found, tuple) else found)[errors.argmax()].item())
    index: tuple[int, ...] = ()
    for size in reversed(wrong.shape):
        position, at = divmod(position, size)
        index = (at, *index)
    return Worst(index, *(_element(value, index) for value in check.values[:2]))


def _of_arrays(check: operands.Comparison) -> Difference:
    first, second = check.values[:2]
    if check.name in ("<", "<="):
        wrong = ~(first < second if check.name == "<" else first <= second)
        errors = (first - second)[wrong]
    else:
        rtol, atol = _tolerances(check)
        # Booleans cannot be subtracted, and unsigned numbers wrap around.
        gaps = abs(first * 1.0 - second * 1.0)
        # Equal infinities are close, although their difference is NaN; nothing else is near one.
        wrong = first != second
        if rtol or atol:
            wrong = wrong & ~((gaps <= atol + rtol * abs(second * 1.0)) & (gaps < math.inf))
        if check.options.get("equal_nan"):
            wrong = wrong & ((first == first) | (second == second))  # noqa: PLR0124
        errors = gaps[wrong]
    difference = Difference(int(wrong.sum()), math.prod(wrong.shape), float(errors.max()))
    with contextlib.suppress(Exception):
        difference.not_numbers = int((errors != errors).sum())  # noqa: PLR0124
        difference.worst = _worst_of(check, wrong, errors)
        share = difference.largest / abs(difference.worst.second)
        far_worse = (abs(first - second) > 10 * share * abs(second))[wrong]
        difference.share_misleads = 2 * int(far_worse.sum()) >= difference.wrong
    return difference


def _of_lists(check: operands.Comparison) -> Difference:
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
        elif one != other and not abs(one - other) <= atol + rtol * abs(other) < math.inf:
            wrong += 1
            largest = largest if math.isnan(largest) else max(abs(one - other), largest)
    return Difference(wrong, total, largest)


def _of_sets(first: set[Any], second: set[Any]) -> str:
    """pytest shows the first few items, in an order that follows the hash seed."""

    def listed(items: set[Any]) -> str:
        words = sorted(repr(leaf) for item in items for leaf in _leaves(item))
        return f"{len(items)} items: {' '.join(words[:MOST_SHOWN])}"

    return f"only the left set has {listed(first - second)}; the right {listed(second - first)}"


def _describe(check: operands.Comparison) -> Measures:
    first, second = check.values[:2]
    arrays = [value for value in (first, second) if operands.is_array(value)]
    if check.name == "==" and {type(first), type(second)} <= {set, frozenset}:
        sets = _of_sets(first, second)
        return Measures([f" +  where {sets}"], sets)
    if len(arrays) == 2 and "equal" in check.name and first.shape != second.shape:
        shapes = f"the shapes are {tuple(first.shape)} and {tuple(second.shape)}"
        return Measures([f" +  where {shapes}"], shapes)
    if any(array.shape for array in arrays) and all(
        operands.is_array(value) or type(value) in NUMBERS for value in (first, second)
    ):
        difference = _of_arrays(check)
    elif check.name in ("<", "<="):
        return Measures([])
    else:
        difference = _of_lists(check)
    summary = differences.summarise(difference, check)
    by = f", by up to {difference.largest:#.6g}" if difference.largest else ""
    count = f" +  where {difference.wrong} of {difference.total} elements differ"
    if check.name == "allclose":
        return Measures([f"Max absolute difference: {difference.largest:.6g}", count], summary)
    is_counted = difference.total > 1 or check.name in ("array_equal", "equal")
    return Measures([count + by] if is_counted else [], summary)


def measure(statement: str, entry: TracebackType) -> Measures:
    """Of a failed check that compares arrays, lists or sets; empty for any other."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check = operands.find(statement, entry)
        return _describe(check) if check else Measures([])
    return Measures([])
