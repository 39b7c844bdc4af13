"""Keeps pytest's progress and summaries out of the log."""

from __future__ import annotations

import io
import sys
from typing import Any

import pytest


class Gate(io.TextIOBase):
    """Stands in for the terminal. What is written while it is open is someone's output."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.is_open = False
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        if self.is_open and not self._stream.closed:
            self._stream.write(text)
        return len(text)

    def install(self, config: pytest.Config) -> None:
        reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            reporter._tw._file = self
            reporter._tw.hasmarkup = False
