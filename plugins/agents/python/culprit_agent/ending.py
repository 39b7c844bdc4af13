"""Lets a fork run the clean-up that it inherited, without ending what other forks still use.

That clean-up may check what the tests did, and only the fork knows. So the fork runs it, but its
deletions do nothing, and a handler that reaches for another process is cut short. The server does
those parts once its forks are gone.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from threading import get_ident
from time import time
from typing import Any, Callable

from . import deletion

# The bytes that a server shares with its forks.
BEGUN, WITHHELD, CUT_SHORT = range(3)
DELETERS = (("os", "remove"), ("os", "unlink"), ("os", "rmdir"), ("_posixshmem", "shm_unlink"))
# Audit events.
DELETING = ("os.remove", "os.rmdir")
REACHING_OUT = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.killpg", "socket.connect")

_finalize: Any = weakref.finalize


class LeftToServer(SystemExit):
    """No Exception, so that a handler which retries cannot swallow it."""


def _is_self_or_child(pid: int) -> bool:
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError:
        return pid == os.getpid()
    return True


def _changed_at(path: Any) -> float:
    try:
        return os.lstat(path).st_ctime
    except (OSError, TypeError, ValueError):
        return float("inf")


def run_exit_handlers() -> None:
    """The part of the interpreter's shutdown that tests can rely on."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


class Ending:
    def __init__(self) -> None:
        self.is_native = False  # this is a fork that ends as the native process would
        self._marks = mmap.mmap(-1, 3)
        self._imported_from = self._imported_until = time()
        self._guarded_thread: int | None = None
        self._is_watching = self._is_sealed = self._tests_are_over = self._has_boundary = False
        self._finalizers: list[Any] = []

    @property
    def was_whole_in_a_fork(self) -> bool:
        return bool(self._marks[BEGUN]) and not self.has_withheld and not self.was_cut_short

    @property
    def has_withheld(self) -> bool:
        return bool(self._marks[WITHHELD])

    @property
    def was_cut_short(self) -> bool:
        return bool(self._marks[CUT_SHORT])

    def imports_over(self) -> None:
        self._imported_until = time()

    def become_worker(self, is_native: bool, after_own_handlers: Callable[[], None]) -> None:
        """For a fork. Exit handlers that its tests register run first, and unhindered."""
        self.is_native = is_native
        self._after_own_handlers = after_own_handlers
        if is_native:
            self._mark_boundary()
        else:
            atexit._clear()
        self._finalizers = [each for each in list(_finalize._registry) if each.atexit]
        for finalizer in self._finalizers:
            finalizer.atexit = False
        _finalize._registered_with_atexit = False
        # This one tells by itself which children and files belong to the process.
        multiprocessing: Any = sys.modules.get("multiprocessing.util")
        if multiprocessing:
            sys.modules["multiprocessing.process"]._children.clear()
            atexit.register(multiprocessing._exit_function)

    def tests_over(self) -> None:
        self._tests_are_over = True
        if self.is_native:
            gc.unfreeze()
            if not self._has_boundary:
                self._mark_boundary()

    def _mark_boundary(self) -> None:
        self._has_boundary = True
        atexit.register(self._reach_inherited_handlers)

    def _reach_inherited_handlers(self) -> None:
        if not self._tests_are_over and sys._getframe().f_back:
            self._has_boundary = False  # A test is running the exit handlers by hand.
            atexit._clear()
            return
        self._after_own_handlers()
        self._is_sealed = deletion.disable()
        self._guard()
        report = sys.unraisablehook
        sys.unraisablehook = lambda event: None if event.exc_type is LeftToServer else report(event)
        _finalize._shutdown = False
        while self._finalizers:
            self._finalizers.pop().atexit = True

    @contextlib.contextmanager
    def sparing_what_is_shared(self) -> Iterator[None]:
        """For the framework's own clean-up. A filter would also hinder the handlers after it."""
        self._marks[BEGUN] = 1
        present = [(sys.modules[where], name) for where, name in DELETERS if where in sys.modules]
        originals = [(module, name, getattr(module, name)) for module, name in present]
        for module, name in present:
            setattr(module, name, self._withhold)
        self._guard()
        try:
            with contextlib.suppress(LeftToServer):
                yield
        finally:
            self._guarded_thread = None
            for module, name, original in originals:
                setattr(module, name, original)

    def _withhold(self, *arguments: object, **keywords: object) -> None:
        self._marks[WITHHELD] = 1

    def _guard(self) -> None:
        self._guarded_thread = get_ident()
        if not self._is_watching:
            self._is_watching = True
            sys.addaudithook(self._watch)

    def _watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._guarded_thread == get_ident() and self._touches_shared(event, arguments):
            self._marks[CUT_SHORT] = 1
            raise LeftToServer

    def _touches_shared(self, event: str, arguments: tuple[Any, ...]) -> bool:
        if event == "os.kill":
            return bool(arguments[1]) and not _is_self_or_child(arguments[0])
        if event == "os.rename":
            return _changed_at(arguments[0]) <= self._imported_until
        if event == "open" and arguments[2] & os.O_TRUNC:
            return self._imported_from <= _changed_at(arguments[0]) <= self._imported_until
        return event in REACHING_OUT or (event in DELETING and not self._is_sealed)
