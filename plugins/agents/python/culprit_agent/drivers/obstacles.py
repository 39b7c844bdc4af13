"""Why the tests of a call cannot run in other processes without the driver noticing."""

from __future__ import annotations

import dis
import inspect
import os
import sys
import threading
import unittest
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

from . import calls, steps

# Test runners and command-line libraries, which keep nothing of the code under test.
NEUTRAL = {"_pytest", "pytest", "pluggy", "absl", "xmlrunner", "junitparser", "coverage"}
NEUTRAL |= {"click", "typer", "fire", "invoke", "nox"}
# The reports that the original's plugins are told cannot stand in for these.
WORKERS_HOOKS = (
    "pytest_runtest_protocol",
    "pytest_runtest_setup",
    "pytest_runtest_call",
    "pytest_runtest_teardown",
    "pytest_runtest_makereport",
    "pytest_pyfunc_call",
    "pytest_fixture_setup",
    "pytest_fixture_post_finalizer",
    "pytest_exception_interact",
    "pytest_assertion_pass",
)
VARIABLE_READS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "STORE_FAST_LOAD_FAST")
CONSTANTS = (str, bytes, int, float, tuple, frozenset, os.PathLike, type(None))


def _reads(code: CodeType, after: int = -1) -> Iterator[tuple[str, bool]]:
    """Each variable that the code reads, and each module that it imports (True)."""
    instructions = [each for each in dis.get_instructions(code) if each.offset > after]
    for at, instruction in enumerate(instructions):
        value = instruction.argval
        if instruction.opname == "IMPORT_NAME":
            yield value, True
        elif isinstance(value, CodeType):
            yield from (read for read in _reads(value) if read[0] not in value.co_varnames)
        elif instruction.opname.startswith(VARIABLE_READS):
            following = (each.opname for each in instructions[at + 1 :])
            if next((name for name in following if name != "LOAD_ATTR"), "") != "STORE_ATTR":
                yield from ((name, False) for name in (value if type(value) is tuple else [value]))


def _is_neutral(name: str) -> bool:
    top = name.partition(".")[0]
    if top in NEUTRAL or top in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    if file is None:
        return any(os.path.exists(f"{steps.STANDARD_LIBRARY}{top}{end}") for end in ("", ".py"))
    return steps.is_standard(file) or "/lib-dynload/" in file


def _is_code(value: object) -> bool:
    return isinstance(value, (ModuleType, type)) or inspect.isroutine(value)


def _home(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value if _is_code(value) else type(value), "__module__", None) or "builtins")


class _Rest:
    """Looks through what a driver has left to do for anything that its tests could have changed."""

    def __init__(self, frames: list[FrameType], given: Iterable[object], tests: set[type]) -> None:
        self._modules = {frame.f_globals.get("__name__") for frame in frames}
        self._seen = set(map(id, given))
        # Tests in the driver's own file share its variables.
        self._shared = {
            name
            for kind in tests
            if kind.__module__ in self._modules
            for method in vars(kind).values()
            if inspect.isfunction(method)
            for name in method.__code__.co_names
        }

    def in_code(self, code: CodeType, variables: dict[str, Any], after: int = -1) -> str:
        for name, is_import in _reads(code, after):
            if is_import and not _is_neutral(name):
                return name
            if not is_import and name in variables and (use := self._in(name, variables[name])):
                return use
        return ""

    def _in(self, name: str, value: object) -> str:
        told = (unittest.TestResult, unittest.BaseTestSuite, unittest.TextTestRunner)
        if id(value) in self._seen or isinstance(value, told):
            return ""
        if name in self._shared and not _is_code(value):
            return name
        self._seen.add(id(value))
        if _home(value) not in self._modules:
            return "" if _is_neutral(_home(value)) else name
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            return name
        if inspect.isfunction(value):
            return self.in_code(value.__code__, value.__globals__)
        return ""


def in_rest(given: Iterable[object], tests: set[type]) -> str:
    """`given` are the objects that will be told the results."""
    frames = [
        frame
        for frame in calls.driver_frames()
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in NEUTRAL
    ]
    rest = _Rest(frames, given, tests)
    for frame in frames:
        use = rest.in_code(frame.f_code, {**frame.f_globals, **frame.f_locals}, frame.f_lasti)
        if use:
            return (
                f"it uses `{use}` after its tests, and may expect them to have run in its process"
            )
    return ""


def _may_keep_notes(hook: Any) -> bool:
    function = getattr(hook, "__func__", hook)
    if not inspect.isfunction(function) or function.__closure__:
        return True
    code = function.__code__
    writes = any(each.opname == "STORE_GLOBAL" for each in dis.get_instructions(code))
    names = {name for name, _ in _reads(code)}
    values = [function.__globals__.get(name) for name in names]
    uses_self = inspect.ismethod(hook) and any(
        code.co_varnames[0] in (each.argval if type(each.argval) is tuple else [each.argval])
        for each in dis.get_instructions(code)
    )
    return writes or uses_self or not all(_is_code(v) or isinstance(v, CONSTANTS) for v in values)


def in_plugins(plugins: list[object]) -> str:
    for plugin in plugins:
        for name in WORKERS_HOOKS:
            if hasattr(plugin, name) and _may_keep_notes(getattr(plugin, name)):
                return f"its plugin's {name} may keep what it sees of each test"
    return ""


def in_process() -> str:
    distributed: Any = sys.modules.get("torch.distributed")
    coverage: Any = sys.modules.get("coverage")
    if threading.current_thread() is not threading.main_thread():
        return "it starts its tests from a thread"
    if steps.is_importing():
        return "it starts its tests while it is being imported"
    if sys.gettrace() or (hasattr(coverage, "Coverage") and coverage.Coverage.current()):
        return "it is being measured or debugged"
    if hasattr(distributed, "is_initialized") and distributed.is_initialized():
        return "it is one rank of several"
    return ""
