"""The process between a server and its fork. What the fork leaves running dies with it."""

from __future__ import annotations

import contextlib
import os
import signal
from time import monotonic, sleep

# A process stuck in the GPU driver outlasts SIGKILL, and must not hang the run.
LONGEST_KILL_SECONDS = 10.0


def parent_of(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return int(status.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def children() -> set[int]:
    """Those of this thread, running or ended."""
    me = os.getpid()
    try:
        with open(f"/proc/{me}/task/{me}/children", "rb") as listed:
            return set(map(int, listed.read().split()))
    except FileNotFoundError:  # The kernel may be built without these lists.
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return {pid for pid in pids if parent_of(pid) == me}


def outlive(worker: int) -> None:
    """For a subreaper. The worker stays unreaped, so the keeper gets it and reports its status."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) and ended.si_pid != worker:
        os.waitpid(ended.si_pid, 0)
    deadline = monotonic() + LONGEST_KILL_SECONDS
    # Each one that dies hands over its own children.
    while (left := children() - {worker}) and monotonic() < deadline:
        for pid in left:
            with contextlib.suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, os.WNOHANG)
        sleep(0.001)
