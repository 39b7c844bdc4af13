"""The two ends of the conversation: events go out as frames, commands come in as lines."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat

# Bound now: tests mock these, and the next test is asked for before their mocks are undone.
from os import _exit, fstat, pread, read, write
from time import monotonic_ns, sleep
from typing import Any

LARGEST_PAYLOAD = 4000
LONGEST_TEXT = 256 * 1024
# Tests expect the low descriptors to be theirs.
LOWEST_DESCRIPTOR = 200
# In a tuple, since freezegun replaces it wherever a module has it by name.
_clock = (monotonic_ns,)


def identity(fd: int) -> tuple[int, int] | None:
    try:
        status = fstat(fd)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def printable(text: str) -> str:
    """Bounded, and free of what JSON readers reject: lone surrogates and NUL."""
    if len(text) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[... {len(text) - 2 * half} characters cut ...]\n{text[-half:]}"
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")


class _Descriptor:
    """A file that is opened again if a test closes it or reuses its number."""

    def __init__(self, path: str, flags: int) -> None:
        self._path = path
        self._flags = flags
        self._open()

    def _open(self) -> None:
        self._fd = os.open(self._path, self._flags)
        with contextlib.suppress(OSError):
            high = fcntl.fcntl(self._fd, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
            os.close(self._fd)
            self._fd = high
        self._identity = identity(self._fd)

    def fileno(self) -> int:
        if identity(self._fd) != self._identity:
            self._open()
        return self._fd


class Channel(_Descriptor):
    def __init__(self, path: str, stamp: str, rank: int | None) -> None:
        super().__init__(path, os.O_WRONLY | os.O_APPEND)
        self._prefix = b"\x1e%s%08x" % (stamp.encode(), os.getpid())
        self._rank = rank
        self._encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

    def send(self, event: str, **members: object) -> None:
        message: dict[str, object] = {"event": event}
        for key, value in members.items():
            message[key] = printable(value) if isinstance(value, str) else value
        if self._rank is not None:
            message["rank"] = self._rank
        payload = self._encode(message).encode()
        fd, now = self.fileno(), _clock[0]() // 1000
        for start in range(0, len(payload), LARGEST_PAYLOAD):
            part = payload[start : start + LARGEST_PAYLOAD]
            mark = b"+" if start + LARGEST_PAYLOAD < len(payload) else b"."
            write(fd, b"%s%014x%04x%s%s" % (self._prefix, now, len(part), mark, part))


class Control(_Descriptor):
    def __init__(self, path: str) -> None:
        super().__init__(path, os.O_RDONLY)
        self._is_file = stat.S_ISREG(fstat(self.fileno()).st_mode)
        self._offset = 0
        self._pending = b""
        self._decode = json.JSONDecoder().decode

    def receive(self) -> dict[str, Any]:
        while b"\n" not in self._pending:
            self._pending += self._read_file() if self._is_file else self._read_pipe()
        line, _, self._pending = self._pending.partition(b"\n")
        command: dict[str, Any] = self._decode(line.decode("utf-8", "replace"))
        return command

    def _read_pipe(self) -> bytes:
        data = read(self.fileno(), 65536)
        if not data:
            _exit(1)  # The runner is gone.
        return data

    def _read_file(self) -> bytes:
        pause = 0.0002
        while not (data := pread(self.fileno(), 65536, self._offset)):
            sleep(pause)
            pause = min(pause * 2, 0.02)
        self._offset += len(data)
        return data
