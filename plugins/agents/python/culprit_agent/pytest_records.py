"""Keeps workers away from the user's result files and cache, and saves what they are made from.

In the suite's scratch folder, for pytest.c and pytest_replay.py:
  plan.json        what is to be written, from the process that listed the tests
  tests            each test's name and the argument that selects it, each ended by NUL
  collection.json  its items and its collection reports
  records/PID      one JSON object a line, from each worker of the first pass
  divided          exists if no one worker has seen the whole first pass as pytest would
  cache.json       pytest's own cache entries as the run found them
"""

from __future__ import annotations

import json
import os
import sys
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import output, pytest_limits, pytest_seeds, sharding
from .agent import Agent, Listed
from .channel import printable
from .pytest_benchmarks import Benchmarks
from .pytest_options import RESULT_FILES

if TYPE_CHECKING:
    from .measuring import Measurement

LAST_FAILED = "cache/lastfailed"
NODE_IDS = "cache/nodeids"


def _write_json(path: str, value: object) -> None:
    temporary = f"{path}.{os.getpid()}"
    with open(temporary, "w", encoding="ascii") as file:
        file.write(json.dumps(value, default=str))
    os.replace(temporary, path)


class GuardedCache:
    """Every process selects by the same --lf state, and only the first pass leaves a trace."""

    def __init__(self, scratch: str, config: pytest.Config) -> None:
        self.path = ""
        self.values: dict[str, Any] = {}
        self.writable = True
        self._snapshot = os.path.join(scratch, "cache.json")
        if not config.pluginmanager.has_plugin("cacheprovider"):
            return
        if os.path.exists(self._snapshot):
            config.option.cacheclear = False
        # pytest makes the cache and reads it in one hook, so there is no later moment.
        original = vars(pytest.Cache)["for_config"]

        def for_config(*arguments: Any, **keywords: Any) -> Any:
            pytest.Cache.for_config = original  # type: ignore[method-assign]
            return self._guard(pytest.Cache.for_config(*arguments, **keywords))

        pytest.Cache.for_config = for_config  # type: ignore[method-assign]

    def _guard(self, cache: Any) -> Any:
        self.path = str(cache._getvaluepath(LAST_FAILED))
        read, self.write = cache.get, cache.set
        if not os.path.exists(self._snapshot):
            found = {LAST_FAILED: read(LAST_FAILED, {}), NODE_IDS: read(NODE_IDS, [])}
            _write_json(self._snapshot, found)
        with open(self._snapshot, encoding="ascii") as file:
            self.values = json.load(file)

        def get(key: str, default: object) -> object:
            if key in self.values:
                return json.loads(json.dumps(self.values[key]))
            return read(key, default)

        def set_value(key: str, value: object) -> None:
            if key in self.values or not self.writable:
                self.values[key] = value
            else:
                self.write(key, value)

        cache.get, cache.set = get, set_value
        return cache


class Records:
    def __init__(self, agent: Agent, is_retold: bool) -> None:
        self._agent = agent
        self._is_retold = is_retold  # to the plugins of a driver
        self._started = time.time()
        self._wanted = False
        self._coverage: Measurement | None = None
        self._collection: list[pytest.CollectReport] = []
        self._reports: list[pytest.TestReport] = []
        self._warnings: list[object] = []
        self._path: str | None = None
        self._judged = False
        self._warning_limit: int | None = None

    def before_imports(self, option: Any) -> None:
        by_plugin = getattr(option, "cov_source", None) and not getattr(option, "no_cov", False)
        if by_plugin or "coverage.cmdline" in sys.modules:
            from .measuring import Measurement

            self._coverage = Measurement(self._agent.scratch)

    def pytest_load_initial_conftests(self) -> None:
        """Comes after pytest-cov's, and before the conftests are imported."""
        if self._coverage:
            self._coverage.restore_variable()

    def before_configure(self, config: pytest.Config) -> None:
        self._config = config
        self._cache = GuardedCache(self._agent.scratch, config)
        self._cache.writable = not self._agent.on_trunk
        option = config.option
        for destination in RESULT_FILES:
            if getattr(option, destination, None):
                self._wanted = True
                # record_testsuite_property needs the JUnit plugin to be there.
                setattr(option, destination, os.devnull if destination == "xmlpath" else None)
        if not self._wanted:
            option.tbstyle = "native"  # The cheapest; the runner's text does not come from it.
        if self._coverage:
            self._coverage.adopt(config.pluginmanager.get_plugin("_cov"))

    def after_collection(self, needs: dict[int, list[int]]) -> None:
        self._needs = needs
        self._benchmarks = Benchmarks(self._config)
        self._warning_limit = pytest_limits.take_warning_limit(self._config)
        self._wanted |= self._benchmarks.keep_from_saving() or self._warning_limit is not None
        self._judged = pytest_limits.project_judges_run(self._config)

    def add_collection_report(self, report: pytest.CollectReport) -> None:
        self._collection.append(report)

    def _serialized(self, report: object) -> object:
        config = self._config
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        data.pop("culprit_text", None)
        return data

    def _settle_cache(self, session: pytest.Session) -> None:
        """Has pytest work out its entries as they stand after collection."""
        plugins: Any = self._config.pluginmanager
        if plugins.has_plugin("lfplugin"):
            plugins.get_plugin("lfplugin").pytest_sessionfinish(session)
            plugins.get_plugin("nfplugin").pytest_sessionfinish()

    def _write_tests(self, session: pytest.Session, tests: list[Listed]) -> None:
        folder = os.path.join(self._config.invocation_params.dir, "")
        files = [str(item.path) for item in session.items]
        files += [test.file for test in tests[len(files) :]]
        with open(os.path.join(self._agent.scratch, "tests"), "wb") as out:
            for test, file in zip(tests, files):
                _, separator, rest = test.name.partition("::")
                argument = file.removeprefix(folder) + separator + rest
                out.write(f"{printable(test.name)}\0{printable(argument)}\0".encode())

    def write_plan(self, session: pytest.Session, tests: list[Listed], jobs: int) -> None:
        replay = self._wanted or self._coverage is not None
        options = vars(self._config.option)
        self._write_tests(session, tests)
        self._settle_cache(session)
        plan = {
            "replay": replay,
            "replay_if_divided": self._judged,
            "retold": self._is_retold,
            "needs": self._needs,
            "seeds": pytest_seeds.publish(self._config.option, self._agent.on_trunk),
            "count": len(tests),
            "parallel": bool(jobs),
            "shards": [f"--{name}".replace("_", "-") for name in sharding.settings(options)],
            "paths": self._config.option.file_or_dir or [],
            "last_failed_path": self._cache.path,
            "last_failed": self._cache.values.get(LAST_FAILED, {}),
        }
        _write_json(os.path.join(self._agent.scratch, "plan.json"), plan)
        if replay or self._judged or self._is_retold:
            collection = {
                "names": [item.nodeid for item in session.items],
                "locations": [item.location for item in session.items],
                "reports": [self._serialized(report) for report in self._collection],
                "started": self._started,
                "judged": self._judged,
                "warning_limit": self._warning_limit,
            }
            _write_json(os.path.join(self._agent.scratch, "collection.json"), collection)

    def become_worker(self, session: pytest.Session) -> None:
        agent = self._agent
        self._cache.writable = agent.first_pass
        if self._coverage:
            plugin = self._config.pluginmanager.get_plugin("_cov")
            self._coverage.become_worker(plugin, agent.first_pass)
        agent.on_abandon = self.close
        if not agent.first_pass:
            return
        is_first = not agent.rank and self._is_first_worker()
        if not agent.rank and (not is_first or hasattr(self._config, "workerinput")):
            Path(agent.scratch, "divided").touch()
        if self._cache.path and is_first:
            self._settle_cache(session)
            self._cache.write(NODE_IDS, self._cache.values[NODE_IDS])
        folder = os.path.join(agent.scratch, "records")
        if (self._wanted or self._judged or self._is_retold) and not agent.rank:
            os.makedirs(folder, exist_ok=True)
            self._path = os.path.join(folder, str(os.getpid()))

    def _is_first_worker(self) -> bool:
        try:
            os.mkdir(os.path.join(self._agent.scratch, "first-worker"))
        except FileExistsError:
            return False
        return True

    def begin_test(self) -> None:
        if self._path:
            self._reports, self._warnings = [], []
            self._benchmarks.take_new()
            output.take_copies()

    def attach_output(self, item: pytest.Item, when: str) -> None:
        if self._path:
            for stream, text in output.take_copies().items():
                item.add_report_section(when, stream, text)

    def add_report(self, report: pytest.TestReport) -> None:
        if self._path:
            self._reports.append(report)

    def add_warning(self, warning: warnings.WarningMessage) -> None:
        if self._path:
            self._warnings.append(pytest_limits.stored_warning(warning))

    def _append(self, record: dict[str, object]) -> None:
        assert self._path
        with open(self._path, "a", encoding="ascii") as file:
            file.write(json.dumps(record, default=str) + "\n")

    def end_test(self, position: int, ending: str) -> None:
        if self._path:
            reports = [self._serialized(report) for report in self._reports]
            record = {"position": position, "ending": ending, "time": time.time()}
            record |= {"warnings": self._warnings, "benchmarks": self._benchmarks.take_new()}
            self._append({**record, "reports": reports})
        if self._coverage:
            self._coverage.checkpoint()

    def close(self) -> None:
        if self._coverage:
            self._coverage.save()
        if self._path:
            for plugin in self._config.pluginmanager.get_plugins():
                if type(plugin).__name__ == "LogXML":
                    self._append({"properties": plugin.global_properties})
