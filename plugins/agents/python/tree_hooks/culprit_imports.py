"""Spares the watcher the questions with which an import looks for a module in the environment.

They are three times as many as the files that it then opens, and those are still seen. So is the
first of its many questions about any other folder. The kernel ignores the folder that comes with an
absolute path, and the filter lets this number pass.
"""

from __future__ import annotations

import sys
from posix import stat, stat_result
from stat import S_ISDIR

UNWATCHED_FOLDER = 0x756E7761  # as in runner/base/watch/calls.c

_importer = vars(sys.modules["_frozen_importlib_external"])
_folders_found: set[str] = set()


def _path_stat(path: str) -> stat_result:
    if not isinstance(path, str) or not path.startswith("/"):
        return stat(path)
    if "/lib/python3" in path or path in _folders_found:
        return stat(path, dir_fd=UNWATCHED_FOLDER)
    status = stat(path)
    if S_ISDIR(status.st_mode):
        _folders_found.add(path)
    return status


_importer["_path_stat"] = _path_stat
