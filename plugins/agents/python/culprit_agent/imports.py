"""Tells observers when a module starts and finishes loading."""

from __future__ import annotations

import importlib

# Every Python program of a script loads this, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Protocol

    class Observer(Protocol):
        def loading(self, name: str) -> None: ...

        def loaded(self, name: str, succeeded: bool) -> None: ...


# Unlike a finder, this leaves every spec and loader as it is.
_bootstrap: Any = vars(importlib)["_bootstrap"]
_load = getattr(_bootstrap, "_load_unlocked", None)
_observers: list[Observer] = []


def _observed_load(spec: ModuleSpec) -> object:
    assert _load
    observers = tuple(_observers)
    for observer in observers:
        observer.loading(spec.name)
    succeeded = False
    try:
        module = _load(spec)
        succeeded = True
        return module
    finally:
        for observer in observers:
            observer.loaded(spec.name, succeeded)


# Warnings and tracebacks step over frames of this name, as they do over the rest of an import.
_observed_load.__code__ = _observed_load.__code__.replace(
    co_filename="<frozen importlib._bootstrap>"
)


def observe(observer: Observer) -> None:
    _observers.append(observer)
    if _load:
        _bootstrap._load_unlocked = _observed_load


def stop_observing(observer: Observer) -> None:
    _observers.remove(observer)
    if _load and not _observers:
        _bootstrap._load_unlocked = _load
