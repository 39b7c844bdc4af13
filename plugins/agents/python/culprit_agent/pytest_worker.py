"""Runs the tests that the runner asks for, and turns pytest's reports into one ending each."""

from __future__ import annotations

import faulthandler
import re
import sys
from collections.abc import Generator
from os import getpid
from typing import Any

import pytest
from _pytest import runner

from . import output, tracebacks
from .agent import Agent, Order
from .pytest_dependencies import Dependencies
from .pytest_records import Records
from .pytest_terminal import Gate

Wrapper = Generator[None, Any, None]
TIMED_OUT = re.compile(r"^E +Failed: Timeout \(?>", re.MULTILINE)


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected failure: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, (tuple, list)):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    return report.longreprtext


def _failure_text(report: pytest.TestReport) -> str:
    text: str = getattr(report, "culprit_text", None) or report.longreprtext
    if hasattr(report, "context"):
        label = str(report.head_line).removeprefix(report.location[2]).strip()
        return f"____ {label} ____\n\n{text}"
    return f"____ teardown ____\n\n{text}" if report.when == "teardown" else text


def _ending(reports: list[pytest.TestReport]) -> tuple[str, str]:
    failed = [report for report in reports if report.failed]
    if failed:
        text = "\n".join(_failure_text(report) for report in failed)
        return "timed-out" if TIMED_OUT.search(text) else "failed", text
    own = [report for report in reports if not hasattr(report, "context")]
    for report in own:
        if report.skipped:
            return "skipped", skip_reason(report)
    if any(report.when == "call" and report.passed for report in own):
        return "passed", ""
    return "skipped", "a plugin kept pytest from running it"


class _Next:
    """Stands for the next test, which is not chosen until something needs to know it."""

    def __init__(self, worker: Worker) -> None:
        self.culprit_resolve = worker.next_node

    def __bool__(self) -> bool:
        return self.culprit_resolve() is not None

    def __getattr__(self, name: str) -> object:
        return getattr(self.culprit_resolve(), name)


class Worker:
    def __init__(self, agent: Agent, gate: Gate, records: Records, needs: Dependencies) -> None:
        self._needs = needs
        self._agent = agent
        self._gate = gate
        self._records = records
        self._items: list[pytest.Item] = []
        self._item: pytest.Item | None = None
        self._next: list[Order | None] = []  # one entry, once the runner has answered
        self._missing: list[int] = []  # the prerequisites of that test which have yet to run
        self._reports: list[pytest.TestReport] = []
        self._first_failure = ""  # of the running test, whatever became of it
        self._own_fault: int | None = None
        self._set_up_by = 0  # a process id
        self.interrupted = False
        agent.on_leaving = self._leave_after_last_test

    def run(self, session: pytest.Session, skipped: dict[str, str]) -> None:
        """`skipped` gives the reason for each collector that skipped as a whole."""
        self._items = session.items
        self._resolve_next_at_teardown()
        self._report_thread_timeouts()
        while not self._must_stop(session) and (order := self._peek()):
            if order.found is not None and self._missing:
                self._run_prerequisites(self._missing, order.found)
            self._next.clear()
            self._agent.start(order)
            if order.found is not None and order.found < len(self._items):
                self._needs.begin(order.found, self._agent.first_pass)
                self._run_item(self._items[order.found])
                self._needs.end(order.found, self._agent.first_pass)
                continue
            holders = [name for name in skipped if f"{order.name}::".startswith(f"{name}::")]
            self._agent.end(*(("skipped", skipped[holders[0]]) if holders else ("absent", "")))

    def _run_prerequisites(self, missing: list[int], position: int) -> None:
        """Unreported, and before the test starts, so that it is not blamed for what they do."""
        session = self._items[position].session
        failed = session.testsfailed
        for at, following in zip(missing, [*missing[1:], position]):
            self._needs.begin(at, False)
            item = self._items[at]
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=self._items[following])
            self._agent.check_outside_tests()
        session.testsfailed = failed

    def _must_stop(self, session: pytest.Session) -> bool:
        return bool(session.shouldstop or session.shouldfail or self._agent.has_failed_enough)

    def _peek(self) -> Order | None:
        if not self._next:
            order = self._agent.next_order()
            self._next.append(order)
            self._missing = self._needs.missing(order.found) if order and order.found else []
        return self._next[0]

    def next_node(self) -> Any:
        """What pytest calls `nextitem`: teardown keeps the fixtures that it shares."""
        if not self._agent.in_charge:
            # A test's child leaves shared fixtures to its parent. pytest-forked's has its own.
            return self._item.parent if self._item and self._set_up_by != getpid() else None
        order = self._peek()
        if order is None or order.found is None or order.found >= len(self._items):
            return None
        item = self._items[min(self._missing, default=order.found)]
        return item.parent if item is self._item else item

    def _run_item(self, item: pytest.Item) -> None:
        self._item, self._reports, self._own_fault = item, [], None
        self._first_failure = ""
        self._records.begin_test()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=_Next(self))
        ending, text = _ending(self._reports)
        self._end(ending, text)

    def _end(self, ending: str, text: str) -> None:
        assert self._item and self._agent.running
        if ending in ("failed", "timed-out") or self._first_failure:
            self._print_captured()
        fault = self._own_fault or self._agent.check_test()
        # The test's own fixtures were gone and the GPU was sound, so a wider fixture did it.
        shared = fault and self._own_fault == 0 and not self._is_set_up(self._item.parent)
        if self._agent.in_charge:
            self._records.end_test(self._agent.running.position, ending)
        self._agent.end(ending, text, 0 if shared else fault, self._first_failure)
        if shared:
            self._agent.check_outside_tests()

    def _leave_after_last_test(self) -> None:
        """A session fixture may end the process when it is torn down."""
        if self._item and self._next == [None] and not self._item.session._setupstate.stack:
            self._end(*_ending(self._reports))
            self._agent.tests_over()

    def _is_set_up(self, node: Any) -> bool:
        return node in node.session._setupstate.stack

    def _print_captured(self) -> None:
        """Log records, and the output of a test that pytest-forked ran."""
        sections = dict(section for report in self._reports for section in report.sections)
        for title, content in sections.items():
            if title.startswith(("Captured log", "captured std")):
                output.say(f"---- {title} ----\n{content}\n")

    def _resolve_next_at_teardown(self) -> None:
        """Teardown hooks get the real next item, since they may compare it with None."""
        call_and_report = runner.call_and_report

        def resolving(*arguments: Any, **keywords: Any) -> pytest.TestReport:
            if isinstance(keywords.get("nextitem"), _Next):
                keywords["nextitem"] = keywords["nextitem"].culprit_resolve()
            return call_and_report(*arguments, **keywords)

        runner.call_and_report = resolving

    def _report_thread_timeouts(self) -> None:
        """pytest-timeout's thread method exits the process, which would look like a crash."""
        plugin: Any = sys.modules.get("pytest_timeout")
        original = getattr(plugin, "timeout_timer", None)

        def expire(item: pytest.Item, settings: Any) -> None:
            if original and (item is not self._item or not self._agent.in_charge):
                original(item, settings)
            elif (
                getattr(settings, "disable_debugger_detection", False) or not plugin.is_debugging()
            ):
                seconds = getattr(settings, "timeout", settings)
                faulthandler.dump_traceback(2)
                self._agent.end_with_process(
                    "timed-out", f"Timeout (>{seconds}s) from pytest-timeout"
                )

        if original:
            plugin.timeout_timer = expire

    def _check_own_work(self) -> None:
        self._own_fault = self._agent.check_test(runs_here=self._set_up_by == getpid())

    def _phase(self) -> Wrapper:
        self._gate.is_open = True
        yield
        self._gate.is_open = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Wrapper:
        self._set_up_by = getpid()
        yield from self._phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        yield from self._phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        if self._is_set_up(item):
            # Finalizers run from the back: this comes after the test's and before its module's.
            item.session._setupstate.stack[item][0].insert(0, self._check_own_work)
        yield from self._phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        self._records.attach_output(item, call.when)
        earlier = self._first_failure
        outcome = yield
        if outcome.excinfo:
            return
        report, failure = outcome.get_result(), call.excinfo
        if self._own_fault and not self._agent.in_charge:
            report.culprit_fault = self._own_fault  # pytest-forked carries it to the parent.
        # A plugin may have retried it within this hook, and changed the report.
        if report.skipped or not (report.failed or failure):
            return
        # Doctests, other kinds of item and missing fixtures explain themselves better.
        if failure and (isinstance(item, pytest.Function) or not report.longrepr):  # noqa: SIM102
            if not isinstance(failure.value, pytest.FixtureLookupError):
                report.culprit_text = tracebacks.describe(failure.value, failure.tb)
        self._first_failure = earlier or _failure_text(report)

    def pytest_warning_recorded(self, warning_message: Any, when: str) -> None:
        if when == "runtest":
            self._records.add_warning(warning_message)

    def pytest_runtest_logstart(self) -> None:
        self._reports = []  # pytest-rerunfailures starts each attempt anew, and the last counts.

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        self._own_fault = getattr(report, "culprit_fault", self._own_fault)
        if report.outcome not in (
            "passed",
            "skipped",
        ):  # such as "rerun", from pytest-forked's child
            self._first_failure = self._first_failure or _failure_text(report)
        self._records.add_report(report)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """pytest.exit() in a test fails it, since the rest would otherwise go unrun unnoticed."""
        self._gate.is_open = False
        if self._agent.running:
            self.interrupted = True
            self._end("failed", tracebacks.describe(excinfo.value))
            self._agent.tests_over()
