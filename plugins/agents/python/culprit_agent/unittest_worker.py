"""Feeds tests to unittest's own suite and runner, and reads their endings from its result."""

from __future__ import annotations

import contextlib
import copy
import inspect
import io
import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

from . import tracebacks
from .agent import Agent, Listed, Order


class _Case(NamedTuple):
    test: Any
    suites: tuple[Any, ...]  # those around it that have a way of their own to run tests
    part: int  # which of the suites that a driver runs one after another


def _runs_its_own_way(suite: object) -> bool:
    return any(
        getattr(type(suite), name) is not getattr(unittest.TestSuite, name)
        for name in ("run", "__call__")
    )


def _listed(test: Any) -> Listed:
    name = test.id() if hasattr(test, "id") else str(test)
    with contextlib.suppress(AttributeError, ValueError):
        code = inspect.unwrap(getattr(test, test._testMethodName)).__code__
        return Listed(name, os.path.abspath(code.co_filename), code.co_firstlineno)
    return Listed(name, getattr(sys.modules.get(type(test).__module__), "__file__", None) or "", 0)


class Collection:
    def __init__(self, suite: object) -> None:
        self.cases: list[_Case] = []
        self.errors: dict[str, str] = {}
        self.add(suite, 0)

    def add(self, test: Any, part: int, suites: tuple[Any, ...] = ()) -> None:
        if isinstance(test, unittest.BaseTestSuite):
            inner = (*suites, test) if _runs_its_own_way(test) else suites
            for member in test:
                self.add(member, part, inner)
        elif type(test).__name__ == "_FailedTest":
            error = test._exception
            self.errors[test._testMethodName] = f"{type(error).__name__}: {error}"
        else:
            self.cases.append(_Case(test, suites, part))

    def listed(self) -> list[Listed]:
        """Where there are several parts, each stays with one worker."""
        parts = [case.part for case in self.cases]
        follows = [False, *(one == next_one for one, next_one in zip(parts, parts[1:]))]
        is_divided = any(parts)
        return [
            _listed(case.test)._replace(follows=is_divided and stays)
            for case, stays in zip(self.cases, follows)
        ]


class Worker(unittest.TestSuite):
    """A suite whose tests arrive from the runner while it is being run."""

    _cleanup = False

    def __init__(self, agent: Agent, collection: Collection) -> None:
        super().__init__()
        self._agent = agent
        self._cases = collection.cases
        self._next: list[Order | None] = []  # one entry, once the runner has answered
        self._endings: list[tuple[str, str]] = []
        self._set_up_ending = ("skipped", "unittest did not run it")
        self._result: Any = None
        self.is_running = False
        self.part = 0  # a run ends at the first test of another

    def next_part(self) -> int | None:
        case = self._peek()
        return case.part if case else None

    def countTestCases(self) -> int:
        return len(self._cases)

    def __iter__(self) -> Iterator[Any]:
        return self._feed(()) if self.is_running else (case.test for case in self._cases)

    def run(self, result: Any, debug: bool = False) -> Any:
        self._result = result
        result.failfast = result.buffer = False
        with contextlib.suppress(AttributeError):
            result.stream.stream = io.StringIO()  # progress and the summary
        self._listen()
        self.is_running = True
        try:
            return super().run(result, debug)
        finally:
            self.is_running = False

    def _listen(self) -> None:
        listeners: dict[str, Callable[..., None]] = {
            "addSuccess": lambda test: self._note(test, "passed", ""),
            "addError": self._note_failure,
            "addFailure": self._note_failure,
            "addSubTest": lambda test, subtest, error: self._note_failure(subtest, error),
            "addSkip": lambda test, reason: self._note(test, "skipped", str(reason)),
            "addExpectedFailure": lambda test, _: self._note(test, "skipped", "expected failure"),
            "addUnexpectedSuccess": lambda test: self._note(test, "failed", "Unexpected success"),
        }
        for name, listener in listeners.items():
            self._listen_to(name, listener)

    def _listen_to(self, name: str, listener: Callable[..., None]) -> None:
        original = getattr(self._result, name)
        count = listener.__code__.co_argcount - inspect.ismethod(listener)

        def both(*arguments: Any, **keywords: Any) -> None:
            listener(*(*arguments, *keywords.values())[:count])
            original(*arguments, **keywords)

        setattr(self._result, name, both)

    def _note_failure(self, test: Any, error: Any) -> None:
        if error:
            is_subtest = hasattr(test, "test_case")
            heading = f"____ {test._subDescription()} ____\n\n" if is_subtest else ""
            self._note(test, "failed", heading + tracebacks.describe(error[1], error[2]))

    def _note(self, test: Any, ending: str, text: str) -> None:
        if not self._agent.running:
            if ending == "failed":
                self._agent.process_error(test.id(), text)  # tearDownClass or tearDownModule
            return
        if type(test).__name__ == "_ErrorHolder":
            self._set_up_ending = ending, text  # unittest says so once, and passes over the rest.
        elif ending == "skipped" and hasattr(test, "test_case"):
            ending, text = "passed", ""  # A skipped subtest takes the place of the test's success.
        self._endings.append((ending, text))

    def _ending(self) -> tuple[str, str]:
        failures = [text for ending, text in self._endings if ending == "failed"]
        if failures:
            return "failed", "\n".join(failures)
        return self._endings[-1] if self._endings else self._set_up_ending

    def _problems(self) -> int:
        lists = ("failures", "errors", "unexpectedSuccesses")
        return sum(len(getattr(self._result, name, ())) for name in lists)

    def _end(self, retracted: bool) -> None:
        """A test that retries itself takes its failure out of the result, and adds a success."""
        ending, text = self._ending()
        fault = self._agent.check_test()
        if ending == "failed" and retracted and self._endings[-1:] == [("passed", "")]:
            self._agent.end("passed", "", fault, forgiven=text)
        else:
            self._agent.end(ending, text, fault)

    def _peek(self) -> _Case | None:
        while not (self._result.shouldStop or self._agent.has_failed_enough):
            if not self._next:
                self._next.append(self._agent.next_order())
            order = self._next[0]
            if order is None:
                break
            if order.found is not None:
                return self._cases[order.found]
            self._start()
            self._agent.end("absent")
        self._agent.tests_over()
        return None

    def _start(self) -> None:
        order = self._next.pop()
        assert order
        self._endings = []
        self._agent.start(order)

    def _feed(self, suites: tuple[Any, ...]) -> Iterator[Any]:
        depth = len(suites)
        while (case := self._peek()) and case.part == self.part:
            if list(map(id, case.suites[:depth])) != list(map(id, suites)):
                break
            if len(case.suites) == depth:
                self._leave_fixtures(type(case.test))
                self._start()
                problems = self._problems()
                yield case.test
                self._end(retracted=self._problems() == problems)
                continue
            waiting = self._next[0]
            suite = copy.copy(case.suites[depth])
            suite._tests = self._feed(case.suites[: depth + 1])
            yield suite
            if self._next and self._next[0] is waiting:
                self._start()
                self._agent.end("skipped", f"{type(suite).__name__} did not run it")

    def _leave_fixtures(self, following: type) -> None:
        """Tears down the last class and module now, so that the next test is not blamed for it."""
        suite: Any = self
        result = self._result
        previous = getattr(result, "_previousTestClass", None)
        if previous in (None, following):
            return
        suite._tearDownPreviousClass(None, result)
        if previous.__module__ == following.__module__:
            # Still in the module, with no class left to tear down.
            members = {"__module__": previous.__module__, "_classSetupFailed": True}
            result._previousTestClass = type("TornDown", (), members)
        else:
            suite._handleModuleTearDown(result)
            result._previousTestClass = None
        self._agent.check_outside_tests()
