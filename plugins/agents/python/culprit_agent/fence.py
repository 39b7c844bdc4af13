"""Checks whether CUDA or HIP has been left with a sticky error. Never starts either."""

from __future__ import annotations

import contextlib
import sys
from io import FileIO
from os import fsdecode, listdir, readlink
from typing import Any, Callable, NamedTuple

from . import libc

if libc.AVAILABLE:
    from ctypes import byref, c_int, c_uint, c_void_p

# The results after which a process cannot use the GPU again.
STICKY = frozenset({214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})
# HIP numbers its errors as CUDA does.
NO_DEVICE, INVALID_DEVICE, LAUNCH_FAILURE = 100, 101, 719


class Place(NamedTuple):
    file: str
    line: int
    function: str


def _call_from(place: Place | None, function: Callable[[], int]) -> int:
    """Calls through a frame that bears the test's name, so a dump of the stack shows the test."""
    if place is None:
        return function()
    frame: Callable[[], int] = lambda: function()  # noqa: E731
    frame.__code__ = frame.__code__.replace(
        co_filename=place.file, co_firstlineno=max(place.line, 1), co_name=place.function
    )
    return frame()


def _read(path: str) -> bytes:
    """A fixture may have put a mock in place of `open`."""
    with contextlib.suppress(OSError), FileIO(path) as file:
        return file.readall()
    return b""


def _code_size() -> bytes:
    """It changes when a library is loaded. Empty where the kernel does not say."""
    return _read("/proc/self/status").partition(b"VmLib:")[2].partition(b"\n")[0]


def _holds_kernel_driver() -> bool:
    with contextlib.suppress(OSError):
        for fd in listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if readlink(f"/proc/self/fd/{fd}").endswith("/kfd"):
                    return True
    return False


class _Hip:
    def __init__(self) -> None:
        self._runtime: Any = None
        self._looked_at: object = None
        self.has_started = False

    @property
    def is_loaded(self) -> bool:
        return self._runtime is not None

    def started(self) -> bool:
        """Any call would start it, so the sign is the device file that it opens as it starts."""
        if self._runtime is None:
            self._find_runtime()
        self.has_started = self.has_started or (
            self._runtime is not None and _holds_kernel_driver()
        )
        return self.has_started

    def _find_runtime(self) -> None:
        """Its name ends with the release, and in a wheel may hold a hash."""
        loaded = _code_size(), len(sys.modules)
        if loaded == self._looked_at:
            return
        self._looked_at = loaded
        before, name, after = _read("/proc/self/maps").partition(b"/libamdhip64")
        if name:
            line = before.rpartition(b"\n")[2] + name + after.partition(b"\n")[0]
            self._runtime = libc.loaded_library(fsdecode(line[line.index(b"/") :]))

    def check(self) -> int:
        hip = self._runtime
        count, current, flags, active = c_int(), c_int(), c_uint(), c_int()
        result: int = hip.hipGetDeviceCount(byref(count)) or hip.hipGetDevice(byref(current))
        for device in range(count.value):
            if result in STICKY:
                break
            failed = hip.hipDevicePrimaryCtxGetState(device, byref(flags), byref(active))
            if not failed and active.value:
                result = hip.hipSetDevice(device) or hip.hipDeviceSynchronize()
        # After a fault every call fails, for some faults with a code that is harmless elsewhere.
        lasting: int = hip.hipSetDevice(current)
        if result in STICKY:
            return result
        if lasting in (0, NO_DEVICE, INVALID_DEVICE):
            return 0
        return lasting if lasting in STICKY else LAUNCH_FAILURE


class Fence:
    def __init__(self) -> None:
        self._driver: Any = None
        self._hip = _Hip()
        self._size_without_gpu = b""

    @property
    def found_hip_started(self) -> bool:
        """A fork must then leave it alone. CUDA tells a fork that it is not initialised."""
        return self._hip.has_started

    def device_count(self) -> int | None:
        """None until the process has initialised CUDA."""
        if self._driver is None:
            driver = libc.loaded_library("libcuda.so.1")
            if not hasattr(driver, "cuDeviceGetCount"):
                return None
            self._driver = driver
        count = c_int()
        result = self._driver.cuDeviceGetCount(byref(count))
        return count.value if result == 0 or result in STICKY else None

    def check(self, place: Place | None = None) -> int:
        """Waits for the GPU, and gives the sticky error or 0."""
        size = b"" if self._driver or self._hip.is_loaded else _code_size()
        # Asking for a library that is not loaded searches the disk.
        if size and size == self._size_without_gpu:
            return 0
        self._size_without_gpu = size
        count = self.device_count()
        if count is not None:
            error = _call_from(place, lambda: self._check_contexts(count))
            if error:
                return error
        return _call_from(place, self._hip.check) if self._hip.started() else 0

    def _check_contexts(self, count: int) -> int:
        result: int = self._driver.cuCtxSynchronize()
        # Work launched from another thread is in a context that is not current here.
        for ordinal in range(count):
            if result in STICKY:
                break
            result = self._check_primary_context(ordinal)
        return result if result in STICKY else 0

    def _check_primary_context(self, ordinal: int) -> int:
        driver = self._driver
        device, flags, active, context = c_int(), c_uint(), c_int(), c_void_p()
        result: int = driver.cuDeviceGet(byref(device), ordinal)
        result = result or driver.cuDevicePrimaryCtxGetState(device, byref(flags), byref(active))
        if result or not active.value:
            return int(result)
        result = int(driver.cuDevicePrimaryCtxRetain(byref(context), device))
        if result:
            return result
        result = driver.cuCtxPushCurrent_v2(context)
        if not result:
            result = driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(byref(context))
        driver.cuDevicePrimaryCtxRelease(device)
        return int(result)
