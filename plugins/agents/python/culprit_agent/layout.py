"""Where a project's code lies: in its tree, or installed from it."""

from __future__ import annotations

import functools
import os
import re

# Where the runner unpacked this code, which is inside the checkout if TMPDIR is.
AGENTS = os.path.realpath(os.path.join(os.path.dirname(__file__), "../.."))
# Where repositories keep their packages.
SOURCE_FOLDERS = ("", "src", "python", "lib", "python/src", "src/python")
INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/([^/.]+)")


@functools.cache
def real(path: str) -> str:
    return os.path.realpath(path)


def below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def holds_package(tree: str, package: str) -> bool:
    return any(
        os.path.isfile(os.path.join(tree, folder, name))
        for folder in SOURCE_FOLDERS
        for name in (f"{package}/__init__.py", f"{package}.py")
    )
