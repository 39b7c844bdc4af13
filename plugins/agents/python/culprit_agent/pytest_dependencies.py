"""Tests that need others to have run before them in the same process."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest

# By marker, the argument that names earlier tests: pytest-dependency, -depends and -order.
NEEDS = {"dependency": "depends", "depends": "on", "order": "after"}
# Markers that put tests in a sequence without naming one another, and the node that bounds it.
# xdist ignores these, so they count only without -n.
SEQUENCES: dict[str, Any] = {
    "order": pytest.Session,
    "run": pytest.Session,
    "incremental": pytest.Class,
}


def _words(value: Any) -> list[str]:
    values = value if isinstance(value, (list, tuple, set)) else [value]
    return [each for each in values if isinstance(each, str)]


def _module(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[0]


def _names(item: pytest.Item) -> Iterator[tuple[str, str]]:
    """What each plugin may call it, with the module that the name is local to, if any."""
    for mark in item.iter_markers():
        if mark.name in NEEDS:
            for name in _words(mark.kwargs.get("name")):
                yield from ((_module(item), name), ("", name))
    plain, bracket, parameters = item.nodeid.partition("[")
    module, *inner = plain.split("::")
    paths = {module, os.path.basename(module)}
    for last in range(len(inner) + 1):
        for suffix in {"", bracket + parameters if last == len(inner) else ""}:
            yield from (("", "::".join([path, *inner[:last]]) + suffix) for path in paths)
            yield from ((module, "::".join(inner[first:last]) + suffix) for first in range(last))


def _asks_at_run_time(item: pytest.Item) -> bool:
    module = getattr(item, "module", None)
    function = getattr(module, "depends", None)
    is_imported = getattr(function, "__module__", "") == "pytest_dependency"
    return is_imported or hasattr(module, "pytest_dependency")


def _needs(items: list[pytest.Item], wanted: dict[int, list[str]]) -> dict[int, list[int]]:
    needs: dict[int, list[int]] = {}
    known: dict[tuple[str, str], list[int]] = {}
    for position, item in enumerate(items):
        found = [
            known.get((_module(item), name)) or known.get(("", name), [])
            for name in wanted.get(position, ())
        ]
        if any(found):
            needs[position] = sorted(set(itertools.chain(*found)))
        for key in set(_names(item)):
            known.setdefault(key, []).append(position)
    return needs


class Dependencies:
    def __init__(self, items: list[pytest.Item], scratch: str) -> None:
        self._items = items
        self._unfinished = os.path.join(scratch, "unfinished")
        self._ran: set[int] = set()
        self._sequences: dict[object, list[int]] = {}
        wanted: dict[int, list[str]] = {}
        for position, item in enumerate(items):
            for mark in item.iter_markers():
                if mark.name in NEEDS:
                    wanted.setdefault(position, []).extend(
                        _words(mark.kwargs.get(NEEDS[mark.name]))
                    )
                if mark.name in SEQUENCES and "after" not in mark.kwargs:
                    bound = item.getparent(SEQUENCES[mark.name])
                    self._sequences.setdefault((mark.name, bound), []).append(position)
        self.needs = _needs(items, wanted) if any(wanted.values()) else {}
        if "pytest_dependency" in sys.modules:
            self._add_run_time_needs()
        self._needed = set(itertools.chain(*self.needs.values()))

    def _add_run_time_needs(self) -> None:
        """`depends()` may name any marked test before it; each of those needs the last in turn."""
        last: dict[str, int] = {}
        for position, item in enumerate(self._items):
            if not _asks_at_run_time(item):
                continue
            if _module(item) in last:
                self.needs.setdefault(position, []).append(last[_module(item)])
            marks_all = getattr(sys.modules["pytest_dependency"], "_automark", False)
            if marks_all or item.get_closest_marker("dependency"):
                last[_module(item)] = position

    def keep_together(self, followers: list[bool], has_xdist_workers: bool) -> None:
        """Has every test from a prerequisite up to its dependant follow the one before."""
        first = {position: min(needs) for position, needs in self.needs.items()}
        for sequence in () if has_xdist_workers else self._sequences.values():
            first[sequence[-1]] = min(first.get(sequence[-1], sequence[0]), sequence[0])
        reach = len(followers)
        for position in reversed(range(len(followers))):
            reach = min(reach, first.get(position, position))
            followers[position] |= reach < position

    def missing(self, position: int) -> list[int]:
        """What must run first here, as in a rerun, on trunk, or after a crash."""
        found: set[int] = set()
        waiting = [position]
        while waiting:
            fresh = set(self.needs.get(waiting.pop(), ())) - self._ran - found
            found |= fresh
            waiting += fresh
        # One that has taken a worker with it would do so again.
        return sorted(at for at in found if not os.path.exists(self._marker(at)))

    def _marker(self, position: int) -> str:
        return f"{self._unfinished}-{position}"

    def begin(self, position: int, first_pass: bool) -> None:
        if position in self._needed:
            self._ran.add(position)
            if first_pass:
                os.close(os.open(self._marker(position), os.O_WRONLY | os.O_CREAT))

    def end(self, position: int, first_pass: bool) -> None:
        if first_pass and position in self._needed:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._marker(position))
