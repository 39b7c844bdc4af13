"""The programs that a driver runs and the folders that it makes, which a copy does not repeat."""

from __future__ import annotations

import os
import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
AGENT = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
LONGEST_OUTPUT = 1 << 22


def is_standard(file: str) -> bool:
    if file.startswith(STANDARD_LIBRARY):
        return "-packages/" not in file[len(STANDARD_LIBRARY) :]
    return file.startswith(("<frozen ", AGENT))


def _stack() -> list[FrameType]:
    """Innermost first, and without the agent."""
    frames, frame = [], sys._getframe().f_back
    while frame:
        if not frame.f_code.co_filename.startswith(AGENT):
            frames.append(frame)
        frame = frame.f_back
    return frames


def is_importing() -> bool:
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in _stack())


def is_drivers_own(*exempt: str) -> bool:
    """What an import does is part of the suite, and so is what these modules do for themselves."""
    for frame in _stack():
        if not is_standard(frame.f_code.co_filename):
            break
        if str(frame.f_globals.get("__name__")).partition(".")[0] in ("multiprocessing", *exempt):
            return False
    return not is_importing()


class Step:
    """One program."""

    def __init__(self, words: Any, process: object = None) -> None:
        is_line = isinstance(words, (str, bytes, os.PathLike))
        self.words = [os.fsdecode(word) for word in ([words] if is_line else words)]
        self.process = ref(process) if process else None
        self.status: int | None = None  # while it runs
        self.has_started = True
        self.output: list[str] | None = ["", ""]  # None if the driver reads it bit by bit

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "process": None}

    def take_output(self, *streams: str | bytes | None) -> None:
        texts = [os.fsdecode(text) if isinstance(text, bytes) else text or "" for text in streams]
        self.output = texts if sum(map(len, texts)) < LONGEST_OUTPUT else None


def watch_programs(subprocess: Any, role: Callable[[], Any]) -> None:
    from functools import wraps

    popen = subprocess.Popen
    start, communicate, end = popen.__init__, popen.communicate, popen._handle_exitstatus

    @wraps(start)
    def watched_start(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if role().has_left or role().is_testing or not is_drivers_own("ctypes", "platform", "uuid"):
            return start(process, args, *more, **options)  # type: ignore[no-any-return]
        if not isinstance(args, (str, bytes, os.PathLike)):
            args = list(args)
        role().start_program(start, process, args, *more, **options)

    def step_of(process: object) -> Step | None:
        found = (step for step in role().steps[::-1] if step.process and step.process() is process)
        return next(found, None)

    @wraps(communicate)
    def watched_communicate(process: Any, *arguments: Any, **keywords: Any) -> Any:
        streams = communicate(process, *arguments, **keywords)
        if step := step_of(process):
            step.take_output(*streams)
        return streams

    def watched_end(process: Any, *arguments: Any, **keywords: Any) -> None:
        end(process, *arguments, **keywords)
        if step := step_of(process):
            step.status = process.returncode

    popen.__init__, popen.communicate = watched_start, watched_communicate
    popen._handle_exitstatus = watched_end


def watch_system(role: Callable[[], Any]) -> None:
    native = os.system

    def system(command: Any) -> int:
        if role().has_left or role().is_testing or not is_drivers_own():
            return native(command)
        return role().run_shell(native, command)  # type: ignore[no-any-return]

    # It is sent to process pools, by name.
    system.__module__, system.__qualname__ = "os", "system"
    os.system = system


def watch_folders(tempfile: Any, role: Callable[[], Any]) -> None:
    from functools import wraps

    native = tempfile.mkdtemp

    @wraps(native)
    def mkdtemp(*arguments: Any, **keywords: Any) -> Any:
        if role().has_left or role().is_testing or not is_drivers_own():
            return native(*arguments, **keywords)
        return role().make_folder(native, *arguments, **keywords)

    tempfile.mkdtemp = mkdtemp
