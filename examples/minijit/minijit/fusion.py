"""A chain of element-wise kernels."""

import ctypes

from minijit.compiler import compile_all


class Fusion:
    def __init__(self, *operations: str) -> None:
        libraries = compile_all(list(operations))
        self.kernels = [libraries[at][name] for at, name in enumerate(operations)]

    def __call__(self, values: list[float]) -> list[float]:
        data = (ctypes.c_float * len(values))(*values)
        for kernel in self.kernels:
            kernel(data, len(values))
        return list(data)
