"""A copy of a driver: it passes over the calls before the wanted one, and runs tests in that."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import sys
import weakref
from collections.abc import Iterator
from os import _exit
from typing import TYPE_CHECKING, Any, NoReturn

from ..agent import VARIABLES, Agent
from ..channel import Channel
from ..layout import AGENTS
from . import calls, serving, telling
from .asking import Record, place_of
from .calls import Call
from .handover import Handover
from .restraint import Restraint
from .role import Role
from .steps import Step

if TYPE_CHECKING:
    from .role import Native

OWN_VARIABLES = ("CALL", "RECORD", "INSISTS", "RESULTS")
STAND_IN = 'cat "$1"; cat "$2" >&2; exit "$3"'


def _key(words: list[str]) -> list[str]:
    return [calls.steady(word) for word in words]


def _text_file(text: str) -> str:
    path = os.path.join(AGENTS, f"output-{os.urandom(8).hex()}")
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
    return path


class Copy(Role):
    def __init__(self) -> None:
        names = (*VARIABLES, *OWN_VARIABLES)
        self._given = {name: os.environ.pop(f"CULPRIT_{name}", "") for name in names}
        self._label, self._on_trunk = self._given["CALL"], bool(self._given["ON_TRUNK"])
        self._insists = bool(self._given["INSISTS"])
        self._record = self._load_record()
        self._is_first = self._on_trunk and self._claim_tree()
        self._is_pool = self._label.startswith("pool:")
        is_in_child = self._is_pool or self._label.count(":") > 1
        self._handover = Handover() if is_in_child and not self._given["RESULTS"] else None
        self._agent = None if is_in_child or self._given["RESULTS"] else self._new_agent()
        super().__init__()
        self._restraint: Restraint | None = None
        self._unrepeated = list(self._record.steps) if self._record else []
        self._folders = list(self._record.folders) if self._record and not self._on_trunk else []
        self._is_past_tests = False
        self.told: telling.Endings | None = None
        self.pool: serving.PoolWorker | None = None
        atexit.register(self._miss)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_agent": None, "_restraint": None}

    def _load_record(self) -> Record | None:
        """There is none for `culprit repro`, where no original has gone before."""
        if not self._given["RECORD"]:
            return None
        with open(os.path.join(place_of(self._given["RECORD"]), "record"), "rb") as file:
            record: Record = pickle.load(file)
        return record

    def _claim_tree(self) -> bool:
        """The first copy on trunk does there what the original did in the checkout."""
        with contextlib.suppress(FileExistsError):
            os.mkdir(os.path.join(self._given["SCRATCH"], "first-copy"))
            return True
        return False

    def _pass_variables(self, *names: str) -> None:
        os.environ.update({f"CULPRIT_{name}": self._given[name] for name in names})

    def _new_agent(self) -> Agent:
        self._pass_variables(*VARIABLES)
        return Agent(lambda words, variables: None)

    def begin(self) -> None:
        if self._record:
            tree: Any = sys.modules.get("culprit_tree")
            has_server = any(step.has_started and step.status is None for step in self._unrepeated)
            own = [tree.SLOT] if tree and self._is_first else []
            self._restraint = Restraint(self, own, has_server)

    @property
    def is_setting_up(self) -> bool:
        """In the wanted pool. No process of the original's may have run its initializer yet."""
        return self._is_pool and os.getpid() != self.pid and not self._is_aside

    @property
    def _is_aside(self) -> bool:
        """Whatever the driver does now, the wanted tests do not depend on it."""
        return self._is_past_tests or self.told is not None

    @contextlib.contextmanager
    def past_tests(self) -> Iterator[None]:
        """For code of the driver that must run after tests. The original will run it too."""
        before = self.has_left, self.is_testing
        self.has_left, self.is_testing, self._is_past_tests = False, False, True
        if self._restraint:
            self._restraint.resume()
        try:
            yield
        finally:
            (self.has_left, self.is_testing), self._is_past_tests = before, False
            if self._restraint and self.has_left:
                self._restraint.lift()

    def refuse(self, reason: str) -> NoReturn:
        if self._restraint:
            self._restraint.lift()
        if self._given["CHANNEL"]:
            Channel(self._given["CHANNEL"], self._given["STAMP"], None).send("refused", text=reason)
        _exit(2)

    def _miss(self) -> None:
        if not self.has_left and os.getpid() == self.pid:
            error = getattr(sys, "last_value", None)
            ending = f"fails with {error!r}" if error else "ends"
            self.refuse(f"started again, the driver {ending} before it makes the same call")

    def object_to(self, deed: str) -> None:
        """Returns if the deed is to be done all the same."""
        if self._is_past_tests:
            raise PermissionError(f"only the driver itself {deed}")
        if not self._insists:
            self.refuse(f"before its tests the driver {deed}, which must not happen twice")

    def _recorded(self, step: Step, folder: Any = None) -> Step | None:
        """What stands for the program, or None if it is to run."""
        words = [*step.words, os.fsdecode(folder or "")]
        made = self._restraint.made if self._restraint else []
        if not self._restraint or any(path in word for path in made for word in words):
            return None
        for known in [] if self._is_aside else self._unrepeated:
            if _key(known.words) == _key(step.words) and known.output:
                self._unrepeated.remove(known)
                return known if known.has_started else None
        # Of a task that has it and is the wanted one, the record would know.
        if self._is_aside or (os.getpid() != self.pid and not self._is_pool):
            step.status = 0
            return step
        self.object_to(f"runs `{' '.join(step.words)[:80]}`")
        return None

    def start_program(
        self, start: Native, process: Any, args: Any, *more: Any, **options: Any
    ) -> None:
        step = self._recorded(Step(args), options.get("cwd"))
        if step is None or step.output is None:
            start(process, args, *more, **options)
            return
        files = map(_text_file, step.output)
        words = ["/bin/sh", "-c", STAND_IN, "sh", *files, str((step.status or 0) % 256)]
        kept = {
            name: options[name] for name in options.keys() - {"shell", "executable", "cwd", "env"}
        }
        start(process, ["sleep", "1000000"] if step.status is None else words, **kept)
        process.args = args

    def run_shell(self, system: Native, line: Any) -> Any:
        step = self._recorded(Step(line))
        return step.status if step else system(line)

    def make_folder(self, make: Native, *arguments: Any, **keywords: Any) -> Any:
        """The original may look there for what its tests leave."""
        if self._folders and os.path.isdir(path := self._folders.pop(0)):
            return path
        if self._restraint and not any(arguments[2:]) and not keywords.get("dir"):
            return make(*arguments[:2], **{**keywords, "dir": AGENTS})
        return make(*arguments, **keywords)

    def _is_wanted(self, call: Call) -> bool:
        if not self._record:
            return call.label == self._label
        wanted = self._record.call
        if not self._on_trunk and call.selection != wanted.selection:
            return False
        return call.occurrence == wanted.occurrence and call.is_like(wanted)

    def leave_driver(self, call: Call) -> Call:
        """Gives the call as it is to be made: on trunk, that is trunk's own."""
        if self._handover and not self._handover.claim():
            _exit(0)
        self.has_left = self.is_testing = True
        if self._restraint:
            self._restraint.lift()
        if not self._record or self._on_trunk:
            return call
        self._drop_clean_up(self._record.folders)
        os.environ.update(self._record.call.variables)
        os.chdir(self._record.call.folder)
        with contextlib.suppress(FileExistsError):
            link = os.path.join(place_of(self._given["RECORD"]), "scratch")
            os.symlink(self._given["SCRATCH"], link)
        return self._record.call

    @property
    def agent(self) -> Agent:
        self._agent = self._agent or self._new_agent()
        return self._agent

    @property
    def goes_on(self) -> bool:
        """The user has asked for a driver to be followed that needs its tests in its process."""
        return bool(self._record and self._record.uses_memory)

    def _drop_clean_up(self, folders: list[str]) -> None:
        """What the driver would remove as it ends is the original's."""
        finalize: Any = weakref.finalize
        for finalizer in list(finalize._registry):
            path = getattr((finalizer.peek() or [None])[0], "name", None)
            if isinstance(path, str) and path in folders:
                finalizer.detach()

    def take_pytest(self, call: Call, native: Native, plugins: list[object]) -> Any:
        import pytest

        if not self._is_wanted(call):
            return pytest.ExitCode.OK
        words = self.leave_driver(call).words
        if self._given["RESULTS"]:
            self._pass_variables("RESULTS", "SCRATCH")
            serving.write_pytest_files(native, words, plugins)
        return serving.serve_pytest(self.agent, native, words, plugins, self.goes_on)

    def take_suite(self, call: Call, native: Native, suite: Any, result: Any) -> Any:
        if self.pool:
            return self.pool.run(suite, result)
        if self.told is not None or not self._is_wanted(call):
            return self.natively(telling.tell, suite, result, telling.all_passed(suite))
        self.leave_driver(call)
        return serving.serve_suite(self.agent, suite, result, self.goes_on)

    def take_map(self, call: Call, send: Native, function: Native, suites: list[Any]) -> Any:
        if not self._is_wanted(call):
            return send(telling.Told(function), [(suite, {}) for suite in suites])
        with contextlib.suppress(Exception):
            sent = send(serving.PoolTask(function, call), [suites])
            list(sent.get() if hasattr(sent, "get") else sent)
        self.refuse("the driver's pool ended before it ran a suite")
