"""One call of a framework by a driver, described so that a copy can tell it from the others."""

from __future__ import annotations

import dataclasses
import os
import re
import sys
import unittest
import zlib
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import steps

# What differs between processes and trees: folders, addresses, process ids, ports and seeds.
UNSTEADY = re.compile(r"/[^\s'\",]*/|0x[0-9a-f]+|\d{4,}")
LONGEST_SETTING = 24
LONGEST_REPR = 4096


def steady(text: str) -> str:
    return UNSTEADY.sub("", text)


@dataclasses.dataclass
class Call:
    kind: str  # pytest, unittest, or pool: unittest, in a pool's map over suites
    words: list[str]  # pytest's arguments
    selection: list[str]  # the paths among them, or unittest's ids
    variables: dict[str, str]  # those that the driver has set
    folder: str
    task: list[str] | None  # in a child process, the arguments of what that was given to do
    ordinal: int = 0  # among the calls of its kind and task
    occurrence: int = 0  # among those that are like it
    jobs: int = 0

    def _manner(self) -> object:
        options = [word for word in self.words if _path_of(word) not in self.selection]
        settings = {
            name: value
            for name, value in self.variables.items()
            if len(value) <= LONGEST_SETTING and not name.endswith("_VISIBLE_DEVICES")
        }
        texts = [*options, *sorted(f"{name}={value}" for name, value in settings.items())]
        return self.kind, self.task, [text for text in texts if _is_steady(text)]

    def is_like(self, other: Call) -> bool:
        """The change may have added or removed tests."""
        if self.selection != other.selection and set(self.selection).isdisjoint(other.selection):
            return False
        return self._manner() == other._manner()

    @property
    def label(self) -> str:
        """Finds it again in the same tree, when there is no record of it."""
        if self.task is None:
            return f"{self.kind}:{self.ordinal}"
        digest = zlib.crc32(ascii([self.task, self.selection[:1]]).encode())
        return f"{self.kind}:{self.ordinal}:{digest:08x}"

    @property
    def name(self) -> list[str]:
        """Words for its suite's name."""
        task = [word.strip("'") for word in self.task or () if re.fullmatch(r"[\w.'-]+", word)]
        if self.kind == "pytest":
            return ["pytest", *self.words, *(word for word in task if word not in self.words)]
        shared = os.path.commonprefix([name.split(".")[:-1] for name in self.selection])
        is_part = self.task is not None or self.ordinal > 1
        return [
            "unittest",
            *dict.fromkeys([".".join(shared), *task] if shared and is_part else task),
        ]


def _is_steady(text: str) -> bool:
    return "/" not in text and not UNSTEADY.search(text)


def _path_of(word: str) -> str:
    return os.path.relpath(word.partition("::")[0] or ".")


def cases_in(test: Any) -> Iterator[Any]:
    if isinstance(test, unittest.BaseTestSuite):
        for member in test:
            yield from cases_in(member)
    elif test is not None:  # A suite forgets the tests that it has run.
        yield test


def name_of(case: Any) -> str:
    return str(case.id() if hasattr(case, "id") else case)


def names_in(suite: Any) -> list[str]:
    return sorted(map(name_of, cases_in(suite)))


def driver_frames() -> list[FrameType]:
    """Innermost first. In a child of multiprocessing, those of its task."""
    frames, frame = [], sys._getframe().f_back
    while frame and frame.f_globals.get("__name__") != "multiprocessing.process":
        if not steps.is_standard(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _task() -> list[str]:
    words = []
    for frame in driver_frames()[-1:]:
        for name in frame.f_code.co_varnames[: frame.f_code.co_argcount]:
            value = frame.f_locals.get(name)
            if not isinstance(value, unittest.BaseTestSuite):
                words.append(steady(repr(value)[:LONGEST_REPR]))
    return words


def describe(
    kind: str,
    words: list[str],
    selection: list[str],
    variables: dict[str, str],
    first_pid: int,
    earlier: list[Call],
) -> Call:
    # An option's value may be a path too, of a file that only some processes find there.
    paths = [
        _path_of(word)
        for before, word in zip(["", *words], words)
        if os.path.exists(_path_of(word)) and (".py" in word or not before.startswith("--"))
    ]
    task = None if os.getpid() == first_pid else _task()
    inside = [path for path in paths if ".py" in path or not path.startswith("..")]
    call = Call(kind, words, selection or inside, variables, os.getcwd(), task)
    call.ordinal = 1 + sum((other.kind, other.task) == (kind, task) for other in earlier)
    call.occurrence = sum(map(call.is_like, earlier))
    return call
