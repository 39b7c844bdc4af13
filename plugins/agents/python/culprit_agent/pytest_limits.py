"""Limits on the whole run. No worker sees all of it, so pytest_replay.py has them applied."""

from __future__ import annotations

import builtins
import inspect
import os
import warnings
from typing import Any

import pytest

from .layout import AGENTS, INSTALLED

LISTENING_HOOKS = (
    "pytest_runtest_logreport",
    "pytest_warning_recorded",
    "pytest_report_teststatus",
)
# How a hook asks for the run's results, or whether it is the process that has them all.
ASKING_WORDS = frozenset({"stats", "getreports", "testsfailed", "workerinput"})


def take_warning_limit(config: pytest.Config) -> int | None:
    """--max-warnings, which this process will then not apply."""
    reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
    limit: int | None = getattr(reporter, "_get_max_warnings", lambda: None)()
    if limit is not None:
        reporter._get_max_warnings = lambda: None
    return limit


def _judges(hook: Any) -> bool:
    code = getattr(inspect.unwrap(hook.function), "__code__", None)
    if (
        code is None
        or INSTALLED.match(code.co_filename)
        or "_pytest" in code.co_filename.split("/")
        or os.path.realpath(code.co_filename).startswith(AGENTS)
    ):
        return False
    if hasattr(hook.plugin, "pytest_testnodedown"):
        return False  # xdist's hooks are not called, so what they gather would be missing.
    listens = any(hasattr(hook.plugin, name) for name in LISTENING_HOOKS)
    return listens or _asks(code)


def _asks(code: Any) -> bool:
    inner = filter(inspect.iscode, code.co_consts)
    return not ASKING_WORDS.isdisjoint(code.co_names + code.co_consts) or any(map(_asks, inner))


def project_judges_run(config: pytest.Config) -> bool:
    """Whether a hook of the project's own looks at all the results when the session ends."""
    hooks = (config.hook.pytest_sessionfinish, config.hook.pytest_terminal_summary)
    return any(_judges(each) for hook in hooks for each in hook.get_hookimpls())


def stored_warning(warning: warnings.WarningMessage) -> list[object]:
    return [str(warning.message), warning.category.__name__, warning.filename, warning.lineno]


def revived_warning(text: str, name: str, file: str, line: int) -> warnings.WarningMessage:
    category: Any = getattr(builtins, name, None) or type(name, (Warning,), {})
    return warnings.WarningMessage(category(text), category, file, line)
