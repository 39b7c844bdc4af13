"""What the original and its copies have in common: noticing each call, and describing it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .calls import Call
    from .steps import Step

    Native = Callable[..., Any]

# With these, pytest runs no tests, and a driver may well use what it finds.
LISTING_FLAGS = frozenset({"--collect-only", "--collectonly", "--co", "--version", "-V"})


class Settings:
    """The variables that the driver itself has set. Those of an import belong to the suite."""

    def __init__(self) -> None:
        self.at_start = dict(os.environ)
        self._given = dict(self.at_start)
        self._before: dict[object, object] = {}
        self._depth = 0

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_depth": 0}

    def import_begins(self) -> None:
        if not self._depth:
            self._before = dict(getattr(os.environ, "_data", {}))
        self._depth += 1

    def import_ends(self) -> None:
        self._depth = max(self._depth - 1, 0)
        now = getattr(os.environ, "_data", {})
        if not self._depth and now != self._before:
            changed: Any = now.items() - self._before.items()
            self._given.update((os.fsdecode(name), os.fsdecode(value)) for name, value in changed)

    def changed(self) -> dict[str, str]:
        return dict(os.environ.items() - self._given.items())


class Role:
    def __init__(self) -> None:
        self.settings = Settings()
        self.pid = os.getpid()  # of the driver's first process
        self.steps: list[Step] = []
        self.calls: list[Call] = []
        self.is_testing = False  # so any use of a framework is a test's own
        self.has_left = False  # the driver behind, for good

    def begin(self) -> None:
        """Called in the driver's first process, and in each that multiprocessing spawns."""

    def take_pytest(self, call: Call, native: Native, plugins: list[object]) -> Any:
        raise NotImplementedError

    def take_suite(self, call: Call, native: Native, suite: Any, result: Any) -> Any:
        raise NotImplementedError

    def take_map(self, call: Call, send: Native, function: Native, suites: list[Any]) -> Any:
        raise NotImplementedError

    def natively(self, native: Native, *arguments: Any, **keywords: Any) -> Any:
        self.is_testing = True
        try:
            return native(*arguments, **keywords)
        finally:
            self.is_testing = False

    def _describe(self, kind: str, words: list[str], selection: list[str], jobs: int = 0) -> Call:
        from . import calls

        call = calls.describe(kind, words, selection, self.settings.changed(), self.pid, self.calls)
        call.jobs = jobs
        self.calls.append(call)
        return call

    def run_pytest(self, native: Native, args: Any = None, plugins: Any = None, **more: Any) -> Any:
        from functools import partial

        words = [args] if isinstance(args, os.PathLike) else sys.argv[1:] if args is None else args
        is_valid = isinstance(words, (list, tuple)) and all(
            isinstance(word, (str, os.PathLike)) for word in words
        )
        if not is_valid or not LISTING_FLAGS.isdisjoint(words):
            return self.natively(native, args=args, plugins=plugins, **more)
        words = list(map(os.fspath, words))
        call = self._describe("pytest", words, [])
        return self.take_pytest(call, partial(native, **more), list(plugins or ()))

    def run_suite(self, native: Native, suite: Any, result: Any, debug: bool = False) -> Any:
        from unittest import TestResult

        from .calls import names_in

        names = names_in(suite) if isinstance(result, TestResult) and not debug else []
        if not names:
            return self.natively(native, suite, result, debug)
        return self.take_suite(self._describe("unittest", [], names), native, suite, result)

    def run_map(self, native: Native, pool: Any, *arguments: Any, **keywords: Any) -> Any:
        """A pool's map over suites is one call, since a call for each would be slow to copy."""
        unittest = sys.modules.get("unittest")
        # A pool that gives each suite a new process is left to make its calls one by one.
        renews = getattr(pool, "_max_tasks_per_child", getattr(pool, "_maxtasksperchild", None))
        if not unittest or len(arguments) != 2 or renews:
            return native(pool, *arguments, **keywords)
        function, suites = arguments
        if not isinstance(suites, (list, tuple, unittest.TestSuite)) or not all(
            isinstance(suite, unittest.TestSuite) for suite in suites
        ):
            return native(pool, *arguments, **keywords)
        from .calls import names_in

        names = [name for suite in suites for name in names_in(suite)]
        if not names:
            return native(pool, *arguments, **keywords)

        def send(task: Native, items: list[Any]) -> Any:
            return native(pool, task, items, **keywords)

        jobs = getattr(pool, "_max_workers", None) or pool._processes
        return self.take_map(self._describe("pool", [], names, jobs), send, function, list(suites))
