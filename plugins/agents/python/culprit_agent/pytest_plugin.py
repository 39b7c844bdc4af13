"""What `-p` loads. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys

import pytest

HOME = os.path.dirname(os.path.dirname(__file__))
# What brings this module here: a variable, its part, and what separates the parts.
ADDITIONS = (("PYTHONPATH", HOME, ":"), ("PYTEST_ADDOPTS", f"-p {__name__}", " "))


def _load(words: list[str], variables: dict[str, str]) -> None:
    for name, ours, separator in ADDITIONS:
        variables[name] = separator.join(filter(None, (ours, variables.get(name))))


def _restore_environment() -> None:
    """So that the tests' children do not load this module."""
    for name, ours, separator in ADDITIONS:
        before, found, after = os.environ.get(name, "").partition(ours)
        rest = before + after.removeprefix(separator) if after else before.removesuffix(separator)
        if found and rest:
            os.environ[name] = rest
        elif found:
            del os.environ[name]
    sys.path[:] = [path for path in sys.path if path != HOME]


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The first hook to be called, before any other plugin has imported the project."""
    _restore_environment()
    if "CULPRIT_RESULTS" in os.environ:
        from .pytest_replay import FinalReplay

        pluginmanager.register(FinalReplay(_load), "culprit")
    elif "CULPRIT_CHANNEL" in os.environ:
        from .agent import Agent
        from .pytest_session import Session

        pluginmanager.register(Session(Agent(_load, is_fresh=True)), "culprit")
