"""Carries pytest-benchmark's measurements from the workers to the process that saves them."""

from __future__ import annotations

import json
import sys
from types import SimpleNamespace
from typing import Any

# The members of the plugin's session that name files to write.
OUTPUTS = ("json", "save", "autosave", "histogram")


class Benchmarks:
    def __init__(self, config: Any) -> None:
        self._session: Any = getattr(config, "_benchmarksession", None)
        self._taken = 0

    def keep_from_saving(self) -> bool:
        """Whether the command asked for a file."""
        wanted = [name for name in OUTPUTS if getattr(self._session, name, None)]
        for name in wanted:
            setattr(self._session, name, None)
        return bool(wanted)

    def take_new(self) -> list[object]:
        new = self._session.benchmarks[self._taken :] if self._session else []
        self._taken += len(new)
        return [self._stored(each) for each in new if each and not each.has_error]

    def _stored(self, benchmark: Any) -> object:
        members = benchmark.as_dict(stats=False) | {"iterations": benchmark.iterations}
        encode = sys.modules["pytest_benchmark.utils"].safe_dumps
        return json.loads(encode([members, benchmark.stats.data]))

    def add(self, members: dict[str, object], data: list[float]) -> None:
        module = sys.modules["pytest_benchmark.stats"]
        benchmark = module.Metadata.__new__(module.Metadata)
        vars(benchmark).update(members, stats=module.Stats(), cprofile_stats=None)
        benchmark.fixture = SimpleNamespace(has_error=False)
        benchmark.stats.data = data
        self._session.benchmarks.append(benchmark)
        self._session.compare_fail = None  # Each worker has applied it to its own.
