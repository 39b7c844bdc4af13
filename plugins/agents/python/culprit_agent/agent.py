"""The conversation with the runner, whatever the framework."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import os
import re
import signal
from os import _exit, getpid
from typing import Any, Callable, NamedTuple, NoReturn

from . import exits, forking, libc, output, sharding, slow_exit, tracebacks, variables
from .channel import Channel, Control, printable
from .crashes import NativeStacks
from .ending import Ending, run_exit_handlers
from .examples import Examples
from .exits import Exit, exit_now
from .fence import Fence, Place
from .garbage import RareCollections
from .generators import Generators, run_seed
from .hazards import Hazards
from .preloads import ImportLog, preload
from .restarts import Loader, Restarts

VARIABLES = (
    "CHANNEL",
    "STAMP",
    "CONTROL",
    "RANKED",
    "ON_TRUNK",
    "SWITCHES",
    "SCRATCH",
    "CRASH_DIR",
    "DRAW",
    "PRELOAD",
)
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID")
STATED_LIMIT = r"(?m)^(?:E +Failed: )?Timeout \(?>(\d+(?:\.\d+)?(?:e[+-]\d+)?)s"
TESTS_PER_MESSAGE = 500
TESTS_FAILED = 1  # the exit status, in both frameworks


class Listed(NamedTuple):
    name: str
    file: str
    line: int
    skipped: str | None = None
    follows: bool = False  # goes to the worker of the test before it


class Order(NamedTuple):
    """A test that the runner asked for."""

    id: int
    name: str
    position: int  # in the first listing
    found: int | None  # in this process's listing


def _rank() -> int:
    names = ("RANK",) if "TORCHELASTIC_RUN_ID" in os.environ else RANK_VARIABLES
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdigit()), 0)


def _limit(ending: str, text: str) -> dict[str, float]:
    """The time limit that pytest-timeout's message states."""
    stated = re.search(STATED_LIMIT, text) if ending == "timed-out" else None
    return {"limit": float(stated[1])} if stated else {}


def _nothing() -> None:
    pass


class Agent:
    def __init__(self, load: Loader, is_fresh: bool = False) -> None:
        """Takes charge of the process, and hides the runner from its children.

        `is_fresh`: nothing of the suite's has run yet, so forks of this moment are as good as new.
        """
        self._collections = RareCollections()
        self._restarts = Restarts(load, VARIABLES)
        given = self._restarts.hidden
        self.scratch = given["SCRATCH"]
        self.rank = _rank() if given["RANKED"] == "1" else None
        self.forked = False  # after collection
        self._may_hurry = False  # to its exit, where no failure would be reported
        self.first_pass = False
        self.slot = 0  # which of the run's workers this is
        self.slots = 1
        self.running: Order | None = None
        self.fence = Fence()
        self.ending = Ending()
        # For the framework: once the tests are listed, before the server exits, and before any
        # exit that skips the framework's own ending.
        self.on_listed: Callable[[], None] = _nothing
        self.on_dismissed: Callable[[], None] = _nothing
        self.on_abandon: Callable[[], None] = _nothing
        # For the framework: the suite is leaving in a test, which may be over but for its `end`.
        self.on_leaving: Callable[[], None] = _nothing
        self.hides_output = False  # natively, the framework captures what tests print
        self.failures = 0
        self._is_done = self._only_tidies = False
        self._stop_after = 0
        self._tests: list[Listed] = []
        self._positions: dict[str, list[int]] = {}
        self._collection_errors: dict[str, dict[str, str]] = {}
        self._channel = Channel(given["CHANNEL"], given["STAMP"], self.rank)
        self._native_stacks = NativeStacks(given["CRASH_DIR"], self._channel.fileno())
        self._greet(given["CONTROL"])
        libc.buffer_stdout_by_line()
        # Otherwise torch.cuda.is_available() starts CUDA, and no fork can use it.
        os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
        variables.watch(given["CRASH_DIR"], sharding.settings(os.environ))
        self.on_trunk = bool(given["ON_TRUNK"])
        for name in sharding.settings(os.environ) if self.on_trunk else ():
            del os.environ[name]
        self._draw = int(given["DRAW"] or 0)
        seed = None if self._draw < 0 else run_seed(self._draw)
        self._generators = Generators(seed) if seed is not None and self.rank is None else None
        Examples(self.on_trunk, self.scratch)
        if given["SWITCHES"]:
            from .switches import Switches

            Switches(given["SWITCHES"].split(","), self.note)
        self.hazards = Hazards(self.fence)
        exits.watch(self._review_exit)
        slow_exit.note_where_threads_start()
        if given["PRELOAD"]:
            self._preload()
        self._imports = ImportLog(self.hazards) if is_fresh and not given["PRELOAD"] else None

    def _preload(self) -> None:
        """Returns in each fork, which goes on to collect the suite."""
        preload(self._control.receive()["recipe"], self.hazards)
        self._pid = getpid()
        self.send("ready", forkable=True)
        with libc.children_unheard():
            while (command := self._control.receive())["command"] == "fork":
                if self._fork(command):
                    break
            else:
                run_exit_handlers()
                exit_now(0)
        self.ending.become_worker(False, _nothing)
        names = ("channel", "stamp", "control")
        self._restarts.follow_fork({"PRELOAD": "", **{n.upper(): command[n] for n in names}})

    def forgo_preloading(self) -> None:
        if self._imports:
            self._imports.stop()
        self._imports = None

    def _greet(self, control: str) -> None:
        self._pid = getpid()
        self._control: Control = Control(control)
        output.connect(self._channel.fileno())
        self._native_stacks.watch_this_process()
        self._dump_stacks_to_channel()
        libc.allow_debuggers()
        self.send("hello")

    def _dump_stacks_to_channel(self) -> None:
        self._stacks_fd = self._channel.fileno()
        faulthandler.enable(self._stacks_fd, all_threads=True)
        faulthandler.register(signal.SIGRTMIN + 4, self._stacks_fd, all_threads=True)

    @property
    def in_charge(self) -> bool:
        """False in a process that a test or a plugin has forked."""
        return getpid() == self._pid

    @property
    def has_handed_over(self) -> bool:
        """A child with the same command has been the agent in this one's place."""
        return self._restarts.handed_over

    @property
    def has_collection_errors(self) -> bool:
        return bool(self._collection_errors)

    def send(self, event: str, **members: object) -> None:
        self._stop_stray_child()
        self._channel.send(event, **members)

    def _stop_stray_child(self, failure: str = "") -> None:
        """A test forked and returned twice. Its parent may be waiting to hear how that went."""
        if not self.in_charge:
            output.say(failure)
            exit_now(TESTS_FAILED if failure else 0)

    def note(self, text: str) -> None:
        if self.in_charge:
            self.send("note", text=text)

    def refuse(self, text: str) -> NoReturn:
        output.flush()
        self.send("refused", text=text)
        exit_now(2)

    def collection_error(self, name: str, text: str, file: str = "") -> None:
        self._stop_stray_child(text)
        self._collection_errors[name] = {"text": text, "file": file} if file else {"text": text}

    def process_error(self, name: str, text: str) -> None:
        self._stop_stray_child(text)
        self.failures += 1
        output.flush()
        self.send("entry", scope="process", name=name, text=text)

    def await_work(
        self, tests: list[Listed], jobs: int = 0, stop_after: int = 0, obstacle: str = ""
    ) -> None:
        """Ends collection. Returns in each process that is to run tests, be it this or a fork."""
        self._restarts.stop()
        if self.has_handed_over:
            output.say("culprit: the suite ran its own command again, and then went on itself\n")
            exit_now(1)
        self._collections.imports_over()
        self.ending.imports_over()
        if self._generators:
            self._generators.imports_over()
        self._tests = tests
        for position, test in enumerate(tests):
            self._positions.setdefault(printable(test.name), []).append(position)
        self._report_collection()
        self.check_outside_tests()
        # A script may have more to tidy after its tests, and ranks wait for each other at exit.
        ends_with_tests = not obstacle and self.rank is None
        # The suite must neither reap the server's children nor hear of them.
        with libc.children_unheard():
            obstacle = self.hazards.verdict() or obstacle
            ready: dict[str, object] = {"jobs": jobs, "stop_after": stop_after}
            ready["hides_output"] = self.hides_output
            ready["forkable"] = self.rank is None and not obstacle
            ready["exclusive"] = not ends_with_tests or self.hazards.is_exclusive()
            ready["serves"] = self.hazards.serves()
            if obstacle and self.rank is None:
                ready["reason"] = obstacle
                if self._imports and libc.AVAILABLE:
                    ready["recipe"] = self._imports.recipe()
            self.forgo_preloading()
            command = self._stand_by(ready)
        if command["command"] == "stop":
            self._dismiss()
        self.first_pass = bool(command.get("first_pass"))
        self._may_hurry = not command.get("exit_counts") and ends_with_tests
        if self.forked:
            self.ending.become_worker(bool(command.get("exit_counts")), self.check_outside_tests)
        elif self._generators and not self._draw:
            self._generators.release()
        self._stop_after = stop_after if self.first_pass else 0
        self.slot, self.slots = command.get("slot", 0), command.get("slots", 1)
        self._dump_stacks_to_channel()

    def _stand_by(self, ready: dict[str, object]) -> dict[str, Any]:
        self.send("ready", **ready)
        while (command := self._control.receive())["command"] not in ("serve", "stop"):
            if command["command"] == "list":
                self._list()
                self.send("ready", **ready)
            elif command["command"] == "fork" and self._fork(command):
                self.forked = True
                self._report_collection()
        return command

    def _report_collection(self) -> None:
        output.flush()
        for name, members in self._collection_errors.items():
            self.send("entry", scope="collection", name=name, **members)

    def _list(self) -> None:
        if self.rank:
            return
        for start in range(0, len(self._tests), TESTS_PER_MESSAGE):
            rows = [
                [printable(test.name), printable(test.file), test.line]
                + [test.skipped and printable(test.skipped), test.follows]
                for test in self._tests[start : start + TESTS_PER_MESSAGE]
            ]
            self.send("listed", tests=rows)
        self.on_listed()

    def _fork(self, command: dict[str, Any]) -> bool:
        """True in the fork."""

        def announce(pid: int, text: str) -> None:
            self._channel.send("forked", id=command["id"], pid=pid, text=text)

        # The collector would touch, and so copy, every page that the fork shares.
        gc.freeze()
        if not forking.fork_worker(announce):
            return False
        # A wrapper script or the suite itself may have set one, unknown to the runner.
        for setting in command.get("env") or ():
            name, _, value = setting.partition("=")
            os.environ.setdefault(name, value)
        os.close(self._control.fileno())
        server = self._channel
        self._channel = Channel(command["channel"], command["stamp"], self.rank)
        forking.redirect_all(server.fileno(), self._channel.fileno())
        self._greet(command["control"])
        return True

    def _dismiss(self) -> NoReturn:
        self.tests_over()
        if self.forked:
            exit_now(0)
        gc.freeze()
        # No test ran here, so a failure says nothing, unless no fork could get as far.
        self._only_tidies = not self.ending.was_cut_short
        if not self._only_tidies:
            self.send("exit_counts")
        try:
            if not self.ending.was_whole_in_a_fork:
                self.on_dismissed()
        except SystemExit as request:
            self._review_failed_clean_up(exits.requested_by(request).status)
        except Exception as error:
            output.say(tracebacks.describe(error))
            # A fork's deletions only seem to succeed.
            self._only_tidies &= not (isinstance(error, OSError) and self.ending.has_withheld)
            self._review_failed_clean_up(1)
        self.exit_quickly()

    def _review_failed_clean_up(self, status: int) -> None:
        if status and not self._only_tidies:
            run_exit_handlers()
            exit_now(status)

    @property
    def has_failed_enough(self) -> bool:
        """The runner stops too, but only after it has handed over the next test."""
        return 0 < self._stop_after <= self.failures

    def next_order(self) -> Order | None:
        self.send("want")
        command = self._control.receive()
        if command["command"] != "run":
            return None
        name, position = command["name"], command.get("position", -1)
        found = self._find(name, command.get("occurrence", 0), position)
        return Order(command["id"], name, position, found)

    def _find(self, name: str, occurrence: int, position: int) -> int | None:
        namesakes = self._positions.get(name, [])
        if namesakes:
            return namesakes[occurrence] if occurrence < len(namesakes) else None
        if not 0 <= position < len(self._tests):
            return None
        # Parameters may hold addresses or random values. On trunk, though, a different parameter
        # is a different test, so only addresses may differ.
        varying = r"0x[0-9a-f]{6,}" if self.on_trunk else r"(?s)\[.*"
        same = re.sub(varying, "", name) == re.sub(varying, "", self._tests[position].name)
        return position if same else None

    def start(self, order: Order) -> None:
        self.running = order
        self.send("start", id=order.id)

    def check_test(self, runs_here: bool = False) -> int:
        """The sticky error that the running test has left, or 0. It may run here in a fork."""
        if self.running is None or self.running.found is None:
            return 0
        if not self.in_charge and (not runs_here or self.fence.found_hip_started):
            return 0
        test = self._tests[self.running.found]
        function = re.split(r"::|\.", test.name.partition("[")[0])[-1]
        return self.fence.check(Place(test.file, test.line, function))

    def end(self, ending: str, text: str = "", fault: int = 0, forgiven: str = "") -> None:
        """Does not return after a fault. `forgiven` is how a test that passed failed at first."""
        assert self.running
        failed = ending in ("failed", "timed-out")
        self._stop_stray_child(text or ending if failed else "")
        self.failures += failed
        output.flush()
        if fault:
            self.send("fault", code=fault)
            self._salvage()
        if forgiven and ending == "passed":
            self.send("end", id=self.running.id, ending="failed", text=forgiven, forgiven=True)
        else:
            self.send("end", id=self.running.id, ending=ending, text=text, **_limit(ending, text))
        self.running = None
        if fault:
            self.send("done")
            exit_now(0)
        if self._channel.fileno() != self._stacks_fd:
            self._dump_stacks_to_channel()
        output.connect(self._stacks_fd)

    def end_with_process(self, ending: str, text: str) -> NoReturn:
        """Ends the running test from another thread, when the test itself cannot be stopped."""
        if self.running:
            self._salvage()
            self.send("end", id=self.running.id, ending=ending, text=text, **_limit(ending, text))
            self.send("done")
            _exit(0)
        _exit(1)

    def check_outside_tests(self) -> None:
        """Does not return after a fault, which the runner then charges to the process."""
        fault = self.fence.check()
        if fault:
            output.flush()
            self.send("fault", code=fault)
            self._salvage()
            exit_now(1)

    def _salvage(self) -> None:
        with contextlib.suppress(Exception):
            self.on_abandon()

    def tests_over(self) -> None:
        """Said early, since the suite may leave at any moment now, and with status 0 is free to."""
        self.check_outside_tests()
        if not self._is_done:
            self._is_done = True
            self.ending.tests_over()
            slow_exit.answer_from_now_on(self.send)
            output.flush()
            self.send("done")

    def account_for(self, leaving: Exit) -> bool:
        """Whether the events so far explain the status, so that this process may exit with 0."""
        if leaving.status != TESTS_FAILED or not (self.failures or self._collection_errors):
            return leaving.status == 0
        # This failure must not hide behind those of the tests, which may be excused.
        if leaving.chosen_by:
            self.process_error("exit status", f"{leaving.chosen_by} ended the run with status 1")
        return True

    def _review_exit(self, leaving: Exit) -> int:
        if self.in_charge and self.running:
            self.on_leaving()
        if not (self.in_charge and self._is_done):
            return leaving.status
        self._salvage()
        self.check_outside_tests()
        return 0 if self._only_tidies or self.account_for(leaving) else leaving.status

    def finish(self) -> None:
        """The events account for the run. Does not return where the shutdown could tell nothing."""
        if self._may_hurry:
            self.exit_quickly()
        self.tests_over()
        # Hooks keep the agent alive to the very end, and the suite's objects must be freed before.
        self.on_listed = self.on_dismissed = self.on_abandon = self.on_leaving = _nothing

    def exit_quickly(self) -> NoReturn:
        self.tests_over()
        run_exit_handlers()
        self.check_outside_tests()
        exit_now(0)

    def serve_nothing(self) -> NoReturn:
        """For a suite that could not be collected at all: every test is absent."""
        self.await_work([])
        while order := self.next_order():
            self.start(order)
            self.end("absent")
        self.exit_quickly()
