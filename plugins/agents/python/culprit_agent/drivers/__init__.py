"""Suites that a Python program, the driver, starts inside itself.

The original, which the script started, waits in its call of the framework and is then told the
results. Each process that runs tests is a copy: the same command, stopped at the same call.
"""

EXCUSED = "it failed, and culprit excused that"
