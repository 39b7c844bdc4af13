"""Debug switches that have no variable, set as soon as their module has been imported."""

from __future__ import annotations

import sys
from typing import Any, Callable

from . import imports, variables

SWITCHES: list[tuple[str, str, Callable[[Any], object]]] = [
    ("no-memory-pool", "cupy", lambda cupy: cupy.cuda.set_allocator(None)),
    ("no-memory-pool", "cupy", lambda cupy: cupy.cuda.set_pinned_memory_allocator(None)),
    ("serial-compile", "warp", lambda warp: setattr(warp.config, "load_module_max_workers", 0)),
    ("no-memory-pool", "warp", lambda warp: setattr(warp.config, "enable_mempools_at_init", False)),
    ("sync-launch", "warp", lambda warp: setattr(warp.config, "verify_cuda", True)),
    ("better-trace", "warp", lambda warp: setattr(warp.config, "lineinfo", True)),
    ("better-trace", "tensorflow", lambda tf: tf.debugging.disable_traceback_filtering()),
    ("serial-compile", "tinygrad.helpers", lambda helpers: setattr(helpers.PARALLEL, "value", 0)),
    ("no-memory-pool", "tinygrad.helpers", lambda helpers: setattr(helpers.LRU, "value", 0)),
]


class Switches:
    def __init__(self, classes: list[str], tell: Callable[[str], None]) -> None:
        self._pending = [row for row in SWITCHES if row[0] in classes]
        self._tell = tell
        if self._pending:
            imports.observe(self)
        for name in {row[1] for row in self._pending} & set(sys.modules):
            self.loaded(name, True)

    def loading(self, name: str) -> None:
        pass

    def loaded(self, name: str, succeeded: bool) -> None:
        for switch_class, module, apply in self._pending:
            if succeeded and module == name:
                try:
                    apply(sys.modules[name])
                    variables.note("switch", switch_class)
                except Exception as error:
                    self._tell(f"this version of {name} has no {switch_class} switch: {error}")
