"""Tells the runner what a process that is slow to exit is waiting for."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
from types import FrameType
from typing import Any, Callable

from .layout import AGENTS, INSTALLED

QUESTION = signal.SIGRTMIN + 6
LIBRARY = os.path.dirname(threading.__file__) + os.sep
STARTED_AT = "_culprit_started_at"

Stack = list[tuple[str, int, str]]  # file, line and function, the innermost first


def _stack(frame: FrameType | None) -> Stack:
    """Ends at the agent: what called that differs between a fork and a cold start."""
    stack = []
    while frame and not frame.f_code.co_filename.startswith(AGENTS):
        stack.append((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
        frame = frame.f_back
    return stack


def _is_of_user(stack: Stack) -> bool:
    return any(not (file.startswith(("<", LIBRARY)) or INSTALLED.match(file)) for file, *_ in stack)


def _text(heading: str, thread: threading.Thread, stack: Stack) -> str:
    lines = (f'  File "{file}", line {line} in {function}\n' for file, line, function in stack)
    return f"\n{heading} 0x{thread.ident:016x} (most recent call first):\n{''.join(lines)}"


def _describe(stacks: dict[threading.Thread, Stack]) -> str | None:
    """A thread that runs only a library's code is placed where the user started it."""
    awaited = [(thread, stack) for thread, stack in stacks.items() if not thread.daemon]
    started = [(thread, stack + vars(thread).get(STARTED_AT, [])) for thread, stack in awaited]
    for thread, stack in awaited + started:
        if _is_of_user(stack):
            others = (_text("Thread", *each) for each in stacks.items() if each[0] is not thread)
            return _text("Current thread", thread, stack) + "".join(others)
    return None


def _answer(interrupted: FrameType | None) -> dict[str, object]:
    from .loops import is_endless, may_release_others

    frames: dict[Any, Any] = sys._current_frames()
    frames[threading.get_ident()] = interrupted
    stacks = {thread: _stack(frames.get(thread.ident)) for thread in threading.enumerate()}
    awaited, endless = [], []
    for thread, stack in stacks.items():
        # The id that Python remembers for a fork's main thread is its parent's.
        number = os.getpid() if thread is threading.current_thread() else thread.native_id
        releases = thread.daemon and any(may_release_others(file, line) for file, line, _ in stack)
        if not releases and any(is_endless(file, line) for file, line, _ in stack):
            endless.append(number)
        elif releases or not thread.daemon or _is_of_user(stack):
            awaited.append(number)
    return {"awaited": awaited, "endless": endless, "stacks": _describe(stacks)}


def note_where_threads_start() -> None:
    original = threading.Thread.start

    @functools.wraps(original)
    def start(self: Any) -> None:
        if not getattr(self, "_daemonic", True):
            vars(self)[STARTED_AT] = _stack(sys._getframe().f_back)
        original(self)

    threading.Thread.start = start  # type: ignore[method-assign]


def answer_from_now_on(send: Callable[..., None]) -> None:
    def on_question(number: int, frame: FrameType | None) -> None:
        # An exception would surface in the code that was waiting.
        with contextlib.suppress(Exception):
            send("threads", **_answer(frame))

    with contextlib.suppress(ValueError):  # Only the main thread may set a handler.
        signal.signal(QUESTION, on_question)
