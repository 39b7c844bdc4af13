"""Has pytest-cov or `coverage run` measure into a private folder, and gathers the data later."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import sys
import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

# Saving after each test keeps a crash from losing its predecessors' lines. It may take this long,
# plus this share of the worker's time.
FREE_SECONDS = 1.0
SHARE = 0.05


def _measurer(plugin: Any) -> Any:
    """The Coverage object of pytest-cov's plugin, or else of `coverage run`, or None."""
    if plugin and plugin.cov_controller:
        return plugin.cov_controller.cov
    return sys.modules["coverage"].Coverage.current() if "coverage.cmdline" in sys.modules else None


def _leave_out_agent(measurer: Any) -> None:
    """Its files are gone by the time that anyone makes a report."""
    home = os.path.realpath(os.path.dirname(__file__))
    mapped = measurer._collector.mapped_file_dict
    measurer._collector.mapped_file_dict = lambda files: mapped(
        {path: data for path, data in list(files.items()) if not path.startswith(home)}
    )


class Measurement:
    def __init__(self, scratch: str) -> None:
        """Call before pytest-cov starts, since it begins by erasing the data file."""
        self._folder = os.path.join(scratch, "coverage", str(os.getpid()))
        os.makedirs(self._folder, exist_ok=True)
        self._users_file = os.environ.get("COVERAGE_FILE")
        self._data_file = os.environ["COVERAGE_FILE"] = os.path.join(self._folder, "data")
        self._counts = False
        self._started = perf_counter()
        self._spent = 0.0
        self._measurer = _measurer(None)
        if self._measurer:
            data = sys.modules["coverage"].CoverageData(self._data_file, suffix=True)
            self._measurer._data = data
            self._measurer._collector.use_data(data, self._measurer.config.context)

    def restore_variable(self) -> None:
        """Once pytest-cov has read it. `claim_children` finds what the tests' children write."""
        if self._users_file is not None:
            os.environ["COVERAGE_FILE"] = self._users_file

    def adopt(self, plugin: Any) -> None:
        self._measurer = _measurer(plugin)
        if self._measurer:
            _leave_out_agent(self._measurer)
        if plugin and plugin.cov_controller:
            plugin.cov_controller.finish = self._measurer.stop
            plugin._should_report = lambda: False

    def become_worker(self, plugin: Any, first_pass: bool) -> None:
        if not self._measurer:
            return
        # Otherwise both take a fork for a test's child, and start measuring it anew.
        self._measurer._collector.pid = os.getpid()
        if plugin:
            plugin.pid = os.getpid()
        self._counts = first_pass
        if first_pass:
            Path(self._folder, "first-pass").touch()
        else:
            os.environ["COVERAGE_FILE"] = self._data_file
        self.checkpoint()

    def checkpoint(self) -> None:
        before = perf_counter()
        if self._counts and self._spent < FREE_SECONDS + SHARE * (before - self._started):
            # save() would also search the sources for files that were never imported.
            self._measurer._collector.flush_data()
            self._spent += perf_counter() - before

    def save(self) -> None:
        if self._counts:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._measurer.save()


def claim_children(scratch: str, since: float) -> None:
    """Moves their data from beside the user's file, before pytest-cov erases it."""
    users_file = os.environ.get("COVERAGE_FILE")
    folder = Path(scratch, "coverage", "children")
    if not users_file:
        return
    for number, path in enumerate(glob.glob(glob.escape(users_file) + ".*")):
        if os.path.getmtime(path) >= since:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "first-pass").touch()
            shutil.move(path, folder / f"data.{number}")


def gather(scratch: str, plugin: Any) -> None:
    """Adds the first pass's data to what this process measures, and so to what it writes."""
    measurer = _measurer(plugin)
    if not measurer:
        return
    _leave_out_agent(measurer)
    # This process imports nothing, which coverage would warn of.
    measurer._warn = measurer._inorout.warn = lambda *arguments, **keywords: None
    total = measurer.get_data()
    for marker in glob.glob(os.path.join(glob.escape(scratch), "coverage", "*", "first-pass")):
        for path in glob.glob(glob.escape(os.path.dirname(marker)) + "/data*"):
            # A worker may have died as it wrote.
            with contextlib.suppress(sys.modules["coverage"].CoverageException):
                part = type(total)(path)
                part.read()
                total.update(part)
