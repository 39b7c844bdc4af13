"""What a failure's frames show of it beyond its message, and two failures may differ in."""

from __future__ import annotations

import dis
import itertools
import os
import re
import textwrap
from types import TracebackType

from . import operands

MOST_VALUES = 6
LONGEST_VALUE = 60
LONGEST_LAST_WORDS = 1000
STATUS = r"returncode|exit_?code|exitstatus|waitpid|waitstatus|os\.system\(|subprocess\.call\("


def _is_installed(entry: TracebackType) -> bool:
    file = entry.tb_frame.f_code.co_filename
    return "-packages/" in file or file.startswith(os.path.dirname(os.__file__) + os.sep)


def _loop_variables(entry: TracebackType) -> list[str]:
    names = []
    instructions = list(dis.get_instructions(entry.tb_frame.f_code))
    for at, loop in enumerate(instructions):
        if loop.opname == "FOR_ITER" and loop.offset < entry.tb_lasti < loop.argval:
            targets = itertools.takewhile(
                lambda step: step.opname.startswith(("STORE_", "UNPACK_")), instructions[at + 1 :]
            )
            for target in targets:
                stored = operands.names_in(target)[: target.opname.count("STORE_")]
                names += [name for name in stored if name != "_"]
    return names


def _names_a_case(value: object) -> bool:
    if isinstance(value, tuple) and type(value) is tuple:
        return len(value) <= LONGEST_VALUE and all(map(_names_a_case, value))
    return type(value) in (bool, int, str) or (
        operands.package_of(value) in operands.ARRAY_PACKAGES
        and "dtype" in type(value).__name__.lower()
    )


def loop_rounds(entries: list[TracebackType]) -> list[str]:
    """A line for each variable of the loops around a failed check."""
    lines = []
    for entry in itertools.filterfalse(_is_installed, entries[:MOST_VALUES]):
        scope = operands.scope_of(entry.tb_frame)
        for name in _loop_variables(entry):
            if _names_a_case(scope.get(name)) and len(repr(scope[name])) <= LONGEST_VALUE:
                lines.append(f" +  where the loop's {name} is {scope[name]!r}")
    return lines[:MOST_VALUES]


def child_status(entry: TracebackType, before: list[str], statement: str) -> list[str]:
    """A line if the statement failed on a child's exit status, whatever its message says."""
    deciding = statement
    if re.match(r"\s*(raise|[\w.]*fail\()", statement):
        margin = len(statement) - len(statement.lstrip())
        outer = [text for text in before if text.strip() and text[:margin].strip()]
        deciding = outer[-1] if outer and re.match(r"\s*(el)?if\b", outer[-1]) else ""
    elif "assert" not in statement and not re.match(r"\s*if\b", statement):
        return []
    used = set(re.findall(r"\w+", deciding))
    for text in reversed(before):
        targets, assigns, value = text.partition(" = ")
        if assigns and used & set(re.findall(r"(?<!\.)\b\w+", targets)):
            used -= set(re.findall(r"\w+", targets))
            deciding += f"\n{value}"
    waits = any(type(value).__name__ == "Popen" for value in entry.tb_frame.f_locals.values())
    if re.search(STATUS + (r"|\.wait\(|\.poll\(" if waits else ""), deciding):
        return [" +  where the exit status of a child decided"]
    return []


def last_words_of_children(entry: TracebackType, statement: str) -> list[str]:
    """A line for each failed child that a check looked at, since pytest cuts what it printed."""
    used = set(re.findall(r"\w+", statement))
    lines = []
    for name, child in list(entry.tb_frame.f_locals.items()):
        if name not in used and not name.startswith(operands.TEMPORARY):
            continue
        if type(child).__name__ == "CompletedProcess" and child.returncode:
            text = child.stderr or child.stdout or ""
            text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
            words = textwrap.shorten(text.strip().rpartition("\n")[2], LONGEST_LAST_WORDS)
            lines += [f" +  where a child said last: {words}"] if words else []
    return list(dict.fromkeys(lines))
