"""Gives trunk the examples that Hypothesis has saved for the change, without the change's files."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import imports
from .layout import AGENTS

# The one folder that both trees of a run have.
COPIES = Path(AGENTS, "examples")
MODULES = ("hypothesis.configuration", "hypothesis.database")


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _keep(key: bytes, value: bytes) -> None:
    path = COPIES / _name(key) / _name(value)
    # The test that is running may have replaced parts of the file system.
    with contextlib.suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary = COPIES / f"new-{os.getpid()}"
            temporary.write_bytes(value)
            temporary.replace(path)


def _copy_from(database: Any) -> None:
    fetch, save = database.fetch, database.save

    def fetching(self: object, key: bytes) -> Iterator[bytes]:
        for value in fetch(self, key):
            _keep(key, value)
            yield value

    def saving(self: object, key: bytes, value: bytes) -> None:
        _keep(key, value)
        save(self, key, value)

    database.fetch, database.save = fetching, saving


def _serve_copies(database: Any) -> None:
    """Read-only, since Hypothesis deletes an example that passes, and every run needs it."""
    database.fetch = lambda self, key: map(Path.read_bytes, (COPIES / _name(key)).glob("*"))
    database.save = database.delete = database.move = lambda *arguments, **keywords: None


class Examples:
    def __init__(self, on_trunk: bool, scratch: str) -> None:
        self._on_trunk = on_trunk
        self._home = os.path.join(scratch, "hypothesis") if on_trunk and scratch else None
        imports.observe(self)
        for name in MODULES:
            self.loaded(name, name in sys.modules)

    def loading(self, name: str) -> None:
        pass

    def loaded(self, name: str, succeeded: bool) -> None:
        if not succeeded or name not in MODULES:
            return
        module = sys.modules[name]
        if name == "hypothesis.database":
            (_serve_copies if self._on_trunk else _copy_from)(module.DirectoryBasedExampleDatabase)
        elif self._home:
            module.set_hypothesis_home_dir(self._home)
