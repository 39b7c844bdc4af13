"""Finds a line to another process, over which forks would talk at once, or one say goodbye."""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import os
import stat
import sys
from collections.abc import Iterator
from typing import Any, Callable

from . import reaper
from .channel import identity
from .forking import open_descriptors


@contextlib.contextmanager
def _probe(fd: int) -> Iterator[_socket.socket]:
    # The plain class, since the suite may have replaced the other, or set a default timeout.
    blocks = os.get_blocking(fd)
    probe = _socket.socket(fileno=os.dup(fd))
    try:
        yield probe
    finally:
        probe.close()
        os.set_blocking(fd, blocks)


def _leads_out(fd: int, has_children: bool) -> bool:
    mode = os.fstat(fd).st_mode
    if stat.S_ISFIFO(mode):
        return has_children and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    if not stat.S_ISSOCK(mode):
        return False
    with _probe(fd) as probe:
        # The peer of a pair, such as an event loop's, has no name.
        return probe.type == _socket.SOCK_STREAM and bool(probe.getpeername() or has_children)


def _listens(fd: int) -> bool:
    if not stat.S_ISSOCK(os.fstat(fd).st_mode):
        return False
    with _probe(fd) as probe:
        # CUDA's driver listens on a name that is each process's own.
        return (
            probe.type == _socket.SOCK_STREAM
            and bool(probe.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN))
            and "cuda-" not in str(probe.getsockname())
        )


def _tracker(member: str) -> object:
    """multiprocessing's tracker is meant to be shared with forks."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    return getattr(getattr(module, "_resource_tracker", None), member, None)


def _has_children() -> bool:
    return bool(reaper.children() - {_tracker("_pid")})


class Connections:
    """Those that are made from its creation on."""

    def __init__(self, serving_modules: tuple[str, ...]) -> None:
        """`serving_modules` answer on their ports from a thread, which does so for forks too."""
        self._serving_modules = serving_modules
        self._before = {identity(fd) for fd in open_descriptors()}
        self._on_any_port: set[object] = set()
        self._unserved: set[object] = set()
        self._class: Any = getattr(sys.modules.get("socket"), "socket", None)
        self._wrapper: object = None
        if isinstance(self._class, type) and "bind" not in vars(self._class):
            self._watch_binds()

    def _watch_binds(self) -> None:
        """A port that the kernel chose, as pytest-rerunfailures' is, is in nobody's way."""

        def bind(socket: _socket.socket, address: Any, /) -> None:
            _socket.socket.bind(socket, address)
            if socket.family in (_socket.AF_INET, _socket.AF_INET6) and address[1] == 0:
                self._on_any_port.add(identity(socket.fileno()))
                caller = str(sys._getframe(1).f_globals.get("__name__"))
                if not caller.startswith(self._serving_modules):
                    self._unserved.add(identity(socket.fileno()))

        self._class.bind = self._wrapper = bind

    def stop_watching(self) -> None:
        if self._wrapper and vars(self._class).get("bind") is self._wrapper:
            del self._class.bind

    def _any_new(self, test: Callable[[int], bool]) -> bool:
        for fd in open_descriptors():
            if identity(fd) not in self._before and fd != _tracker("_fd"):
                with contextlib.suppress(OSError):
                    if test(fd):
                        return True
        return False

    def lead_out(self) -> bool:
        has_children = _has_children()
        return self._any_new(lambda fd: _leads_out(fd, has_children))

    def await_callers(self) -> bool:
        """Forks would take each other's, where each new process has a port of its own."""
        return self._any_new(lambda fd: identity(fd) in self._unserved)

    def hold_an_address(self) -> bool:
        """Whether this process listens at a fixed one, or has a child that may."""
        return _has_children() or self._any_new(
            lambda fd: identity(fd) not in self._on_any_port and _listens(fd)
        )
