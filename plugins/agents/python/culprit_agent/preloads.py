"""A warm start for a suite whose collection makes forking unsafe.

The process that lists the suite notes which installed libraries it imported. Another imports only
those, and its forks each collect the suite for themselves.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import mmap
import os
import sys
import threading
from os import _exit
from typing import Any

from . import forking, imports, libc
from .hazards import SUITE_FILE, Hazards, is_installed_file

# Each try imports everything again.
MOST_TRIES = 3
# Functions that remember a slow result which only the installed files decide. Triton hashes its own
# compiler before the first launch of every process.
WORTH_CALLING_ONCE = (
    ("triton.runtime.cache", "triton_key"),
    ("triton.compiler.compiler", "triton_key"),
)

# A module, and the variables that the suite had changed since the one before. None removes one.
Step = tuple[str, dict[str, Any]]


def _variables() -> dict[bytes, bytes]:
    return dict(vars(os.environ)["_data"])  # The public copy decodes every entry.


def _changes(before: dict[bytes, bytes], after: dict[bytes, bytes]) -> dict[str, str | None]:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return {
        os.fsdecode(name): os.fsdecode(after[name]) if name in after else None for name in names
    }


def _is_installed(name: str) -> bool:
    # A lazy module may import whatever is asked of it.
    members = getattr(sys.modules.get(name), "__dict__", {})
    file = members.get("__file__")
    return not any(
        not is_installed_file(path)
        or (file and "." not in name and SUITE_FILE.fullmatch(os.path.basename(path)))
        for path in map(str, [file] if file else members.get("__path__", ()))
    )


def _package(name: str) -> str:
    return name.partition(".")[0]


class _Import:
    """Of a module by another package."""

    def __init__(self, name: str, outer: _Import | None, hazards: object) -> None:
        self.name = name
        self.outer = outer
        self.hazards = hazards
        self.before = self.after = _variables()


class ImportLog:
    """Watches imports from its creation until `stop`."""

    def __init__(self, hazards: Hazards) -> None:
        self.unfit: set[str] = set()  # the suite's own modules, and those that start something
        self._hazards = hazards
        self._variables = _variables()
        self._loading: list[str] = []
        self._imports: list[_Import] = []
        self._open: list[_Import] = []
        imports.observe(self)

    def _hazards_so_far(self) -> object:
        return self._hazards.seen, threading.active_count()

    def loading(self, name: str) -> None:
        if not self._loading or _package(self._loading[-1]) != _package(name):
            outer = self._open[-1] if self._open else None
            self._open.append(_Import(name, outer, self._hazards_so_far()))
            self._imports.append(self._open[-1])
        self._loading.append(name)

    def loaded(self, name: str, succeeded: bool) -> None:
        if succeeded and not _is_installed(name):
            self.unfit.update(self._loading)
        self._loading.remove(name)
        for finished in [each for each in self._open if each.name == name]:
            self._open.remove(finished)
            finished.after = _variables()
            if not succeeded or finished.hazards != self._hazards_so_far():
                self.unfit.add(name)

    def _is_fit(self, name: str) -> bool:
        return not name or (name not in self.unfit and self._is_fit(name.rpartition(".")[0]))

    def stop(self) -> None:
        imports.stop_observing(self)

    def recipe(self) -> str:
        """Equal for two trees only if they would import the same, under the same variables."""
        steps: list[Step] = []
        variables = self._variables
        for each in self._imports:
            if self._is_fit(each.name) and not (each.outer and self._is_fit(each.outer.name)):
                steps.append((each.name, _changes(variables, each.before)))
                variables = each.after
        return json.dumps(steps) if steps else ""


def _set_variables(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _import_all(
    steps: list[Step], left_out: set[str], hazards: Hazards, progress: mmap.mmap
) -> bool:
    """Writes the name of each module to `progress` before it is imported."""
    originals: dict[str, str | None] = {}
    log = ImportLog(hazards)
    for name, changes in steps:
        originals = {**{each: os.environ.get(each) for each in changes}, **originals}
        _set_variables(changes)
        if name in sys.modules or _package(name) in left_out:
            continue
        progress.seek(0)
        progress.write(f"{name}\0".encode())
        importlib.import_module(name)
        with libc.children_unheard():
            if name in log.unfit or hazards.started_something():
                return False
    log.stop()
    for module, function in WORTH_CALLING_ONCE:
        with contextlib.suppress(Exception):
            vars(sys.modules[module])[function]()
    gc.freeze()
    # The suite will set them again, perhaps by adding to what it finds.
    _set_variables(originals)
    return True


def _try_in_child(steps: list[Step], left_out: set[str], hazards: Hazards) -> str | None:
    """None in a child that has imported them all. Otherwise the module that spoiled it."""
    progress = mmap.mmap(-1, mmap.PAGESIZE)
    child = forking.fork_with_same_draws()
    if child == 0:
        is_ready = False
        try:
            is_ready = _import_all(steps, left_out, hazards, progress)
        finally:
            if not is_ready:
                _exit(1)
        progress[0] = 0
        return None
    os.waitpid(child, 0)
    if not progress[0]:
        _exit(0)
    return progress[: progress.find(b"\0")].decode()


def preload(recipe: str, hazards: Hazards) -> None:
    """Returns in a process that has imported all of the recipe that is safe to fork after."""
    steps = json.loads(recipe)
    left_out: set[str] = set()
    for _ in range(MOST_TRIES):
        spoiler = _try_in_child(steps, left_out, hazards)
        if spoiler is None:
            return
        left_out.add(_package(spoiler))
