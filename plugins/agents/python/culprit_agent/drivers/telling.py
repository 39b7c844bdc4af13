"""Tells a driver's own unittest result how its tests ended, so that it reports them as ever."""

from __future__ import annotations

import contextlib
import json
import os
import unittest
from collections.abc import Iterator
from typing import Any, Callable

from ..channel import printable
from . import EXCUSED, calls, hooks
from .asking import Answer

# The endings and texts of a suite's tests, by name; a name may repeat.
Endings = dict[str, list[tuple[str, str]]]
OUTSIDE = "(outside any test)"


class _Outside(unittest.TestCase):
    """Bears a failure that is no test's."""

    def runTest(self) -> None:
        pass


def _lines(scratch: str, name: str) -> Iterator[Any]:
    with contextlib.suppress(FileNotFoundError), open(os.path.join(scratch, name), "rb") as file:
        yield from map(json.loads, file)


def _ending(result: dict[str, str], is_excused: bool) -> tuple[str, str]:
    ending, text = result["ending"], result["text"].partition("\n")[0]
    if ending in ("passed", "skipped", "unfinished"):
        return ending, text
    if is_excused:
        return "skipped", EXCUSED
    return "failed", text or ending


def read(answer: Answer, suites: list[Any]) -> list[Endings]:
    """For each suite. If the status is 0, no test has failed; otherwise one has."""
    known: Endings = {}
    for name, result in zip(_lines(answer.scratch, "names"), _lines(answer.scratch, "results")):
        known.setdefault(name, []).append(_ending(result, not answer.status))
    shares: list[Endings] = []
    for suite in suites:
        shares.append({})
        for name in calls.names_in(suite):
            if known.get(printable(name)):
                shares[-1].setdefault(name, []).append(known[printable(name)].pop(0))
    endings = {ending for share in shares for each in share.values() for ending, _ in each}
    if answer.status and "failed" not in endings:
        shares[0][OUTSIDE] = [("failed", answer.summary.splitlines()[-1])]
    return shares


def _tell_one(case: Any, result: Any, ending: str, text: str) -> None:
    result.startTest(case)
    if ending == "passed":
        result.addSuccess(case)
    elif ending == "skipped":
        result.addSkip(case, text)
    else:
        result.addFailure(case, (AssertionError, AssertionError(text), None))
    result.stopTest(case)


def tell(suite: Any, result: Any, endings: Endings) -> Any:
    for case in calls.cases_in(suite):
        left = endings.get(calls.name_of(case))
        if left and (told := left.pop(0))[0] != "unfinished":
            _tell_one(case, result, *told)
    for told in endings.pop(OUTSIDE, ()):
        _tell_one(_Outside(), result, *told)
    return result


def all_passed(suite: Any) -> Endings:
    return {name: [("passed", "")] for name in calls.names_in(suite)}


class Native:
    """A pool's function, for a call that runs as it is."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function

    def __call__(self, suite: Any) -> object:
        return hooks.role.natively(self._function, suite)


class Told:
    """A pool's function, for suites that come with their endings."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function

    def __call__(self, task: tuple[Any, Endings]) -> object:
        suite, hooks.role.told = task
        try:
            return self._function(suite)
        finally:
            hooks.role.told = None
