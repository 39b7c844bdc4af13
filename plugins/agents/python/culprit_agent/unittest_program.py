"""Runs a module or script as Python would, and steps in when it hands its tests to unittest."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
import unittest
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from . import exits, tracebacks
from .agent import Agent
from .callers import script_goes_on
from .unittest_worker import Collection, Worker

USE_COMMAND = "run it with --framework command"
USAGE_STATUS = 2
NO_TESTS_STATUS = 5
LAUNCHER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch_unittest.py")


def _writes_xml(runner: object) -> bool:
    kind = runner if isinstance(runner, type) else type(runner)
    return "xml" in f"{kind.__module__}.{kind.__name__}".lower()


class _Interception:
    def __init__(self, agent: Agent, name: str) -> None:
        self._agent = agent
        self._name = name
        self._run_tests = unittest.TestProgram.runTests
        self.worker: Worker | None = None
        unittest.TestProgram.runTests = lambda program: self._run(program)  # type: ignore[method-assign,assignment]

    def _run(self, program: Any) -> None:
        agent = self._agent
        if not agent.in_charge or (self.worker and self.worker.is_running):
            return self._run_tests(program)  # A test's own use of unittest.
        if self.worker:
            text = f"{self._name} runs unittest more than once; {USE_COMMAND}"
            agent.process_error("unittest.main", text)
            agent.exit_quickly()
        collection = Collection(program.test)
        for name, text in collection.errors.items():
            agent.collection_error(name, text)
        fails_fast = program.failfast or getattr(program.testRunner, "failfast", False)
        obstacle = (
            f"{self._name} goes on after its tests" if script_goes_on(not program.exit) else ""
        )
        agent.await_work(collection.listed(), stop_after=int(bool(fails_fast)), obstacle=obstacle)
        if not agent.first_pass and _writes_xml(program.testRunner):
            program.testRunner = None
        self.worker = Worker(agent, collection)
        program.test = self.worker
        return self._run_tests(program)


def _run_target(words: list[str]) -> None:
    if words[0] == "-m":
        sys.argv[:] = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    # runpy would make sys.argv[0] and __file__ the same, and PyTorch names reports after one.
    sys.argv[:] = words
    path = os.path.abspath(words[0])
    loader = SourceFileLoader("__main__", path)
    script = sys.modules["__main__"] = ModuleType("__main__")
    vars(script).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    exec(loader.source_to_code(loader.get_data(path), path), vars(script))


def _exit_before_tests(agent: Agent, name: str, status: int) -> NoReturn:
    if not status:
        agent.refuse(f"{name} ended without giving unittest any tests to run; {USE_COMMAND}")
    if status == USAGE_STATUS:
        agent.refuse(f"{name} rejected its arguments: {' '.join(sys.argv[1:])}")
    sys.exit(status)


def _load(words: list[str], variables: dict[str, str]) -> None:
    """Puts the launcher before the word that names the module or the script."""
    script = os.path.realpath(getattr(sys.modules["__main__"], "__file__", LAUNCHER))
    for at, word in enumerate(words):
        if word == "-m" or os.path.realpath(word) == script:
            words[at:at] = [LAUNCHER] if at else [sys.executable, LAUNCHER]
            return


def launch(words: list[str], adds_folder: bool) -> None:
    is_module = words[0] == "-m"
    name = words[1] if is_module else words[0]
    if adds_folder:
        sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(name)))
    if hasattr(sys, "orig_argv"):
        del sys.orig_argv[-len(words) - 1]
    agent = Agent(_load, is_fresh=True)
    if not is_module and not os.path.isfile(name):
        if agent.on_trunk:
            agent.serve_nothing()
        agent.refuse(f"python cannot open {name}: no such file")
    interception = _Interception(agent, name)
    leaving = exits.Exit(0)
    try:
        _run_target(words)
    except SystemExit as request:
        leaving = exits.requested_by(request)
    except Exception as error:
        if interception.worker:
            raise
        agent.collection_error(os.path.relpath(name), tracebacks.describe(error))
        agent.serve_nothing()
    status = leaving.status
    if agent.running or agent.has_handed_over:
        sys.exit(status)
    if interception.worker is None:
        _exit_before_tests(agent, name, status)
    if status != NO_TESTS_STATUS and not agent.account_for(leaving):
        agent.process_error("exit status", f"{name} exited with {status} after its tests")
    agent.finish()
