"""Tells whether a process holds native code whose exit handlers are part of what is tested."""

from __future__ import annotations

import os
import sys

from . import libc
from .layout import AGENTS, INSTALLED, below, holds_package, real


def _is_of_project(library: str, root: str) -> bool:
    installed = INSTALLED.match(library)
    if installed:
        return holds_package(root, installed[2])
    # Environments and kernel caches are often kept inside the checkout.
    others = [sys.prefix, sys.base_prefix, AGENTS]
    others += [value for name, value in os.environ.items() if "CACHE" in name and value]
    return below(library, root) and not any(
        below(library, folder) and not below(root, folder) for folder in map(real, others)
    )


def _counts_coverage(library: str) -> bool:
    return hasattr(libc.loaded_library(library), "__gcov_master")


def has_exit_work(root: str) -> bool:
    """The project's own destructors may crash, and coverage is written only at exit."""
    libraries = [path for path in libc.mapped_code() if path.startswith("/")]
    return any(_is_of_project(path, real(root)) or _counts_coverage(path) for path in libraries)
