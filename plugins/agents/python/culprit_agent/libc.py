"""The few things that only the C library can do. Without ctypes they do nothing."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import struct
from collections.abc import Iterator
from typing import Any

try:
    import ctypes
except ImportError:
    AVAILABLE = False
else:
    AVAILABLE = True
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.dlopen.restype = ctypes.c_void_p
    _stdout = ctypes.c_void_p.in_dll(_libc, "stdout")

PR_SET_PTRACER = 0x59616D61
PR_SET_CHILD_SUBREAPER = 36
LARGEST_SIGACTION = 256
PR_SET_NO_NEW_PRIVS, PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 38, 22, 2
LINE_BUFFERED = 1


def allow_debuggers() -> None:
    """Yama lets only ancestors attach, and the debugger that inspects a hang is not one."""
    if AVAILABLE:
        _libc.prctl(PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)


def adopt_orphans(adopts: bool = True) -> None:
    _libc.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(adopts), 0, 0, 0)


@contextlib.contextmanager
def children_unheard() -> Iterator[None]:
    """Sets aside whatever Python or C code has asked to be done on SIGCHLD."""
    if not AVAILABLE:
        yield
        return
    default, former = (ctypes.create_string_buffer(LARGEST_SIGACTION) for _ in range(2))
    _libc.sigaction(signal.SIGCHLD, default, former)
    try:
        yield
    finally:
        _libc.sigaction(signal.SIGCHLD, former, None)


def buffer_stdout_by_line() -> None:
    if AVAILABLE:
        _libc.setvbuf(_stdout, None, LINE_BUFFERED, ctypes.c_size_t(0))


def flush_stdout() -> None:
    if AVAILABLE:
        _libc.fflush(_stdout)


def can_filter_system_calls() -> bool:
    """Where seccomp is allowed, it gets as far as missing the program."""
    _libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), None, None, None)
    return ctypes.get_errno() == errno.EFAULT


def filter_system_calls(instructions: list[bytes]) -> bool:
    """Installs a seccomp filter for this thread."""
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    one, zero = ctypes.c_ulong(1), ctypes.c_ulong(0)
    return not (
        _libc.prctl(PR_SET_NO_NEW_PRIVS, one, zero, zero, zero)
        or _libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program, zero, zero)
    )


def end_interpreter(status: int) -> None:
    """Returns only where the interpreter cannot be shut down from within."""
    if AVAILABLE and hasattr(ctypes, "pythonapi"):
        ctypes.pythonapi.Py_Exit(int(status))


def load_library(path: str) -> Any:
    """None if this interpreter cannot load it, as one built for another C library cannot."""
    try:
        return ctypes.CDLL(path) if AVAILABLE else None
    except OSError:
        return None


def loaded_library(name: str) -> Any:
    """The library if the process has loaded it already, else None."""
    # CDLL builds a class before it tries, which is too slow to do after every test.
    handle = AVAILABLE and _libc.dlopen(os.fsencode(name), os.RTLD_NOLOAD | os.RTLD_LAZY)
    return ctypes.CDLL(name, handle=handle) if handle else None


def mapped_code() -> set[str]:
    """The paths of the files that are mapped for execution."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            rows = [line.rstrip(b"\n").split(None, 5) for line in maps]
    except OSError:
        return set()
    return {os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1]}
