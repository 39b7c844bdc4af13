"""Runs first in each Python program of a script, and in each copy of a driver. Leaves no trace.

Any version of Python may read this, so it is plain.
"""

import os
import sys

_FOLDER = os.path.dirname(__file__)


def _leave_the_path():
    # type: () -> None
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(":")
    if first == _FOLDER and separator:
        os.environ["PYTHONPATH"] = rest
    elif first == _FOLDER:
        del os.environ["PYTHONPATH"]
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]


def _enter():
    # type: () -> None
    sys.path.insert(0, os.path.dirname(_FOLDER))
    try:
        from culprit_agent.drivers import hooks
    finally:
        del sys.path[0]
    hooks.enter()


_leave_the_path()
_this = sys.modules.pop(__name__)
try:
    # The one that this hides. If there is none, Python expects the ImportError.
    __import__(__name__)
finally:
    if sys.hexversion >= 0x03090000:
        _enter()
