"""What the source says of the loops that a waiting thread is in."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator

FLAG_METHODS = frozenset({"is_set", "wait", "is_alive"})
RELEASING_METHODS = frozenset(
    {"set", "notify", "notify_all", "release", "put", "put_nowait", "task_done", "set_result"}
)


def _flags(test: ast.expr) -> set[str] | None:
    """The names of the flags that a condition reads. None if it depends on anything else."""
    if isinstance(test, ast.Constant):
        return set()
    if isinstance(test, (ast.Name, ast.Attribute)):
        return {_name(test)}
    if isinstance(test, ast.UnaryOp):
        return _flags(test.operand)
    if isinstance(test, ast.Call) and isinstance(test.func, ast.Attribute):
        return _flags(test.func.value) if test.func.attr in FLAG_METHODS else None
    return None


def _name(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _unguarded(node: ast.AST, flags: set[str]) -> Iterator[ast.AST]:
    """All under the node but the likes of `if flag: break`, whose flags it adds."""
    for child in ast.iter_child_nodes(node):
        guard = None
        if isinstance(child, ast.If) and isinstance(child.body[-1], (ast.Break, ast.Return)):
            guard = None if child.orelse else _flags(child.test)
        if guard:
            flags |= guard
        else:
            yield child
            yield from _unguarded(child, flags)


def _called(nodes: Iterable[ast.AST]) -> set[str]:
    return {_name(node.func) for node in nodes if isinstance(node, ast.Call)}


def _with_callees(nodes: list[ast.AST], module: ast.Module) -> list[ast.AST]:
    called = _called(nodes)
    callees = (f for f in ast.walk(module) if isinstance(f, ast.FunctionDef) and f.name in called)
    return nodes + [node for function in callees for node in ast.walk(function)]


def _has_no_way_out(loop: ast.While, module: ast.Module) -> bool:
    flags = _flags(loop.test)
    if flags is None:
        return False
    inside = list(_unguarded(ast.Module(loop.body, []), flags))
    if any(isinstance(node, (ast.Break, ast.Return, ast.Raise, ast.Yield)) for node in inside):
        return False
    # Any other use of a flag may change it, as with a list that the loop empties.
    return (flags | {"exit", "_exit"}).isdisjoint(map(_name, _with_callees(inside, module)))


@functools.cache
def _parse(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _loops(file: str, line: int) -> list[ast.While | ast.For]:
    loops = (node for node in ast.walk(_parse(file)) if isinstance(node, (ast.While, ast.For)))
    return [loop for loop in loops if loop.lineno <= line <= (loop.end_lineno or 0)]


@functools.cache
def is_endless(file: str, line: int) -> bool:
    """Whether only another thread could end one of them, by setting a flag."""
    loops = _loops(file, line)
    return any(_has_no_way_out(loop, _parse(file)) for loop in loops if isinstance(loop, ast.While))


@functools.cache
def may_release_others(file: str, line: int) -> bool:
    """Whether one of them does what another thread may wait for, such as emptying a queue."""
    inside = [node for loop in _loops(file, line) for node in ast.walk(loop)]
    return not RELEASING_METHODS.isdisjoint(_called(_with_callees(inside, _parse(file))))
