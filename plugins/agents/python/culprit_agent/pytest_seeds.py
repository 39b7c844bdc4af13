"""Plugins that draw a seed in each process get the run's instead."""

from __future__ import annotations

import argparse
import contextlib
from pathlib import Path

from .generators import run_seed
from .layout import AGENTS

# What `--randomly-seed=last` came to for the change. Trunk has another cache.
LAST_SEED = Path(AGENTS, "randomly-seed")


def choose(option: argparse.Namespace, on_trunk: bool) -> None:
    seed = run_seed()
    asked = getattr(option, "randomly_seed", None)
    if asked == "last" and on_trunk:
        with contextlib.suppress(OSError, ValueError):
            option.randomly_seed = int(LAST_SEED.read_text())
    if seed is None:
        return
    if asked == "default":
        option.randomly_seed = seed
    if str(getattr(option, "random_order_seed", "")).startswith("default:"):
        option.random_order_seed = f"default:{seed}"


def publish(option: argparse.Namespace, on_trunk: bool) -> list[str]:
    """Gives the arguments that make plain pytest use the same seed."""
    seed = getattr(option, "randomly_seed", None)
    if seed is None:
        return []
    if not on_trunk:
        LAST_SEED.write_text(str(seed))
    return [f"--randomly-seed={seed}"]
