"""The end of a pytest session: who may change its status, and its clean-up in a fork."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable

import pytest

from .ending import Ending, LeftToServer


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
