"""Keeps a fork's destructors from deleting files that its server made for all forks."""

from __future__ import annotations

import os
import struct

from . import libc

# For each processor: its AUDIT_ARCH value, and the numbers of unlink, unlinkat and rmdir.
DELETING_CALLS = {"x86_64": (0xC000003E, (87, 263, 84)), "aarch64": (0xC00000B7, (35,))}
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL_OFFSET, PROCESSOR_OFFSET = 0, 4
ALLOW, SUCCEED_UNDONE = 0x7FFF0000, 0x00050000


def can_be_disabled() -> bool:
    return os.uname().machine in DELETING_CALLS and libc.can_filter_system_calls()


def disable() -> bool:
    """From now on, deleting a file does nothing and succeeds. False if that cannot be arranged."""
    processor, calls = DELETING_CALLS[os.uname().machine]
    # Each is an operation, how far to jump if it holds and if not, and its operand.
    program = [
        (LOAD_WORD, 0, 0, PROCESSOR_OFFSET),
        (JUMP_IF_EQUAL, 0, len(calls) + 1, processor),
        (LOAD_WORD, 0, 0, CALL_OFFSET),
        *((JUMP_IF_EQUAL, len(calls) - at, 0, call) for at, call in enumerate(calls)),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, SUCCEED_UNDONE),
    ]
    return libc.filter_system_calls([struct.pack("HBBI", *step) for step in program])
