"""Makes pytest-cov measure into a private folder, from which the reports are made at the end."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import warnings
from time import perf_counter
from typing import Any

# Saving after each test keeps a crash from losing its predecessors' lines. It may take this long,
# plus this share of the worker's time.
FREE_SECONDS = 1.0
SHARE = 0.05


class Measurement:
    def __init__(self, scratch: str) -> None:
        """Call before pytest-cov starts, since it begins by erasing the data file."""
        self._folder = os.path.join(scratch, "coverage", str(os.getpid()))
        os.makedirs(self._folder, exist_ok=True)
        os.environ["COVERAGE_FILE"] = os.path.join(self._folder, "data")
        self._counts = False
        self._coverage: Any = None
        self._started = perf_counter()
        self._spent = 0.0

    def adopt(self, plugin: Any) -> None:
        if plugin and plugin.cov_controller:
            self._coverage = plugin.cov_controller.cov
            plugin.cov_controller.finish = self._finish
            plugin._should_report = lambda: False

    def count_this_process(self) -> None:
        self._counts = self._coverage is not None
        with open(os.path.join(self._folder, "first-pass"), "w"):
            pass
        self.checkpoint()

    def checkpoint(self) -> None:
        before = perf_counter()
        if self._counts and self._spent < FREE_SECONDS + SHARE * (before - self._started):
            # save() would also search the sources for files that were never imported.
            with contextlib.suppress(AttributeError):
                self._coverage._collector.flush_data()
            self._spent += perf_counter() - before

    def save(self) -> None:
        if self._counts:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._coverage.save()

    def _finish(self) -> None:
        self._coverage.stop()
        self.save()


def gather(scratch: str, data_file: str) -> None:
    """Puts the first pass's data where pytest-cov will combine it."""
    for marker in glob.glob(os.path.join(glob.escape(scratch), "coverage", "*", "first-pass")):
        folder = os.path.dirname(marker)
        for name in os.listdir(folder):
            if name.startswith("data") and not name.endswith("-journal"):
                os.makedirs(os.path.dirname(data_file), exist_ok=True)
                copy = f"{data_file}.{os.path.basename(folder)}.{name}"
                shutil.copyfile(os.path.join(folder, name), copy)
