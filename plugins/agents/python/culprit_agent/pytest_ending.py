"""The end of a pytest session: who may change its status, and its clean-up in a fork."""

from __future__ import annotations

import contextlib
import sys
import warnings
import weakref
from typing import Any, Callable

import pytest

from .ending import Ending, LeftToServer
from .hazards import is_own_file


class StatusWatch:
    """Notices a hook that fails the session, even when failed tests have already done so."""

    def __init__(self, session: pytest.Session) -> None:
        self.failing = 0
        self._session = weakref.ref(session)  # The class will outlive it.
        type(session).exitstatus = self  # type: ignore[assignment]

    def __set__(self, session: pytest.Session, status: int) -> None:
        vars(session)["exitstatus"] = status
        if session is self._session():
            self.failing = 0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else int(status)


def _has_last_look(config: Any) -> bool:
    """Whether code of the project's runs as pytest ends, and could check what finalizers did."""
    hooks = (config.hook.pytest_sessionfinish, config.hook.pytest_unconfigure)
    steps = [each.function for hook in hooks for each in hook.get_hookimpls()]
    steps += [
        getattr(step, "__wrapped__", step) for _, step in config._cleanup_stack._exit_callbacks
    ]
    codes = [getattr(getattr(step, "func", step), "__code__", None) for step in steps]
    return any(code and is_own_file(code.co_filename) for code in codes)


def _may_fail_on_garbage(config: Any) -> bool:
    """Whether a finalizer's complaint is an error, or the suite has a last look of its own."""
    complaints = (pytest.PytestUnraisableExceptionWarning, ResourceWarning)
    given = [*config.getini("filterwarnings"), *(config.getoption("pythonwarnings") or ())]
    return (
        any(text.lstrip().startswith("e") for text in given)
        or any(
            action == "error" and issubclass(complaint, category)
            for action, _, category, *_ in warnings.filters
            for complaint in complaints
        )
        or _has_last_look(config)
    )


def collect_less(config: Any, ending: Ending) -> None:
    """pytest ends with up to five full collections, each a tenth of a second beside PyTorch.

    Where they could only print, one will do, and a fork's leaves what it inherited to the exit.
    """
    plugin = sys.modules.get("_pytest.unraisableexception")
    rounds = getattr(plugin, "gc_collect_iterations_key", None)
    if rounds is None or rounds in config.stash or _may_fail_on_garbage(config):
        return
    ending.thaws_late = True
    config.stash[rounds] = 1
    if hasattr(plugin, "pytest_unconfigure"):  # It collects there, and again as a clean-up.
        config.add_cleanup(lambda: config.stash.__setitem__(rounds, 0))


def _cut_alone(hook: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        with contextlib.suppress(LeftToServer):
            return hook(*arguments)
        return None

    return call


def adapt_to_fork(config: Any, ending: Ending) -> None:
    """The server configured the plugins, and other workers still rely on that."""
    unconfigure = config._ensure_unconfigure

    def in_fork() -> None:
        if not ending.is_native:
            return
        for hook in config.hook.pytest_unconfigure.get_hookimpls():
            if not hook.hookwrapper and not getattr(hook, "wrapper", False):
                hook.function = _cut_alone(hook.function)
        if hasattr(config, "_cleanup"):  # Before pytest 8.4, one that raises ends the rest.
            config._cleanup[:] = map(_cut_alone, config._cleanup)
        with ending.sparing_what_is_shared():
            unconfigure()

    config._ensure_unconfigure = in_fork
