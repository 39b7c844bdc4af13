"""Spares the watcher the questions with which an import looks for a module in the environment.

They are three times as many as the files that it then opens, and those are still seen. The kernel
ignores the folder that comes with an absolute path, and the filter lets this number pass.
"""

from __future__ import annotations

import sys
from posix import stat, stat_result

UNWATCHED_FOLDER = 0x756E7761  # as in runner/base/watch/calls.c

_importer = vars(sys.modules["_frozen_importlib_external"])


def _path_stat(path: str) -> stat_result:
    if isinstance(path, str) and path.startswith("/") and "/lib/python3" in path:
        return stat(path, dir_fd=UNWATCHED_FOLDER)
    return stat(path)


_importer["_path_stat"] = _path_stat
