"""Sees whether importing a suite deletes files, as one does that starts from a clean slate.

An audit hook would see it too, but cannot be taken out again, and slows every test.
"""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any, Callable

REMOVERS = (("os", "remove"), ("os", "unlink"), ("shutil", "rmtree"))


class _Watched:
    """No function, since one that is kept in a class would become a method."""

    def __init__(self, original: Any, on_call: Callable[[FrameType], None]) -> None:
        self.__wrapped__ = original
        self._on_call = on_call

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._on_call(sys._getframe(1))
        return self.__wrapped__(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)  # for os.supports_dir_fd

    def __reduce__(self) -> tuple[Any, ...]:
        return next, (iter([self.__wrapped__]),)


class Removals:
    def __init__(self, is_installed_file: Callable[[str], bool]) -> None:
        self.seen = False
        self._is_installed_file = is_installed_file
        self._watched: dict[tuple[str, str], _Watched] = {}
        self.watch_loaded_modules()

    def watch_loaded_modules(self) -> None:
        for module, name in REMOVERS:
            members = getattr(sys.modules.get(module), "__dict__", {})
            if name in members and (module, name) not in self._watched:
                members[name] = self._watched[module, name] = _Watched(members[name], self._note)

    def stop_watching(self) -> None:
        for (module, name), watched in self._watched.items():
            members = getattr(sys.modules.get(module), "__dict__", {})
            if members.get(name) is watched:
                members[name] = watched.__wrapped__

    def _note(self, caller: FrameType) -> None:
        while caller.f_back and str(caller.f_globals.get("__name__")).startswith("pathlib"):
            caller = caller.f_back
        file = caller.f_code.co_filename
        is_ours = file.startswith(("<frozen ", os.path.dirname(__file__) + os.sep))
        self.seen |= not is_ours and not self._is_installed_file(file)
