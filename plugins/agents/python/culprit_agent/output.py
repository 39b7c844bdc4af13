"""Standard output and error, arranged so that a crash loses nothing."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from typing import Any

from . import libc


class _Stream(io.FileIO):
    """Unbuffered. While `copy` is set it also keeps what was written, for result files."""

    copy: bytearray | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        if self.copy is not None:
            self.copy += rest
        while rest:
            rest = rest[super().write(rest) or 0 :]
        return size


_streams: dict[str, tuple[_Stream, io.TextIOWrapper]] = {}


def connect(channel: int) -> None:
    """Makes the channel standard output and error, whatever a launcher or a test did to them."""
    for fd, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(channel, fd)
        if name not in _streams or _streams[name][0].closed:
            raw = _Stream(fd, "w", closefd=False)
            raw.name = f"<{name}>"
            text = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
            text.mode = "w"  # type: ignore[misc]
            _streams[name] = raw, text
            setattr(sys, name, text)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    libc.flush_stdout()


def say(text: str) -> None:
    """Writes to the log, even while a test has replaced sys.stderr."""
    with contextlib.suppress(OSError, ValueError):
        _streams["stderr"][1].write(text)


def take_copies() -> dict[str, str]:
    """What each stream was given since the last call."""
    copies = {}
    for name, (raw, _) in _streams.items():
        copies[name] = (raw.copy or b"").decode("utf-8", "replace")
        raw.copy = bytearray()
    return copies
