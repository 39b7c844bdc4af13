"""Starts the global random generators from the run's seed, unless the suite seeds them itself.

Forks share a generator's state, so a bad draw fails every rerun. Trunk must get the same draw.
"""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Callable, NamedTuple

from . import imports

# Bytes: a generator is known by the next few that it gives, if those come early enough in a seed's.
SAMPLE = 32
REACHES = (4096, 640_000)
# Whatever ran before the agent may have seeded a generator already.
EARLIER_CODE = ("__main__", "sitecustomize", "usercustomize")


def run_seed(draw: int = 0) -> int | None:
    """The runner gives it to every process of both trees, and to the command that reproduces.

    Each numbered draw has another, and the same one in both trees.
    """
    given = os.environ.get("PYTHON_TEST_SEED", "")
    return (int(given) + draw * 0x9E3779B9) % 2**32 if given.isdecimal() else None


def _reaches(sample: bytes, first_bytes: Callable[[int], bytes]) -> bool:
    return any(sample in first_bytes(reach) for reach in REACHES)


def _python_follows(random: Any, seed: int) -> bool:
    copy = random.Random(0)
    copy.setstate(random.getstate())
    return _reaches(copy.randbytes(SAMPLE), lambda count: random.Random(seed).randbytes(count))


def _numpy_follows(random: Any, seed: int) -> bool:
    copy = random.RandomState(0)
    copy.set_state(random.get_state(legacy=False))
    return _reaches(copy.bytes(SAMPLE), lambda count: random.RandomState(seed).bytes(count))


def _seed(random: Any, seed: int) -> None:
    random.seed(seed)


class _Kind(NamedTuple):
    start: Callable[[Any, int], object]
    follows: Callable[[Any, int], bool]  # it has only been drawn from since it got this seed
    restart: Callable[[Any, int], object]


KINDS = {
    "random": _Kind(_seed, _python_follows, _seed),
    "numpy.random": _Kind(_seed, _numpy_follows, _seed),
    "torch": _Kind(
        lambda torch, seed: torch.manual_seed(seed),
        lambda torch, seed: torch.initial_seed() == seed,
        # The suite may have seeded the GPUs' generators alone.
        lambda torch, seed: torch.default_generator.manual_seed(seed),
    ),
}


def _derived(seed: int, step: int) -> int:
    """Far from the seed itself, which a suite or a plugin may well use."""
    return (seed * 2654435761 + step * 40503) % 2**32


class Generators:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._given: dict[str, int] = {}
        self._restore_entropy: Callable[[], None] | None = None
        self._is_importing = True
        imports.observe(self)
        if not any(hasattr(sys.modules.get(name), "random") for name in EARLIER_CODE):
            self.loaded("random", "random" in sys.modules)

    def loading(self, name: str) -> None:
        pass

    def loaded(self, name: str, succeeded: bool) -> None:
        if succeeded and name in KINDS:
            self._give(name, KINDS[name].start, _derived(self._seed, 1))
        if succeeded and name == "numpy.random" and self._is_importing:
            self._fix_entropy()

    def _give(self, name: str, give: Callable[[Any, int], object], seed: int) -> None:
        with contextlib.suppress(Exception):  # The module may be a stand-in.
            give(sys.modules[name], seed)
            self._given[name] = seed

    def _fix_entropy(self) -> None:
        """A `default_rng()` that a module makes is shared by forks as the global ones are."""
        source: Any = sys.modules.get("numpy.random.bit_generator")
        original = getattr(source, "randbits", None)
        if original:
            source.randbits = sys.modules["random"].Random(self._seed).getrandbits
            self._restore_entropy = lambda: setattr(source, "randbits", original)

    def _restart(self, seed: int) -> None:
        for name, given in list(self._given.items()):
            with contextlib.suppress(Exception):
                if KINDS[name].follows(sys.modules[name], given):
                    self._give(name, KINDS[name].restart, seed)
                else:
                    del self._given[name]

    def imports_over(self) -> None:
        """One tree's imports may have drawn more than the other's."""
        self._is_importing = False
        if self._restore_entropy:
            self._restore_entropy()
        self._restart(_derived(self._seed, 2))

    def release(self) -> None:
        """For a worker that is no fork: its draws are its own, as they are natively."""
        imports.stop_observing(self)
        self._restart(int.from_bytes(os.urandom(4), "little"))
