"""Keeps a copy of a driver from doing again what the original has done to the world outside.

A copy may change what it has made itself. Its other writes go nowhere, and its other deletions and
moves only seem to succeed. What cannot be feigned is reported before it happens.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import io
import ipaddress
import os
import shutil
import socket
from typing import TYPE_CHECKING, Any, Callable

from ..layout import AGENTS
from . import steps

if TYPE_CHECKING:
    from .copy import Copy

SCRATCH = os.path.dirname(AGENTS)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
ALTERING = ("remove", "unlink", "rmdir", "chmod", "truncate", "utime")
LINKING = ("rename", "replace", "link", "symlink")
# Starting a program behind the back of `subprocess`.
STARTING = ("execv", "execve", "posix_spawn", "posix_spawnp")

_open = os.open
Native = Callable[..., Any]


class _StandIn:
    """No function, which would become a method when a class keeps it, as pathlib's once did."""

    def __init__(self, native: Native, handler: Native, restraint: Restraint) -> None:
        self.__wrapped__, self._handler, self._restraint = native, handler, restraint
        self.__name__, self.__doc__ = native.__name__, native.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._restraint.is_on and steps.is_drivers_own("subprocess"):
            return self._handler(self.__wrapped__, *arguments, **keywords)
        return self.__wrapped__(*arguments, **keywords)

    # For sets such as os.supports_dir_fd.
    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__


def _absolute(path: Any, folder: int | None = None) -> str:
    if isinstance(path, int):
        return os.path.realpath(f"/proc/self/fd/{path}")
    head, name = os.path.split(os.fsdecode(path).rstrip("/"))
    start = "." if folder is None else f"/proc/self/fd/{folder}"
    return os.path.join(os.path.realpath(os.path.join(start, head)), name)


def _is_loopback(host: object) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(str(host)).is_loopback
    except ValueError:
        return False


class Restraint:
    def __init__(self, copy: Copy, own: list[str], has_server: bool) -> None:
        self.is_on = True
        self.made: list[str] = []
        self._own = [SCRATCH, "/dev", "/proc", *own]
        self._copy, self._has_server = copy, has_server
        self._replaced: list[tuple[object, str, object, object]] = []
        self._replace(self._open_file, builtins, "open")
        self._replace(self._open_file, io, "open")
        self._replace(self._open_descriptor, os, "open")
        self._replace(self._make_folder, os, "mkdir")
        self._replace(self._alter, os, *ALTERING)
        self._replace(self._link, os, *LINKING)
        self._replace(self._start, os, *STARTING)
        self._replace(self._signal, os, "kill", "killpg")
        self._replace(self._register, atexit, "register")
        for name in ("connect", "connect_ex"):
            self._watch_connections(name)

    def _replace(self, handler: Native, owner: object, *names: str) -> None:
        for name in names:
            native = getattr(owner, name)
            self._replaced.append((owner, name, native, _StandIn(native, handler, self)))
            setattr(owner, name, self._replaced[-1][3])

    def _watch_connections(self, name: str) -> None:
        native = getattr(socket.socket, name)
        stand_in = _StandIn(native, self._connect, self)
        self._replaced.append((socket.socket, name, native, lambda *words: stand_in(*words)))
        setattr(socket.socket, name, self._replaced[-1][3])

    def lift(self) -> None:
        self.is_on = False
        for owner, name, native, stand_in in self._replaced:
            if getattr(owner, name) is stand_in:
                setattr(owner, name, native)

    def resume(self) -> None:
        self.is_on = True
        for owner, name, native, stand_in in self._replaced:
            if getattr(owner, name) is native:
                setattr(owner, name, stand_in)

    def _owns(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for place in (*self._own, *self.made))

    def _decoy(self, path: str, keeps_content: bool) -> str:
        decoy = os.path.join(AGENTS, f"decoy-{os.urandom(8).hex()}")
        os.close(_open(decoy, os.O_CREAT | os.O_WRONLY, 0o600))
        if keeps_content and os.path.isfile(path):
            shutil.copyfile(path, decoy)
        return decoy

    def _may_write(self, path: str) -> bool:
        return self._copy.is_setting_up or self._owns(path)

    def _open_file(
        self, native: Native, file: Any, mode: str = "r", *more: Any, **keys: Any
    ) -> Any:
        # An opener calls os.open.
        if isinstance(file, int) or keys.get("opener") or set(mode).isdisjoint("wax+"):
            return native(file, mode, *more, **keys)
        path = _absolute(file)
        if self._may_write(path):
            return native(file, mode, *more, **keys)
        decoy = self._decoy(path, "+" in mode and "w" not in mode)
        keys["opener"] = lambda _, flags: _open(decoy, flags & ~os.O_EXCL)
        return native(file, mode, *more, **keys)

    def _open_descriptor(
        self, native: Native, path: Any, flags: int, *more: Any, **keys: Any
    ) -> Any:
        whole = _absolute(path, keys.get("dir_fd"))
        if flags & os.O_EXCL and not os.path.lexists(whole):
            self.made.append(whole)  # as tempfile makes them
        if not flags & WRITING or flags & os.O_DIRECTORY or self._may_write(whole):
            return native(path, flags, *more, **keys)
        return native(self._decoy(whole, not flags & os.O_TRUNC), flags & ~os.O_EXCL)

    def _make_folder(self, native: Native, path: Any, *more: Any, **keys: Any) -> None:
        whole = _absolute(path, keys.get("dir_fd"))
        if self._owns(whole) or not os.path.isdir(whole):
            native(path, *more, **keys)
            self.made.append(whole)

    def _alter(self, native: Native, path: Any, *more: Any, **keys: Any) -> None:
        if self._owns(_absolute(path, keys.get("dir_fd"))):
            native(path, *more, **keys)

    def _link(self, native: Native, src: Any, dst: Any, *more: Any, **keys: Any) -> None:
        moves = native.__name__ in ("rename", "replace")
        owns_source = not moves or self._owns(_absolute(src, keys.get("src_dir_fd")))
        target = _absolute(dst, keys.get("dst_dir_fd", keys.get("dir_fd")))
        if self._copy.is_setting_up or (owns_source and self._owns(target)):
            native(src, dst, *more, **keys)
        elif moves and owns_source and os.path.isfile(src):
            os.remove(src)

    def _start(self, native: Native, path: Any, *more: Any, **keys: Any) -> Any:
        self._copy.object_to(
            f"runs {os.path.basename(os.fsdecode(path))} through os.{native.__name__}"
        )
        return native(path, *more, **keys)

    def _register(self, native: Native, function: Native, /, *more: Any, **keys: Any) -> Native:
        """An exit handler may check what the tests did, so it does run."""

        def restrained() -> None:
            with contextlib.suppress(Exception), self._copy.past_tests():
                function(*more, **keys)

        if getattr(function, "__module__", "") == "weakref":  # It serves the tests too.
            native(function, *more, **keys)
        else:
            native(restrained)
        return function

    def _signal(self, native: Native, pid: int, number: int) -> None:
        if not number or pid == os.getpid():
            native(pid, number)

    def _connect(self, native: Native, sock: socket.socket, address: Any) -> Any:
        """Waiting for its own server to come up is harmless."""
        is_inet = isinstance(address, tuple)
        if not (self._has_server and (not is_inet or _is_loopback(address[0]))):
            self._copy.object_to(f"connects to {address[0] if is_inet else os.fsdecode(address)}")
        return native(sock, address)
