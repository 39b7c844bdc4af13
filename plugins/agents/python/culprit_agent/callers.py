"""Whether the code that called the framework has more to do afterwards, which no fork may share."""

from __future__ import annotations

import ast
import linecache
import sys
import traceback
from types import FrameType

# What may lie below the agent on the stack, and has nothing of the suite's left to do.
LAUNCHERS = ("culprit_agent", "runpy", "pytest", "_pytest", "pluggy", "coverage")


def _only_leaves(statement: ast.stmt) -> bool:
    calls = [ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if isinstance(statement, ast.Return):
        return not calls
    return isinstance(statement, ast.Expr) and calls in (["sys.exit"], ["exit"])


def _goes_on(frame: FrameType, returns: bool) -> bool:
    lines = linecache.getlines(frame.f_code.co_filename)
    # Test scripts can be huge, so only the rest from this top-level statement is parsed.
    starts = [at for at, text in enumerate(lines[: frame.f_lineno]) if text[:1].isidentifier()]
    start = starts[-1] if starts else 0
    line = frame.f_lineno - start
    try:
        body = ast.parse("".join(lines[start:])).body
    except (SyntaxError, ValueError):
        return True
    scope = body if frame.f_code.co_name == "<module>" else body[:1]
    statements = [node for top in scope for node in ast.walk(top) if isinstance(node, ast.stmt)]
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or line)]
    if any(isinstance(node, (ast.Try, ast.With)) for node in around):
        return True
    return returns and (
        any(isinstance(node, (ast.For, ast.While)) for node in around)
        or any(node.lineno > line and not _only_leaves(node) for node in statements)
    )


def _frames() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(sys._getframe())]


def script_goes_on(returns: bool) -> bool:
    """`returns` is false if the framework ends by raising SystemExit."""
    script = sys.modules["__main__"].__file__
    return any(
        frame.f_code.co_filename == script and _goes_on(frame, returns) for frame in _frames()
    )


def caller_that_goes_on() -> str:
    """The file of any caller that has work left once the framework has returned."""
    for frame in _frames():
        module = frame.f_globals.get("__package__") or frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in LAUNCHERS and _goes_on(frame, True):
            return frame.f_code.co_filename
    return ""
