"""Finds a line to another process, over which forks would talk at once, or one say goodbye."""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import os
import stat
import sys

from . import reaper
from .channel import identity
from .forking import open_descriptors


def snapshot() -> set[object]:
    return {identity(fd) for fd in open_descriptors()}


def _leads_out(fd: int, has_children: bool) -> bool:
    mode = os.fstat(fd).st_mode
    if stat.S_ISFIFO(mode):
        return has_children and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    if not stat.S_ISSOCK(mode):
        return False
    # The plain class, since the suite may have replaced the other, or set a default timeout.
    blocks = os.get_blocking(fd)
    probe = _socket.socket(fileno=os.dup(fd))
    try:
        # The peer of a pair, such as an event loop's, has no name.
        return probe.type == _socket.SOCK_STREAM and bool(probe.getpeername() or has_children)
    finally:
        probe.close()
        os.set_blocking(fd, blocks)


def opened_since(before: set[object]) -> bool:
    # multiprocessing's tracker is meant to be shared with forks.
    tracker = getattr(
        sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None
    )
    has_children = bool(reaper.children() - {getattr(tracker, "_pid", None)})
    for fd in open_descriptors():
        if identity(fd) not in before and fd != getattr(tracker, "_fd", None):
            with contextlib.suppress(OSError):
                if _leads_out(fd, has_children):
                    return True
    return False
