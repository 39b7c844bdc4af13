"""The driver that the script started. It hands each call to the runner, and is told the results."""

from __future__ import annotations

import atexit
import os
import sys

from .role import Role
from .steps import Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .calls import Call
    from .role import Native


class Original(Role):
    def __init__(self) -> None:
        super().__init__()
        with open("/proc/self/cmdline", "rb") as file:
            self.command = os.fsdecode(file.read()).split("\0")[:-1]
        self.start_folder = os.path.realpath("/proc/self/cwd")
        self.folders: list[str] = []  # temporary ones
        self.told: dict[str, Any] | None = None  # in a pool's task: the results to pass on
        self.owes_failure = False  # a test has ended the process that it ran in

    def begin(self) -> None:
        atexit.register(self._end)

    def _end(self) -> None:
        """A driver may ignore a failed test, but could not have outlived a crash."""
        if self.owes_failure and os.getpid() == self.pid:
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            finally:
                os._exit(1)

    def start_program(
        self, start: Native, process: Any, args: Any, *more: Any, **options: Any
    ) -> None:
        try:
            start(process, args, *more, **options)
        except OSError:
            self.steps.append(Step(args))
            self.steps[-1].has_started = False
            raise
        self.steps.append(Step(args, process))
        if process.stdout or process.stderr:
            self.steps[-1].output = None

    def run_shell(self, system: Native, line: Any) -> Any:
        status = system(line)
        self.steps.append(Step(line))
        self.steps[-1].status = status
        return status

    def make_folder(self, make: Native, *arguments: Any, **keywords: Any) -> Any:
        path = make(*arguments, **keywords)
        self.folders.append(os.fsdecode(path))
        return path

    def take_pytest(self, call: Call, native: Native, plugins: list[object]) -> Any:
        import pytest

        from . import asking, obstacles

        objects = [plugin for plugin in plugins if not isinstance(plugin, str)]
        in_memory = obstacles.in_plugins(objects) or obstacles.in_rest(objects, set())
        answer = asking.ask(self, call, in_memory)
        if answer is None:
            return self.natively(native, args=call.words, plugins=plugins)
        if objects and os.path.exists(os.path.join(answer.scratch, "results")):
            from ..pytest_replay import Retelling

            told = [*plugins, Retelling(answer.scratch, is_excused=not answer.status)]
            self.natively(native, args=call.words, plugins=told)
        sys.stdout.write(answer.summary)
        return pytest.ExitCode(answer.status)

    def take_suite(self, call: Call, native: Native, suite: Any, result: Any) -> Any:
        from . import asking, calls, obstacles, telling

        told = self.told
        if told is None:
            kinds = set(map(type, calls.cases_in(suite)))
            answer = asking.ask(self, call, obstacles.in_rest([], kinds))
            if answer is None:
                return self.natively(native, suite, result)
            (told,) = telling.read(answer, [suite])
        return self.natively(telling.tell, suite, result, told)

    def take_map(self, call: Call, send: Native, function: Native, suites: list[Any]) -> Any:
        from . import asking, telling

        answer = asking.ask(self, call, "")
        if answer is None:
            return send(telling.Native(function), suites)
        return send(telling.Told(function), list(zip(suites, telling.read(answer, suites))))
