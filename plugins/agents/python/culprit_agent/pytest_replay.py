"""Writes the command's result files by playing the first pass's reports to its plugins.

This process stands where xdist's controller does: it runs nothing. It also applies the limits on
the whole run, and collects only then, since hooks and warnings may lie in any folder.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import time
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import exits, measuring, pytest_limits, pytest_options, tracebacks
from .drivers import EXCUSED
from .pytest_benchmarks import Benchmarks
from .pytest_ending import StatusWatch
from .pytest_records import GuardedCache
from .pytest_terminal import Gate
from .restarts import Loader, Restarts

# pytest.c tells these from pytest's own statuses.
TOO_LITTLE_COVERAGE, TOO_MANY_WARNINGS, FAILED_BY_HOOK = 10, 11, 12


def _lines(path: str) -> Iterator[Any]:
    with open(path, encoding="utf-8") as file:
        for line in file:
            with contextlib.suppress(ValueError):  # A worker may have died in mid-line.
                yield json.loads(line)


def _stand_ins(name: str, location: Any, result: dict[str, Any]) -> Iterator[pytest.TestReport]:
    """Reports for a test whose ending pytest did not see, such as a crash or a GPU fault."""
    ending, text = result["ending"], result["text"] or result["ending"]
    outcome: Any = ending if ending in ("passed", "skipped") else "failed"
    longrepr = {"passed": None, "skipped": (location[0], location[1] or 0, text)}.get(outcome, text)
    place = (location[0], location[1], location[2])
    yield pytest.TestReport(name, place, {}, "passed", None, "setup")
    yield pytest.TestReport(name, place, {}, outcome, longrepr, "call", duration=result["duration"])
    yield pytest.TestReport(name, place, {}, "passed", None, "teardown")


def _backdate(junit: Any, seconds: float) -> None:
    """The suite's time is that of the run, not of this process."""
    start = getattr(junit, "suite_start", None)
    if start is None:
        junit.suite_start_time -= seconds
        return
    for clock in ("time", "perf_count"):
        object.__setattr__(start, clock, getattr(start, clock) - seconds)


class Replay:
    def __init__(self, results: str, scratch: str) -> None:
        self._results, self._scratch = results, scratch
        self._gate = Gate()
        self._failures: int | None = None
        self._collection = next(_lines(os.path.join(self._scratch, "collection.json")))
        is_divided = os.path.exists(os.path.join(self._scratch, "divided"))
        self._is_judged = self._collection["judged"] and is_divided
        self._collects = self._is_judged or self._collection["warning_limit"] is not None
        self._warnings = 0

    def _endings(self) -> Iterator[Any]:
        return _lines(self._results)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._gate.install(session.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        return None if self._collects else True

    def pytest_warning_recorded(self) -> None:
        self._warnings += 1

    def _read_records(self) -> tuple[dict[int, Any], list[tuple[str, str]]]:
        tests: dict[int, Any] = {}
        properties: dict[tuple[str, str], None] = {}
        for path in glob.glob(os.path.join(glob.escape(self._scratch), "records", "*")):
            for record in _lines(path):
                if "properties" in record:
                    properties.update(dict.fromkeys(map(tuple, record["properties"])))
                elif record["time"] >= tests.get(record["position"], record)["time"]:
                    tests[record["position"]] = record
        return tests, list(properties)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config, hook = session.config, session.config.hook
        collection, benchmarks = self._collection, Benchmarks(config)
        records, properties = self._read_records()
        pytest_limits.take_warning_limit(config)
        session.testscollected = 0

        def revive(data: object) -> Any:
            report = hook.pytest_report_from_serializable(config=config, data=data)
            if isinstance(report.longrepr, list):
                report.longrepr = tuple(report.longrepr)
            return report

        for data in () if self._collects else collection["reports"]:
            hook.pytest_collectreport(report=revive(data))
        tests = zip(collection["names"], collection["locations"], self._endings())
        for position, (name, location, result) in enumerate(tests):
            if result["ending"] == "unfinished":
                continue
            record = records.get(position)
            seen = record and record["ending"] == result["ending"] and record["reports"]
            session.testscollected += 1
            hook.pytest_runtest_logstart(nodeid=name, location=tuple(location))
            for report in map(revive, seen) if seen else _stand_ins(name, location, result):
                hook.pytest_runtest_logreport(report=report)
            hook.pytest_runtest_logfinish(nodeid=name, location=tuple(location))
            for stored in record["warnings"] if record else ():
                message = pytest_limits.revived_warning(*stored)
                told = {"warning_message": message, "when": "runtest", "nodeid": name}
                hook.pytest_warning_recorded.call_historic(kwargs=told | {"location": None})
            for stored in record["benchmarks"] if record else ():
                benchmarks.add(*stored)
        self._prepare_plugins(config, properties, time.time() - collection["started"])
        self._failures = session.testsfailed
        return True

    def _prepare_plugins(self, config: Any, properties: list[tuple[str, str]], age: float) -> None:
        for plugin in config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                known = plugin.global_properties
                known += [pair for pair in properties if pair not in known]
                with contextlib.suppress(AttributeError):
                    _backdate(plugin, age)


class FinalReplay(Replay):
    """Writes the files, applies the limits, and says how that went by its exit status."""

    def __init__(self, load: Loader) -> None:
        given = Restarts(load, ("RESULTS", "SCRATCH")).hidden
        super().__init__(given["RESULTS"], given["SCRATCH"])
        self._pid = os.getpid()
        self._too_little_coverage = False
        self._watch: StatusWatch | None = None
        exits.watch(self._status)

    def _prepare_plugins(self, config: Any, properties: list[tuple[str, str]], age: float) -> None:
        super()._prepare_plugins(config, properties, age)
        measuring.gather(self._scratch, config.pluginmanager.get_plugin("_cov"))

    def _status(self, leaving: exits.Exit) -> int:
        """The workers have told of whatever else could fail the run."""
        if self._failures is None or os.getpid() != self._pid:
            return leaving.status
        if self._too_little_coverage:
            return TOO_LITTLE_COVERAGE
        limit = self._collection["warning_limit"]
        if limit is not None and self._warnings > limit:
            print(f"{self._warnings} warnings, and --max-warnings allows {limit}", flush=True)
            return TOO_MANY_WARNINGS
        handed_on = leaving.status == 1 and self._failures and not leaving.chosen_by
        fails = (self._watch and self._watch.failing) or (leaving.status and not handed_on)
        return FAILED_BY_HOOK if self._is_judged and fails else 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        option = early_config.known_args_namespace
        pytest_options.take_over(option)
        if getattr(option, "cov_source", None):
            measuring.claim_children(self._scratch, self._collection["started"])
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        pytest_options.take_over(config.option)
        config.option.basetemp = None
        GuardedCache(self._scratch, config).writable = False
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if self._failures is None:
            return
        if isinstance(error, SystemExit):
            outcome.force_result(self._status(exits.requested_by(error)))
        elif error is None:
            outcome.force_result(self._status(exits.Exit(0)))
        elif self._is_judged:
            print(tracebacks.describe(error))
            outcome.force_result(FAILED_BY_HOOK)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._watch = StatusWatch(session)
        plugins = session.config.pluginmanager
        coverage: Any = plugins.get_plugin("_cov")
        if coverage and self._failures is not None:
            self._too_little_coverage = session.testsfailed > self._failures
            if plugins.has_plugin("terminalreporter"):
                self._gate.is_open = True
                coverage.pytest_terminal_summary(plugins.get_plugin("terminalreporter"))
                self._gate.is_open = False
        yield

    def pytest_internalerror(self, excrepr: object) -> None:
        self._failures = None
        print(excrepr)


class Retelling(Replay):
    """In a driver, for the plugins that it gave to pytest. The files are written already."""

    def __init__(self, scratch: str, is_excused: bool) -> None:
        super().__init__(os.path.join(scratch, "results"), scratch)
        self._collects = True
        self._is_excused = is_excused

    def _endings(self) -> Iterator[Any]:
        for result in super()._endings():
            if self._is_excused and result["ending"] not in ("passed", "skipped", "unfinished"):
                result |= {"ending": "skipped", "text": EXCUSED}
            yield result

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        pytest_options.take_over(early_config.known_args_namespace)
        early_config.known_args_namespace.cov_source = []
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        pytest_options.take_over(config.option)
        for destination in (*pytest_options.RESULT_FILES, "basetemp", "cov_source"):
            setattr(config.option, destination, None)
        GuardedCache(self._scratch, config).writable = False
        yield
