"""Forking a worker that behaves like a process of its own, and ending one."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys
import threading
import traceback
import warnings
import weakref
from os import _exit
from types import FrameType
from typing import Any, Callable

from . import deletion, libc, output, reaper
from .channel import identity

# What may lie below the agent on the stack, and has nothing left to do when the tests end.
LAUNCHERS = ("culprit_agent", "launch_unittest", "runpy", "pytest", "_pytest", "pluggy", "coverage")

_unreaped: list[int] = []


def fork() -> int:
    with warnings.catch_warnings():
        # Python warns of any thread; hazards.py has looked at them.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _reap_later(pid: int) -> None:
    for earlier in list(_unreaped):
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(earlier, os.WNOHANG)[0] == 0:
                continue
        _unreaped.remove(earlier)
    _unreaped.append(pid)


def open_descriptors() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/proc/self/fd")]
    except OSError:
        return [0, 1, 2]


def redirect_all(old: int, new: int) -> None:
    """Points every descriptor of one pipe at another: logging and faulthandler keep copies."""
    pipe = identity(old)
    for fd in open_descriptors():
        if identity(fd) == pipe:
            os.dup2(new, fd, os.get_inheritable(fd))


def fork_worker(announce: Callable[[int, str], None]) -> bool:
    """True in the worker. `announce` gets its process id, or 0 and the reason."""
    random = sys.modules.get("random")
    state = random.getstate() if random else None
    output.flush()
    try:
        parent = fork()
    except OSError as error:
        announce(0, f"cannot fork: {error.strerror}")
        return False
    if parent:
        _reap_later(parent)
        return False
    _become_parent(announce)
    if random:
        random.setstate(state)  # Python seeds it anew in every fork.
    _disown_exit_handlers()
    return True


def _become_parent(announce: Callable[[int, str], None]) -> None:
    """Returns only in the worker."""
    os.setpgid(0, 0)
    libc.adopt_orphans()
    try:
        worker = fork()
    except OSError as error:
        announce(0, f"cannot fork: {error.strerror}")
        _exit(0)
    if worker == 0:
        os.setpgid(0, 0)
        return
    try:
        with contextlib.suppress(OSError):
            os.setpgid(worker, worker)
        announce(worker, "")
        reaper.outlive(worker)
    finally:
        _exit(0)


def _disown_exit_handlers() -> None:
    """What was set up before the fork is shared with other workers; the server cleans it up."""
    atexit._clear()
    finalize: Any = weakref.finalize
    for finalizer in list(finalize._registry):
        finalizer.atexit = False
    finalize._registered_with_atexit = False
    # This one tells by itself which children and files belong to the process.
    multiprocessing: Any = sys.modules.get("multiprocessing.util")
    if multiprocessing:
        sys.modules["multiprocessing.process"]._children.clear()
        atexit.register(multiprocessing._exit_function)


def run_exit_handlers() -> None:
    """The part of the interpreter's shutdown that tests can rely on."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def _is_of_launcher(frame: FrameType) -> bool:
    name = frame.f_globals.get("__package__") or frame.f_globals.get("__name__", "")
    if name == "__main__":
        name = os.path.basename(frame.f_code.co_filename).removesuffix(".py")
    return name.partition(".")[0] in LAUNCHERS


def prepare_to_shut_down() -> bool:
    """Whether this fork may now end as an ordinary process does, without harm to the others."""
    stack = traceback.walk_stack(sys._getframe())
    # A script that called the framework would go on, and undo what it set up for all forks.
    if not all(_is_of_launcher(frame) for frame, _ in stack) or not deletion.disable():
        return False
    finalize: Any = weakref.finalize
    finalize._shutdown = True  # Those that are left are the server's.
    gc.unfreeze()
    return True
