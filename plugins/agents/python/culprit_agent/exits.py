"""Sees the suite leave by os._exit, as many do to avoid a crash in the interpreter's shutdown."""

from __future__ import annotations

import functools
import linecache
import os
import re
import sys
from os import _exit
from types import FrameType
from typing import Callable, NamedTuple, NoReturn

from . import output

LITERAL_STATUS = re.compile(r"exit\(\s*\d+\s*\)")
# Code that uses these chooses its status by how the tests went.
RESULT_NAMES = frozenset({"wasSuccessful", "testsfailed"})


class Exit(NamedTuple):
    status: int
    # Who chose the status by itself. Empty if it may only have been handed on.
    chosen_by: str = ""


def _chooser(frame: FrameType | None, line: int) -> str:
    # With no caller of the suite's, it was given to atexit together with its argument.
    if frame is None or frame.f_globals.get("__package__") == __package__:
        return "an exit handler"
    code = frame.f_code
    is_literal = LITERAL_STATUS.search(linecache.getline(code.co_filename, line))
    if is_literal and RESULT_NAMES.isdisjoint(code.co_names):
        return f"{code.co_name} in {os.path.basename(code.co_filename)}"
    return ""


def requested_by(request: SystemExit) -> Exit:
    entry = request.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    if not isinstance(request.code or 0, int):
        output.say(f"{request.code}\n")
        return Exit(1, "a call of sys.exit with a message")
    status = int(request.code or 0)
    return Exit(status, _chooser(entry.tb_frame, entry.tb_lineno) if entry else "")


def watch(review: Callable[[Exit], int]) -> None:
    """`review` gives the status that this process really exits with."""

    @functools.wraps(_exit)
    def watched(status: int) -> NoReturn:
        if isinstance(status, int):
            caller = sys._getframe().f_back
            status = review(Exit(int(status), _chooser(caller, caller.f_lineno if caller else 0)))
        _exit(status)

    watched.__module__ = "os"  # Tests send it to process pools, by name.
    os._exit = watched


def exit_now(status: int) -> NoReturn:
    output.flush()
    _exit(status)
