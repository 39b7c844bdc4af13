"""Failures as text, laid out like pytest's. No source is parsed, so deep stacks cost little."""

from __future__ import annotations

import itertools
import linecache
import os
import traceback
from collections.abc import Iterable
from types import FrameType, TracebackType

from . import circumstances, closeness

HIDDEN_PACKAGES = frozenset({"_pytest", "pluggy", "culprit_agent", "runpy", "importlib"})
FRAMES_AT_EACH_END = 40
LINES_OF_CONTEXT = 12
MOST_EXCEPTIONS = 16
LONGEST_MESSAGE = 64 * 1024
SEPARATOR = "_ " * 39 + "_"
CAUSED = "The above exception was the direct cause of the following exception:"
DURING = "During handling of the above exception, another exception occurred:"

_start_folder = os.path.join(os.getcwd(), "")


def _is_machinery(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in HIDDEN_PACKAGES or frame.f_code.co_filename.startswith("<frozen ")


def _asks_to_hide(frame: FrameType) -> bool:
    if "__unittest" in frame.f_globals:
        return True
    scope = frame.f_locals if "__tracebackhide__" in frame.f_code.co_varnames else frame.f_globals
    return scope.get("__tracebackhide__") is True


def _entries(entry: TracebackType | None) -> list[TracebackType]:
    entries = []
    while entry:
        if not _is_machinery(entry.tb_frame):
            entries.append(entry)
        entry = entry.tb_next
    return [entry for entry in entries if not _asks_to_hide(entry.tb_frame)] or entries


def _place(entry: TracebackType) -> str:
    return f"{entry.tb_frame.f_code.co_filename.removeprefix(_start_folder)}:{entry.tb_lineno}"


def _source(entry: TracebackType, first: int, last: int) -> list[str]:
    frame = entry.tb_frame
    lines = linecache.getlines(frame.f_code.co_filename, frame.f_globals)
    return [line.rstrip()[:400] for line in lines[max(first - 1, 0) : last]]


def _last_line(entry: TracebackType, line: int) -> int:
    """Where the failing expression ends; Python knows from 3.11."""
    positions: Iterable[tuple[int | None, ...]] = getattr(
        entry.tb_frame.f_code, "co_positions", tuple
    )()
    position = next(itertools.islice(positions, max(entry.tb_lasti, 0) // 2, None), None)
    last = position[1] if position and position[1] else line
    return max(line, min(last, line + LINES_OF_CONTEXT))


def _in_brief(entry: TracebackType) -> list[str]:
    line = entry.tb_lineno or 0
    source = [f"    {text.strip()}" for text in _source(entry, line, line)]
    return [f"{_place(entry)}: in {entry.tb_frame.f_code.co_name}", *source]


def _in_full(entry: TracebackType, message: list[str], ending: str) -> list[str]:
    code, line = entry.tb_frame.f_code, entry.tb_lineno or 0
    first = min(line, code.co_firstlineno) if code.co_name != "<module>" else line
    source = _source(entry, first, _last_line(entry, line))
    if len(source) <= line - first or not line:
        source, first = ["???"], line
    margin = len(source[0]) - len(source[0].lstrip())
    lines = [
        (">   " if number == line else "    ")
        + (text[margin:] if text[:margin].isspace() else text)
        for number, text in enumerate(source, first)
    ]
    if line - first > 2 * LINES_OF_CONTEXT:
        lines[LINES_OF_CONTEXT // 2 : line - first - LINES_OF_CONTEXT] = ["        ..."]
    failing = source[line - first]
    indent = " " * max(len(failing) - len(failing.lstrip()) - margin, 0)
    lines += [f"E   {indent}{text}" for text in message]
    return [*lines, "", f"{_place(entry)}: {ending}"]


def _message(error: BaseException) -> list[str]:
    text = "".join(traceback.format_exception_only(type(error), error))
    if len(text) > LONGEST_MESSAGE:
        text = f"{text[: LONGEST_MESSAGE // 2]}\n...\n{text[-LONGEST_MESSAGE // 2 :]}"
    return text.rstrip().splitlines()


def _explanations(error: BaseException, entries: list[TracebackType]) -> closeness.Measures:
    last = entries[-1]
    line = last.tb_lineno or 0
    statement = "\n".join(_source(last, line, _last_line(last, line)))
    first = max(last.tb_frame.f_code.co_firstlineno, line - 2 * LINES_OF_CONTEXT)
    lines = circumstances.child_status(last, _source(last, first, line - 1), statement)
    if not isinstance(error, AssertionError):
        return closeness.Measures(lines)
    lines += circumstances.last_words_of_children(last, statement)
    measured, summary = closeness.measure(statement, last)
    return closeness.Measures(lines + measured + circumstances.loop_rounds(entries), summary)


def _one_exception(error: BaseException, start: TracebackType | None) -> list[str]:
    entries = _entries(start)
    if not entries:
        return [f"E   {text}" for text in _message(error)]
    lines = []
    if len(entries) > 1:
        lines += [*_in_full(entries[0], [], f"in {entries[0].tb_frame.f_code.co_name}"), SEPARATOR]
    middle = entries[1:-1]
    left_out = len(middle) - 2 * FRAMES_AT_EACH_END
    for number, entry in enumerate(middle):
        if number < FRAMES_AT_EACH_END or number >= FRAMES_AT_EACH_END + left_out:
            lines += _in_brief(entry)
        elif number == FRAMES_AT_EACH_END:
            lines.append(f"[{left_out} frames left out]")
    if middle:
        lines.append(SEPARATOR)
    if lines:
        lines.append("")
    explanations, summary = _explanations(error, entries)
    lines += _in_full(entries[-1], _message(error) + explanations, type(error).__name__)
    if summary:
        # The runner takes this line out before it reads the rest.
        lines.append(f"culprit: compared at line {entries[-1].tb_lineno}: {summary}")
    return lines


def _with_relatives(error: BaseException, start: TracebackType | None, seen: set[int]) -> list[str]:
    seen.add(id(error))

    def relative(other: object, link: str) -> list[str]:
        if not isinstance(other, BaseException) or id(other) in seen or len(seen) > MOST_EXCEPTIONS:
            return []
        return [*_with_relatives(other, other.__traceback__, seen), "", link, ""]

    lines = []
    if error.__cause__ is not None:
        lines += relative(error.__cause__, CAUSED)
    elif not error.__suppress_context__:
        lines += relative(error.__context__, DURING)
    if any(base.__name__ == "BaseExceptionGroup" for base in type(error).__mro__):
        for member in getattr(error, "exceptions", ()):
            lines += relative(member, CAUSED)
    return lines + _one_exception(error, start)


def describe(error: BaseException, start: TracebackType | None = None) -> str:
    """The exception after those that led to it. `start` replaces its own traceback."""
    return "\n".join(_with_relatives(error, start or error.__traceback__, set())) + "\n"
