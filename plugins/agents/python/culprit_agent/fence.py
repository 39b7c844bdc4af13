"""Checks whether a CUDA context has been left with a sticky error. Never starts CUDA."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from . import libc

if libc.AVAILABLE:
    from ctypes import byref, c_int, c_uint, c_void_p

# The results after which a process cannot use the GPU again.
STICKY = frozenset({214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})


class Place(NamedTuple):
    file: str
    line: int
    function: str


def _call_from(place: Place, function: Callable[[], int]) -> int:
    """Calls through a frame that bears the test's name, so a dump of the stack shows the test."""
    frame: Callable[[], int] = lambda: function()  # noqa: E731
    frame.__code__ = frame.__code__.replace(
        co_filename=place.file, co_firstlineno=max(place.line, 1), co_name=place.function
    )
    return frame()


class Fence:
    def __init__(self) -> None:
        self._driver: Any = None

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
        count = self.device_count()
        if count is None:
            return 0
        if place is None:
            return self._check_contexts(count)
        return _call_from(place, lambda: self._check_contexts(count))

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
