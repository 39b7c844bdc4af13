"""Runs in every interpreter that a tree's build or tests start, as this folder is on PYTHONPATH."""

import os
import sys

import culprit_imports  # noqa: F401
import culprit_tree

culprit_tree.enter()


def _run_the_one_that_this_hides() -> None:
    folder, module, before = os.path.dirname(__file__), sys.modules.pop(__name__), sys.path[:]
    sys.path[:] = [entry for entry in before if entry != folder]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(before.index(folder), folder)
        sys.modules.setdefault(__name__, module)


_run_the_one_that_this_hides()
