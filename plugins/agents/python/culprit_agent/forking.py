"""Forking a worker that behaves like a process of its own."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from os import _exit
from typing import Callable

from . import libc, output, reaper
from .channel import identity

_unreaped: list[int] = []


def fork() -> int:
    with warnings.catch_warnings():
        # Python warns of any thread; hazards.py has looked at them.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def fork_with_same_draws() -> int:
    random = sys.modules.get("random")
    state = random.getstate() if random else None
    pid = fork()
    if random:
        random.setstate(state)  # Python seeds it anew in every fork.
    return pid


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
    output.flush()
    try:
        parent = fork_with_same_draws()
    except OSError as error:
        announce(0, f"cannot fork: {error.strerror}")
        return False
    if parent:
        _reap_later(parent)
        return False
    _become_parent(announce)
    return True


def _become_parent(announce: Callable[[int, str], None]) -> None:
    """Returns only in the worker."""
    os.setpgid(0, 0)
    libc.adopt_orphans()
    try:
        worker = fork_with_same_draws()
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
