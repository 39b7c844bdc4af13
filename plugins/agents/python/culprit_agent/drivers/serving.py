"""Runs tests in a driver's copy, which then ends without returning to the driver."""

from __future__ import annotations

import contextlib
import json
import os
import unittest
from typing import TYPE_CHECKING, Any, NoReturn

from .. import libc, tracebacks
from ..agent import Agent, Listed
from ..channel import printable
from ..ending import run_exit_handlers
from ..exits import exit_now
from ..unittest_worker import Collection, Worker
from . import calls, hooks, obstacles

if TYPE_CHECKING:
    from .copy import Copy
    from .role import Native

GOES_ON = "the driver goes on after its tests"


def _leave(status: int) -> NoReturn:
    """Shuts the interpreter down, for what may crash there, with no `finally` of the driver's."""
    libc.end_interpreter(status)
    run_exit_handlers()
    exit_now(status)


def serve_pytest(
    agent: Agent, main: Native, words: list[str], plugins: list[object], goes_on: bool
) -> Any:
    from ..pytest_session import Session

    is_retold = not all(isinstance(plugin, str) for plugin in plugins)
    session = Session(agent, GOES_ON if goes_on else "", is_retold)
    try:
        status = main(args=words, plugins=[*plugins, session])
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
    return status if goes_on and agent.first_pass else _leave(status)


def write_pytest_files(main: Native, words: list[str], plugins: list[object]) -> NoReturn:
    from ..pytest_replay import FinalReplay

    _leave(main(args=words, plugins=[*plugins, FinalReplay(lambda words, variables: None)]))


def _await_work(
    agent: Agent, collection: Collection, tests: list[Listed], result: Any, **wishes: Any
) -> None:
    def write_names() -> None:
        with open(os.path.join(agent.scratch, "names"), "w", encoding="ascii") as file:
            file.writelines(f"{json.dumps(printable(test.name))}\n" for test in tests)

    for name, text in collection.errors.items():
        agent.collection_error(name, text)
    agent.on_listed = write_names
    agent.await_work(tests, stop_after=int(bool(result.failfast)), **wishes)


def serve_suite(agent: Agent, suite: Any, result: Any, goes_on: bool) -> Any:
    # If the suite has a `run` of its own, that has been entered already.
    collection = Collection(unittest.TestSuite(suite))
    _await_work(agent, collection, collection.listed(), result, obstacle=GOES_ON * goes_on)
    Worker(agent, collection).run(result)
    agent.finish()
    return result if goes_on and agent.first_pass else _leave(0)


class PoolWorker:
    """Stands for a process of the pool: it gives each suite to the pool's function in turn."""

    def __init__(self, copy: Copy, function: Native, call: calls.Call, suites: list[Any]) -> None:
        self._copy, self._function, self._call = copy, function, call
        self._suites = [suite for suite in suites if suite.countTestCases()]
        self._part = 0
        self._has_run = False
        self._after = contextlib.ExitStack()
        self._worker: Worker | None = None

    def serve(self) -> NoReturn:
        self._enter()
        while self._worker and (part := self._worker.next_part()) is not None:
            self._part = part
            self._enter()
        self._copy.agent.exit_quickly()

    def _enter(self) -> None:
        self._has_run = self._copy.is_testing = False
        problem = "the pool's function does not hand its suite to unittest as it is"
        with self._after:
            try:
                self._function(self._suites[self._part])
            except Exception as error:
                problem = tracebacks.describe(error)
        # After the tests, the original's pool will meet the same error, if it is a true one.
        if not self._has_run and not self._worker:
            self._copy.refuse(problem.strip().splitlines()[-1])
        if not self._has_run:
            self._copy.agent.process_error("the pool's function", problem)
            self._copy.agent.exit_quickly()

    def _begin(self, suite: Any, result: Any) -> Worker:
        if use := obstacles.in_rest([], set(map(type, calls.cases_in(suite)))):
            self._copy.refuse(use)
        self._copy.leave_driver(self._call)
        collection = Collection(unittest.TestSuite())
        for part, each in enumerate(self._suites):
            collection.add(unittest.TestSuite(each), part)
        _await_work(self._copy.agent, collection, collection.listed(), result, jobs=self._call.jobs)
        return Worker(self._copy.agent, collection)

    def run(self, suite: Any, result: Any) -> Any:
        if self._has_run or calls.names_in(suite) != calls.names_in(self._suites[self._part]):
            self._has_run = False
            raise RuntimeError("the pool's function runs other tests than it is given")
        self._worker = self._worker or self._begin(suite, result)
        self._copy.is_testing = self._has_run = True
        self._worker.part = self._part
        self._worker.run(result)
        self._after.enter_context(self._copy.past_tests())
        return result


class PoolTask:
    """What a copy gives its pool in place of all the suites."""

    def __init__(self, function: Native, call: calls.Call) -> None:
        self._function, self._call = function, call

    def __call__(self, suites: list[Any]) -> None:
        hooks.role.pool = PoolWorker(hooks.role, self._function, self._call, suites)
        hooks.role.pool.serve()
