"""The command's options that the runner takes over, and those that it cannot honour."""

from __future__ import annotations

import argparse
import contextlib
import os
from typing import Any, NamedTuple

import pytest

from . import sharding

_NEEDS_TERMINAL = "it needs a terminal; use `culprit repro` or plain pytest"
_RUNS_NOTHING = "it runs no tests; use plain pytest"
# By destination: the flag, and why it is refused.
REFUSED = {
    "usepdb": ("--pdb", _NEEDS_TERMINAL),
    "trace": ("--trace", _NEEDS_TERMINAL),
    "looponfail": ("--looponfail", _NEEDS_TERMINAL),
    "setupplan": ("--setup-plan", _RUNS_NOTHING),
    "setuponly": ("--setup-only", _RUNS_NOTHING),
    "collectonly": ("--collect-only", "it runs no tests; use `culprit list`"),
    "showfixtures": ("--fixtures", _RUNS_NOTHING),
    "show_fixtures_per_test": ("--fixtures-per-test", _RUNS_NOTHING),
    "markers": ("--markers", _RUNS_NOTHING),
    "cacheshow": ("--cache-show", _RUNS_NOTHING),
    "help": ("--help", _RUNS_NOTHING),
    "version": ("--version", _RUNS_NOTHING),
    "stepwise": ("--stepwise", "use -x with --lf"),
    "stepwise_skip": ("--stepwise-skip", "use --maxfail=2 with --lf"),
    "stepwise_reset": ("--stepwise-reset", "use -x"),
    "tx": ("--tx", "culprit starts the workers; use -n, or --shard for other machines"),
}
# Plugins that write one file for the whole run: pytest's own, PyTorch's, reportlog, html,
# json-report and split.
RESULT_FILES = (
    "xmlpath",
    "xmlpath_reruns",
    "report_log",
    "htmlpath",
    "json_report",
    "store_durations",
)


class Wishes(NamedTuple):
    jobs: int = 0  # -1: auto
    stop_after: int = 0
    dist: str = "no"


def refusal(option: argparse.Namespace) -> str | None:
    for destination, (flag, reason) in REFUSED.items():
        if getattr(option, destination, None):
            return f"pytest's {flag} cannot be honoured: {reason}"
    if getattr(option, "dist", None) == "each" and getattr(option, "numprocesses", None):
        return "pytest's --dist=each cannot be honoured: each test has one result"
    return None


def _jobs(option: argparse.Namespace) -> int:
    asked: Any = getattr(option, "numprocesses", None) or 0
    if asked in ("auto", "logical"):
        asked = -1
        with contextlib.suppress(KeyError, ValueError):
            asked = int(os.environ["PYTEST_XDIST_AUTO_NUM_WORKERS"])
    limit = getattr(option, "maxprocesses", None)
    if limit:
        asked = min(len(os.sched_getaffinity(0)) if asked < 0 else asked, limit)
    return int(asked)


def take_over(option: argparse.Namespace) -> Wishes:
    """Leaves one process that runs every test it is given."""
    wishes = Wishes(_jobs(option), option.maxfail or 0, getattr(option, "dist", "no"))
    if hasattr(option, "numprocesses"):
        option.numprocesses, option.dist, option.distload, option.tx = 0, "no", False, []
    option.maxfail = 0
    return wishes


def _unit(dist: str, item: pytest.Item) -> str | None:
    """What xdist would keep in one worker."""
    if dist == "loadfile":
        return item.nodeid.partition("::")[0]
    if dist == "loadscope":
        return item.nodeid.partition("[")[0].rpartition("::")[0]
    marks = item.iter_markers("xdist_group") if dist == "loadgroup" else ()
    names = {
        str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks
    }
    return "_".join(sorted(names)) or None


def gather_units(wishes: Wishes, items: list[pytest.Item]) -> list[bool]:
    """Makes neighbours of tests that belong together. Tells which must follow the one before."""
    if not wishes.jobs:
        return [False] * len(items)
    units: dict[str | int, list[pytest.Item]] = {}
    for position, item in enumerate(items):
        units.setdefault(_unit(wishes.dist, item) or position, []).append(item)
    items[:] = [item for unit in units.values() for item in unit]
    return [position > 0 for unit in units.values() for position in range(len(unit))]


def drop_sharding(config: pytest.Config) -> None:
    defaults: Any = config._parser.parse_known_args([])
    for name in sharding.settings(vars(config.option)):
        setattr(config.option, name, getattr(defaults, name, None))


def narrow_to_existing(config: pytest.Config) -> bool:
    """On trunk, a file or test that the change adds is absent, not a usage error."""
    paths = dict.fromkeys(argument.partition("::")[0] for argument in config.args)
    folder = config.invocation_params.dir
    config.args[:] = [path for path in paths if config.option.pyargs or (folder / path).exists()]
    return bool(config.args)
