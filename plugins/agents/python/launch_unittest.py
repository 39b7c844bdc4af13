"""Stands between `python` and the `-m unittest` or script that the user gave it."""

import os
import sys

# Python puts a script's folder first, unless -I or -P forbids it.
_home = os.path.dirname(os.path.realpath(__file__))
_adds_folder = bool(sys.path) and sys.path[0] == _home
sys.path[: int(_adds_folder)] = [_home]

from culprit_agent.unittest_program import launch  # noqa: E402

del sys.path[0]
launch(sys.argv[1:], _adds_folder)
