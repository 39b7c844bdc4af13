"""Hands a call to the runner. docs/contributing/agents.md gives the messages."""

from __future__ import annotations

import os
import pickle
import socket
import sys
from typing import TYPE_CHECKING, NamedTuple

from ..layout import AGENTS
from . import obstacles
from .calls import Call
from .steps import Step

if TYPE_CHECKING:
    from .original import Original

WOULD_HAVE_DIED = 0x80  # in the status


class Record(NamedTuple):
    """What the original leaves for its copies."""

    call: Call
    steps: list[Step]
    folders: list[str]
    uses_memory: bool  # after its tests, so a copy that must be followed goes on as well


class Answer(NamedTuple):
    status: int
    summary: str
    scratch: str  # the suite's


def place_of(name: str) -> str:
    return os.path.join(AGENTS, name)


def _fields(driver: Original, call: Call, name: str, obstacle: str) -> list[str]:
    variables = {**driver.settings.at_start, "CULPRIT_CALL": call.label, "CULPRIT_RECORD": name}
    return [
        f"d{driver.start_folder}",
        *(f"a{word}" for word in driver.command),
        *(f"e{name}={value}" for name, value in variables.items()),
        "fpytest" if call.kind == "pytest" else "funittest",
        f"p{driver.pid}",
        *(f"w{word}" for word in call.name),
        *(f"v{name}={value}" for name, value in call.variables.items()),
        *([f"o{obstacle}"] if obstacle else []),
        ".",
    ]


def _converse(address: str, fields: list[str]) -> bytes:
    with socket.socket(socket.AF_UNIX) as runner:
        runner.settimeout(None)
        runner.connect(f"\0{address}")
        runner.sendall(b"".join(os.fsencode(field) + b"\0" for field in fields))
        return b"".join(iter(lambda: runner.recv(65536), b""))


def ask(driver: Original, call: Call, use_of_memory: str) -> Answer | None:
    """None if the call is to run as it is."""
    name = f"call-{os.urandom(8).hex()}"
    address = driver.settings.at_start.get("CULPRIT_TAKEOVER", "")
    obstacle = obstacles.in_process() or use_of_memory
    record = Record(call, driver.steps, driver.folders, bool(use_of_memory))
    try:
        os.mkdir(place_of(name), 0o700)
        with open(os.path.join(place_of(name), "record"), "wb") as file:
            pickle.dump(record, file)
        sys.stdout.flush()
        reply = _converse(address, _fields(driver, call, name, obstacle))
    except (OSError, ValueError):
        return None
    if not reply:
        return None
    # A pool outlives its processes.
    driver.owes_failure |= bool(reply[0] & WOULD_HAVE_DIED) and call.kind != "pool"
    return Answer(
        reply[0] & ~WOULD_HAVE_DIED, reply[2:].decode(), os.path.join(place_of(name), "scratch")
    )
