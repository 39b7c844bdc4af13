"""Finds what a failed check compared, without running any of the project's code again."""

from __future__ import annotations

import ast
import dis
import inspect
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType, TracebackType
from typing import Any

CHECKS = frozenset({"allclose", "isclose", "array_equal", "equal"})
# Arithmetic on anything else could run the project's own code.
ARRAY_PACKAGES = frozenset({"numpy", "torch", "cupy", "jax", "jaxlib"})
PLAIN_TYPES = (
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    type(...),
    slice,
    list,
    tuple,
    dict,
)
CONVERSIONS = frozenset(
    {"cpu", "numpy", "get", "detach", "float", "double", "to", "astype", "flatten", "reshape"}
    | {"squeeze", "sum", "mean", "array", "asarray", "tensor", "zeros_like", "ones_like"}
)
OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.MatMult: operator.matmul,
}
TEMPORARY = "@py_assert"


@dataclass
class Comparison:
    """`name` is one of CHECKS, or an operator."""

    name: str = ""
    values: list[Any] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


def package_of(value: object) -> str:
    name = value.__name__ if inspect.ismodule(value) else type(value).__module__
    return name.partition(".")[0]


def is_array(value: object) -> bool:
    return package_of(value) in ARRAY_PACKAGES and hasattr(value, "shape")


def names_in(instruction: dis.Instruction) -> list[str]:
    """From Python 3.13, one instruction may store or load two variables."""
    value = instruction.argval
    return list(value) if isinstance(value, tuple) else [value]


def _steps(entry: TracebackType) -> Iterator[tuple[str, str, list[str], tuple[str, ...]]]:
    """pytest rewrites an assert into steps: their results, operations, operands and keywords."""
    code = entry.tb_frame.f_code
    start = min(at for at, line in dis.findlinestarts(code) if line == entry.tb_lineno)
    loaded: list[str] = []
    keywords: tuple[str, ...] = ()
    operation = ""
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        if not start <= instruction.offset < entry.tb_lasti:
            continue
        if name.startswith("STORE_"):
            result, *following = names_in(instruction)
            yield str(result), operation, loaded, keywords
            operation, loaded, keywords = "", following if "LOAD" in name else [], ()
        elif name.startswith(("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")):
            loaded += names_in(instruction)
        elif name in ("LOAD_CONST", "KW_NAMES"):
            constant = code.co_consts[instruction.arg or 0]
            keywords = constant if isinstance(constant, tuple) else ()
        elif name == "COMPARE_OP" or name.startswith("CALL"):
            operation = instruction.argval if name == "COMPARE_OP" else "call"
        elif "POP_" in name:
            loaded = []


def _from_pytest(entry: TracebackType, scope: dict[str, Any]) -> Comparison | None:
    """The results of the steps are still in the frame when the assert fails."""
    found = None
    for result, operation, loaded, keywords in _steps(entry):
        if not result.startswith(TEMPORARY) or scope.get(result) is None or len(loaded) < 2:
            continue
        values = [scope.get(name) for name in loaded]
        if operation == "call":
            name = getattr(values[0], "__name__", "")
            count = len(values) - len(keywords)
            if name in CHECKS and count > 2:
                found = Comparison(name, values[1:count], dict(zip(keywords, values[count:])))
        elif operation in ("==", "<", "<="):
            found = Comparison(operation, values[-2:])
    return found


def _harmless(value: Any) -> Any:
    if type(value) not in PLAIN_TYPES and package_of(value) not in ARRAY_PACKAGES:
        raise TypeError(type(value))
    return value


def _attribute(owner: Any, name: str) -> Any:
    if package_of(owner) in ARRAY_PACKAGES:
        return getattr(owner, name)
    value = inspect.getattr_static(owner, name)
    if hasattr(type(value), "__get__"):
        raise TypeError(type(value))
    return value


def _evaluate(node: ast.AST | None, scope: dict[str, Any]) -> Any:
    """Names, fields, slices, arithmetic and conversions of arrays. Raises for anything else."""

    def part(inner: ast.AST | None) -> Any:
        return _harmless(_evaluate(inner, scope))

    if isinstance(node, ast.Name):
        return scope[node.id]
    if isinstance(node, ast.Attribute):
        return _attribute(_evaluate(node.value, scope), node.attr)
    if isinstance(node, ast.Subscript):
        return part(node.value)[part(node.slice)]
    if isinstance(node, ast.Slice):
        return slice(part(node.lower), part(node.upper), part(node.step))
    if isinstance(node, (ast.Tuple, ast.List)):
        items = [_evaluate(item, scope) for item in node.elts]
        return tuple(items) if isinstance(node, ast.Tuple) else items
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](part(node.left), part(node.right))
    if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in CONVERSIONS:
        method = getattr(part(getattr(node.func, "value", None)), getattr(node.func, "attr", ""))
        return method(*map(part, node.args), **{str(k.arg): part(k.value) for k in node.keywords})
    return node and ast.literal_eval(node)


def _from_source(statement: str, scope: dict[str, Any]) -> Comparison | None:
    for node in ast.walk(ast.parse(statement.strip())):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if name in CHECKS and len(node.args) > 1:
                options = {str(k.arg): _evaluate(k.value, scope) for k in node.keywords}
                return Comparison(name, [_evaluate(arg, scope) for arg in node.args], options)
    return None


def scope_of(frame: FrameType) -> dict[str, Any]:
    return {**frame.f_globals, **frame.f_locals}


def find(statement: str, entry: TracebackType) -> Comparison | None:
    """The last comparison of the failed statement. It may raise anything."""
    scope = scope_of(entry.tb_frame)
    rewritten = any(name.startswith(TEMPORARY) for name in entry.tb_frame.f_locals)
    if rewritten and re.search(r"\bassert\b", statement):
        return _from_pytest(entry, scope)
    return _from_source(statement, scope)
