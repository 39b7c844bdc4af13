"""What tells one worker from another: its xdist name and its temporary folder."""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest
from _pytest.pathlib import rm_rf

from .agent import Agent

WORKER = "PYTEST_XDIST_WORKER"


class Identity:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._jobs = 0
        self._under_xdist = False  # which would itself replace the user's values
        self._slots: int | None = None
        self._slot = 0
        self._given_basetemp: str | None = None
        self._environ_class = type(os.environ)
        self._read_at_import = False

    def _take_slot(self) -> None:
        """The lowest number that no live worker of the run holds, before the runner has said."""
        path = os.path.join(os.path.dirname(__file__), "slots")
        self._slots = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        for slot in itertools.count():
            try:
                fcntl.lockf(self._slots, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
            except (BlockingIOError, PermissionError):
                continue
            self._slot = slot
            return

    def _announce(self) -> dict[str, Any]:
        count = self._jobs if self._jobs > 0 else len(os.sched_getaffinity(0))
        run = hashlib.sha256(os.fsencode(self._agent.scratch)).hexdigest()[:32]
        name = f"gw{self._slot}"
        values = {WORKER: name, f"{WORKER}_COUNT": str(count), "PYTEST_XDIST_TESTRUNUID": run}
        for variable, value in values.items():
            if self._under_xdist or variable not in os.environ:
                os.environ[variable] = value
        return {"workerid": name, "workercount": count, "testrunuid": run}

    def before_imports(self, jobs: int) -> None:
        """With -n, a conftest may choose its GPU or port by the worker's name as it is imported."""
        self._jobs, self._under_xdist = jobs, bool(jobs)
        if not jobs:
            return
        self._take_slot()
        self._announce()
        read = self._environ_class.__getitem__

        def watched(environ: Any, name: str) -> str:
            if name == WORKER and _asked_by_suite():
                self._read_at_import = True
                self._agent.hazards.forbid(f"read {WORKER}")
            return read(environ, name)

        members = {"__getitem__": watched}
        os.environ.__class__ = type(self._environ_class.__name__, (self._environ_class,), members)

    def before_configure(self, config: pytest.Config) -> None:
        """pytest empties --basetemp when it first uses it, which only one process may do."""
        if config.option.basetemp:
            self._given_basetemp = os.path.abspath(config.option.basetemp)
        config.option.basetemp = os.path.join(self._agent.scratch, f"tmp-import-{os.getpid()}")

    def after_collection(self) -> None:
        os.environ.__class__ = self._environ_class
        if self._slots is not None and not self._read_at_import:
            os.close(self._slots)
            self._slots = None

    def become_worker(self, config: Any) -> None:
        if not self._read_at_import:
            self._slot = self._agent.slot
        if self._agent.slots > 1:
            self._jobs = self._agent.slots
        is_named = bool(self._jobs)
        if is_named:
            config.workerinput = self._announce()
            config.workeroutput = {}
        factory = getattr(config, "_tmp_path_factory", None)
        if factory:
            factory._basetemp = None
            factory.getbasetemp = lambda: self._base_temp(factory, is_named)

    def _base_temp(self, factory: Any, is_named: bool) -> Path:
        if factory._basetemp is None:
            factory._basetemp = Path(self._make_base_temp(is_named)).resolve()
        base: Path = factory._basetemp
        return base

    def _make_base_temp(self, is_named: bool) -> str:
        """As under xdist, the first pass's workers share the parent of their folders."""
        scratch, first_pass = self._agent.scratch, self._agent.first_pass
        parent = os.path.join(scratch, "tmp" if first_pass else f"tmp-{os.getpid()}")
        if first_pass and self._given_basetemp:
            parent = self._given_basetemp
            with open(os.path.join(scratch, "basetemp"), "a") as marker:
                fcntl.flock(marker, fcntl.LOCK_EX)
                if os.fstat(marker.fileno()).st_size == 0:
                    marker.write("emptied\n")
                    if os.path.exists(parent):
                        rm_rf(Path(parent))
                    os.makedirs(parent, 0o700)
                    if not is_named and self._agent.rank is None:
                        return parent
        os.makedirs(parent, 0o700, exist_ok=True)
        return tempfile.mkdtemp(prefix=f"gw{self._slot}-", dir=parent)


def _asked_by_suite() -> bool:
    """False when the variable is only being copied with the rest of the environment."""
    frame = sys._getframe(2)
    if frame.f_code.co_name in ("get", "__contains__"):
        frame = frame.f_back or frame
    if frame.f_code.co_name == "getenv":
        frame = frame.f_back or frame
    return WORKER in frame.f_code.co_consts
