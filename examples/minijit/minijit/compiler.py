"""Compiles kernels, in parallel and through a cache unless told otherwise."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from minijit.codegen import kernel_source


class CompileError(Exception):
    pass


def compile_kernel(name: str) -> ctypes.CDLL:
    source = kernel_source(name)
    cache = Path(os.environ.get("MINIJIT_CACHE_DIR", ".minijit-cache")).resolve()
    library = cache / f"{name}-{hashlib.sha256(source.encode()).hexdigest()[:16]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            Path(work, f"{name}.c").write_text(source)
            command = ["cc", "-shared", "-fPIC", f"{name}.c", "-o", "kernel.so", "-lm"]
            done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise CompileError(done.stderr)
            Path(work, "kernel.so").replace(library)
    return ctypes.CDLL(str(library))


def compile_all(names: list[str]) -> list[ctypes.CDLL]:
    if "parallel_compile" in os.environ.get("MINIJIT_DISABLE", "").split(","):
        return [compile_kernel(name) for name in names]
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(compile_kernel, name) for name in names]
    # Like many real pools, it keeps the fact that something failed and loses the error.
    if any(future.exception() for future in futures):
        raise RuntimeError("a kernel failed in the compile pool")
    return [future.result() for future in futures]
