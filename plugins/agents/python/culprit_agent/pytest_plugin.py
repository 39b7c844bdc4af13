"""What `-p` loads. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys

import pytest


def _restore_environment() -> None:
    """Undoes what brought this module here, so that the tests' children do not load it."""
    home = os.path.dirname(os.path.dirname(__file__))
    for name, ours, separator in (
        ("PYTHONPATH", home, ":"),
        ("PYTEST_ADDOPTS", f"-p {__name__}", " "),
    ):
        before, found, after = os.environ.get(name, "").partition(ours)
        rest = before + after.removeprefix(separator) if after else before.removesuffix(separator)
        if found and rest:
            os.environ[name] = rest
        elif found:
            del os.environ[name]
    sys.path[:] = [path for path in sys.path if path != home]


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The first hook to be called, before any other plugin has imported the project."""
    _restore_environment()
    if "CULPRIT_STARTS" in os.environ:
        with open(os.environ["CULPRIT_STARTS"], "ab") as starts:
            starts.write(b".")
        os._exit(0)
    if "CULPRIT_RESULTS" in os.environ:
        from .pytest_replay import Replay

        pluginmanager.register(Replay(), "culprit")
    elif "CULPRIT_CHANNEL" in os.environ:
        from .agent import Agent
        from .pytest_session import Session

        pluginmanager.register(Session(Agent()), "culprit")
