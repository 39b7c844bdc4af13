"""Records who reads which variable through os.environ, as docs/contributing/agents.md describes.

Every Python program of a script loads this, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

# Tests replace those of `os`.
from posix import close, getpgrp, getpid, open, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType, FrameType
    from typing import Any

GO_BETWEENS = ("os", "collections.abc", "_collections_abc")
COMPREHENSIONS = ("<dictcomp>", "<listcomp>", "<setcomp>", "<genexpr>")
AGENTS_CODE = os.path.dirname(os.path.dirname(__file__))
ENCODING = sys.getfilesystemencoding()

_record = ""
_names: set[str] = set()
_noted: set[tuple[str, str]] = set()
_copiers: set[CodeType] = set()


def note(kind: str, text: str = "") -> None:
    if not _record or (kind, text) in _noted:
        return
    _noted.add((kind, text))
    try:
        fd = open(_record, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_CLOEXEC, 0o600)
        try:
            write(fd, f"{getpgrp()} {getpid()} {kind} {text}\0".encode(ENCODING, "surrogateescape"))
        finally:
            close(fd)
    except OSError:
        pass  # A test may have used up the descriptors, or given up its rights.


def _reader(frame: FrameType) -> CodeType:
    while frame.f_back and (
        frame.f_globals.get("__name__") in GO_BETWEENS or frame.f_code.co_name in COMPREHENSIONS
    ):
        frame = frame.f_back
    return frame.f_code


def _encode(key: str) -> bytes:
    if not isinstance(key, str):
        raise TypeError(f"str expected, not {type(key).__name__}")
    return key.encode(ENCODING, "surrogateescape")


def _decode(key: bytes) -> str:
    return key.decode(ENCODING, "surrogateescape")


def _encode_watched(key: str) -> bytes:
    encoded = _encode(key)
    if key in _names and sys._getframe(1).f_code.co_name == "__getitem__":
        code = _reader(sys._getframe(1))
        if code not in _copiers and not code.co_filename.startswith(AGENTS_CODE):
            note("read", f"{key}={code.co_filename}")
    return encoded


def _decode_watched(key: bytes) -> str:
    """Code that goes through all variables touches each, so only its text tells what it wants."""
    code = _reader(sys._getframe(1))
    if code not in _copiers:
        _copiers.add(code)
        if not code.co_filename.startswith(AGENTS_CODE):
            note("copier", code.co_filename)
    return _decode(key)


def watch(folder: str, ignored: Iterable[str] = ()) -> None:
    global _record
    environ: Any = os.environ
    if not folder or not hasattr(environ, "encodekey"):
        return
    _record = os.path.join(folder, "variables")
    _names.update(environ)
    _names.difference_update(ignored)
    note("python", "watched" if "/variables.so" in environ.get("LD_PRELOAD", "") else "")
    # The interpreter has read it already.
    note("read", "PYTHONHASHSEED=")
    # torch.compile traces through os.environ, and would stop at a look into the stack.
    vars(_encode_watched)["_torchdynamo_inline"] = _encode
    vars(_decode_watched)["_torchdynamo_inline"] = _decode
    environ.encodekey, environ.decodekey = _encode_watched, _decode_watched
