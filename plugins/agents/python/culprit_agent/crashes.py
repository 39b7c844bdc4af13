"""Gets both stacks out of a crash: crash.so records the native one, then calls faulthandler."""

from __future__ import annotations

import faulthandler
import os

from . import libc
from .layout import AGENTS


class NativeStacks:
    def __init__(self, folder: str, channel_fd: int) -> None:
        self._folder = os.fsencode(folder)
        self._recorder = libc.load_library(os.path.join(AGENTS, "crash.so")) if folder else None
        if not self._recorder:
            return
        if faulthandler.is_enabled():
            self._recorder.culprit_note_handlers()
        # Beneath faulthandler too, since the shutdown turns that off before destructors run.
        faulthandler.disable()
        self.watch_this_process()
        faulthandler.enable(channel_fd)
        self._recorder.culprit_go_first()

    def watch_this_process(self) -> None:
        if self._recorder:
            self._recorder.culprit_watch_crashes(self._folder)
