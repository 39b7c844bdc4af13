"""Lets a child of a driver's copy stand as the process that the runner started."""

from __future__ import annotations

import contextlib
import os
import signal
from os import _exit, kill
from time import sleep
from typing import NoReturn

from .. import libc, reaper
from ..layout import AGENTS


def _end_as(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        kill(os.getpid(), os.WTERMSIG(status))
    _exit(os.WEXITSTATUS(status))


class Handover:
    def __init__(self) -> None:
        """Returns in a fork. The process itself waits, and ends as its claimant does."""
        self._waiter = os.getpid()
        self._claim = os.path.join(AGENTS, f"claim-{os.urandom(8).hex()}")
        libc.adopt_orphans()
        driver = os.fork()
        if driver:
            self._wait(driver)
        # The driver's other processes live on, and what they say is no test's output.
        log = os.open(f"{self._claim}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)

    def _claimant(self) -> int:
        try:
            return int(os.readlink(self._claim))
        except FileNotFoundError:
            return 0

    def _wait(self, driver: int) -> NoReturn:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        while (ended := os.wait())[0] != (self._claimant() or driver):
            # The status of a worker that the claimant forks must reach the runner's keeper.
            if self._claimant() and reaper.parent_of(self._claimant()) == self._waiter:
                libc.adopt_orphans(False)
                os.close(os.open(f"{self._claim}.adopted", os.O_CREAT, 0o600))
        if not self._claimant():
            with open(f"{self._claim}.log", "rb") as log:
                os.write(2, log.read()[-65536:])
        _end_as(ended[1])

    def claim(self) -> bool:
        """Ends the processes between the waiter and this one. False if another came first."""
        try:
            os.symlink(str(os.getpid()), self._claim)
        except FileExistsError:
            return False
        between = [os.getppid()]
        while between[-1] not in (self._waiter, 0):
            between.append(reaper.parent_of(between[-1]))
        for pid in between[-2::-1] if between[-1] else ():
            with contextlib.suppress(ProcessLookupError):
                kill(pid, signal.SIGKILL)
        while between[-1] and len(between) > 1 and not os.path.exists(f"{self._claim}.adopted"):
            sleep(0.001)
        return True
