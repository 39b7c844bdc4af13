"""One pytest process from start to end: options, collection, becoming a worker, the exit."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

import pytest
from _pytest.capture import DontReadFromInput
from _pytest.config import ConftestImportFailure

from . import callers, exits, output, pytest_ending, pytest_options, pytest_seeds, tracebacks
from .agent import Agent, Listed
from .pytest_dependencies import Dependencies
from .pytest_identity import Identity
from .pytest_records import Records
from .pytest_terminal import Gate
from .pytest_worker import Worker, Wrapper, skip_reason


def _listed(item: pytest.Item, root: str, follows: bool) -> Listed:
    file, line, _ = item.location
    path = os.path.normpath(os.path.join(root, file))
    return Listed(item.nodeid, path, (line or 0) + 1, follows=follows)


def _last_frame(self: pytest.Function, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
    return excinfo.traceback[-1:]


def _obstacle_in_callers() -> str:
    caller = callers.caller_that_goes_on()
    return caller and f"{os.path.relpath(caller)} goes on after its tests"


def _obstacle_in_plugins(config: pytest.Config) -> str:
    # Forks would share what such a conftest starts, and the first to finish would end it.
    for plugin in config.pluginmanager.get_plugins():
        file = str(getattr(plugin, "__file__", ""))
        hooks = ("pytest_sessionstart", "pytest_sessionfinish")
        if file.endswith("conftest.py") and all(hasattr(plugin, hook) for hook in hooks):
            return f"{os.path.relpath(file, config.rootpath)} pairs {' with '.join(hooks)}"
    return ""


class _LoopGuard:
    """Present until the agent has the loop. A plugin with its own runs tests in its own order."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def refuse(self, config: pytest.Config) -> NoReturn:
        modules = {
            hook.function.__module__ for hook in config.hook.pytest_runtestloop.get_hookimpls()
        }
        names = {name.partition(".")[0] for name in modules} - {
            "_pytest",
            "pytest_cov",
            __package__,
        }
        self._agent.refuse(
            f"{' or '.join(sorted(names)) or 'a plugin'} runs the tests in a loop of its own "
            "(pytest_runtestloop), which cannot be followed; use --framework command"
        )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self.refuse(item.config)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        outcome = yield
        if not outcome.excinfo and session.config.pluginmanager.is_registered(self):
            self.refuse(session.config)


class Session:
    def __init__(self, agent: Agent, obstacle: str | None = None, is_retold: bool = False) -> None:
        """A driver's copy knows the `obstacle` to forking, and if reports are to be retold."""
        self._agent = agent
        self._obstacle = obstacle
        self._gate = Gate()
        self._guard = _LoopGuard(agent)
        self._records = Records(agent, is_retold)
        self._identity = Identity(agent)
        self._wishes = pytest_options.Wishes()
        self._root = ""
        self._skipped: dict[str, str] = {}
        self._worker: Worker | None = None
        self._status: pytest_ending.StatusWatch | None = None

    def pytest_addoption(self, pluginmanager: pytest.PytestPluginManager) -> None:
        pluginmanager.register(self._records, "culprit-records")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        option = early_config.known_args_namespace
        early_config.add_cleanup(self._refuse_bad_arguments)
        self._refuse_flags(option)
        self._identity.before_imports(pytest_options.take_over(option).jobs)
        self._records.before_imports(option)
        # Captured output is lost in a crash, and the runner attributes output by itself.
        if getattr(option, "capture", None) in ("fd", "sys"):
            sys.stdin = DontReadFromInput()
            self._agent.hides_output = True
        option.capture = "no"
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if isinstance(error, ConftestImportFailure):
            name = os.path.relpath(error.path, early_config.rootpath)
            text = tracebacks.describe(error.__cause__ or error)
            self._agent.collection_error(name, text, str(error.path))
            self._agent.serve_nothing()

    def _refuse_flags(self, option: Any) -> None:
        refusal = pytest_options.refusal(option)
        if refusal:
            self._agent.refuse(refusal)

    def _refuse_bad_arguments(self) -> None:
        """No hook is told when parsing fails, but clean-ups run while the error is handled."""
        error = sys.exc_info()[1]
        if isinstance(error, pytest.UsageError) and not self._agent.has_collection_errors:
            lines = "\n".join(map(str, error.args)).strip().splitlines()
            problems = [line.partition(": error: ")[2] for line in lines if ": error: " in line]
            self._agent.refuse("pytest: " + "; ".join(problems or lines))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self._refuse_flags(config.option)
        self._wishes = pytest_options.take_over(config.option)
        pytest_seeds.choose(config.option, self._agent.on_trunk)
        if self._agent.on_trunk:
            pytest_options.drop_sharding(config)
        self._records.before_configure(config)
        self._identity.before_configure(config)
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if self._worker is None:
            if error and self._agent.has_collection_errors:
                self._agent.serve_nothing()  # A test was named in a file that does not import.
            return
        status = 0 if error else int(outcome.get_result())
        if self._agent.running or status == pytest.ExitCode.INTERNAL_ERROR:
            return
        if isinstance(error, SystemExit):
            self._account_for(exits.requested_by(error))
        elif error:
            self._agent.process_error("pytest's clean-up", tracebacks.describe(error))
        elif not self._worker.interrupted:
            self._account_for(exits.Exit(status))
        self._agent.finish()
        # A launcher would end the other ranks before they had finished.
        outcome.force_result(0)

    def _account_for(self, leaving: exits.Exit) -> None:
        status = self._status.failing if self._status else 0
        if leaving.status != pytest.ExitCode.NO_TESTS_COLLECTED and not status:
            status = 0 if self._agent.account_for(leaving) else leaving.status
        if status:
            text = f"a hook or plugin made pytest exit with status {status}"
            self._agent.process_error("pytest exit status", text)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._gate.install(session.config)
        session.config.pluginmanager.register(self._guard, "culprit-guard")
        self._root = str(session.config.rootpath)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        if self._agent.on_trunk and not pytest_options.narrow_to_existing(session.config):
            return True
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self._agent.hazards.loading(collector.nodeid)
        outcome = yield
        if is_file:
            self._agent.hazards.loaded(collector.nodeid, True)
        call = None if outcome.excinfo else getattr(outcome.get_result(), "call", None)
        if call and call.excinfo:
            error = call.excinfo.value
            if isinstance(error, (collector.CollectError, ConftestImportFailure)):
                error = error.__cause__
            if error:
                outcome.get_result().culprit_text = tracebacks.describe(error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            text = getattr(report, "culprit_text", None) or report.longreprtext
            self._agent.collection_error(
                report.nodeid or "collection", text, self._file(report.nodeid)
            )
        elif report.skipped:
            self._skipped[report.nodeid] = skip_reason(report)
        if not report.passed:
            self._records.add_collection_report(report)

    def _file(self, node: str) -> str:
        path = os.path.join(self._root, node.partition("::")[0])
        return path if os.path.isfile(path) else ""

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Stands just before pytest's own loop, so other plugins' come first, as they would."""
        config, agent = session.config, self._agent
        if config.option.collectonly:  # A plugin's way of turning pytest's loop off.
            self._guard.refuse(config)
        config.pluginmanager.unregister(self._guard)
        followers = pytest_options.gather_units(self._wishes, session.items)
        needs = Dependencies(session.items, agent.scratch)
        needs.keep_together(followers, bool(self._wishes.jobs))
        self._records.after_collection(needs.needs)
        tests = [
            _listed(item, self._root, follows) for item, follows in zip(session.items, followers)
        ]
        for name, reason in self._skipped.items():
            tests.append(Listed(name, self._file(name), 0, reason))
        agent.on_listed = lambda: self._records.write_plan(session, tests, self._wishes.jobs)
        agent.on_dismissed = config._ensure_unconfigure
        self._identity.after_collection()
        obstacle = _obstacle_in_callers() if self._obstacle is None else self._obstacle
        if obstacle:
            agent.forgo_preloading()
        obstacle = obstacle or _obstacle_in_plugins(config)
        agent.await_work(tests, self._wishes.jobs, self._wishes.stop_after, obstacle)
        if agent.forked:
            pytest_ending.adapt_to_fork(config, agent.ending)
        if not agent.first_pass:
            # Nothing shows pytest's own account of a rerun, and it costs more than a quick test.
            config.option.tbstyle = "no"
            pytest.Function._traceback_filter = _last_frame  # type: ignore[method-assign]
        self._identity.become_worker(config)
        self._records.become_worker(session)
        self._worker = Worker(agent, self._gate, self._records, needs)
        config.pluginmanager.register(self._worker, "culprit-worker")
        self._worker.run(session, self._skipped)
        agent.tests_over()
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        self._status = pytest_ending.StatusWatch(session)
        yield
        self._records.close()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not self._agent.running:
            output.say(tracebacks.describe(excinfo.value))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        output.say(tracebacks.describe(excinfo.value))
