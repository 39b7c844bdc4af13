"""Steps in where a driver hands its tests to a framework or to a process pool.

Every Python program of a script loads this, so it imports next to nothing until then.
"""

from __future__ import annotations

import os
import sys

from .. import imports, variables
from . import steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

HOME = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
ADOPT = """
import sys
sys.path.insert(0, home)
from culprit_agent.drivers import hooks
del sys.path[0]
hooks.install(__import__("pickle").loads(role))
"""
SUITE_MAPS = ("map", "imap", "imap_unordered", "map_async")

role: Any = None  # an Original or a Copy


def _wrap(owner: Any, name: str, handler: str) -> None:
    """Gives each outermost call to the role's method, after the function that was meant."""
    import functools

    native = getattr(owner, name)

    @functools.wraps(native)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if role.is_testing:
            return native(*arguments, **keywords)
        return getattr(role, handler)(native, *arguments, **keywords)

    setattr(owner, name, wrapper)


def _in_pytest(config: Any) -> None:
    # From pytest 9.1 on, main and console_main both call _main.
    _wrap(config, "_main" if hasattr(config, "_main") else "main", "run_pytest")


def _in_pool(module: Any) -> None:
    for name in SUITE_MAPS:
        _wrap(module.Pool, name, "run_map")


class _Heir:
    """Unpickled in a process that multiprocessing spawns, before anything of the driver is."""

    def __reduce__(self) -> tuple[object, ...]:
        import pickle

        return exec, (ADOPT, {"home": HOME, "role": pickle.dumps(role)})


def _in_spawn(spawn: Any) -> None:
    native = spawn.get_preparation_data

    def get_preparation_data(name: str) -> object:
        return native(name) if role.has_left else {**native(name), "culprit": _Heir()}

    spawn.get_preparation_data = get_preparation_data


PATCHES: dict[str, Callable[[Any], None]] = {
    "_pytest.config": _in_pytest,
    "unittest.suite": lambda module: _wrap(module.TestSuite, "run", "run_suite"),
    "concurrent.futures.process": lambda module: _wrap(
        module.ProcessPoolExecutor, "map", "run_map"
    ),
    "multiprocessing.pool": _in_pool,
    "multiprocessing.spawn": _in_spawn,
    "subprocess": lambda module: steps.watch_programs(module, lambda: role),
    "tempfile": lambda module: steps.watch_folders(module, lambda: role),
}


class _Patcher:
    def loading(self, name: str) -> None:
        role.settings.import_begins()

    def loaded(self, name: str, succeeded: bool) -> None:
        role.settings.import_ends()
        if succeeded and name in PATCHES:
            PATCHES[name](sys.modules[name])


def install(new_role: Any) -> None:
    global role
    is_first, role = role is None, new_role
    if is_first:
        steps.watch_system(lambda: role)
        for name in PATCHES.keys() & sys.modules.keys():
            PATCHES[name](sys.modules[name])
        imports.observe(_Patcher())
    role.begin()


def enter() -> None:
    variables.watch(os.environ.get("CULPRIT_CRASH_DIR", ""))
    if "CULPRIT_CALL" in os.environ:
        from .copy import Copy

        install(Copy())
    else:
        from .original import Original

        install(Original())
