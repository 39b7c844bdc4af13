"""The command line of the benchmarks that time a given `culprit` in several rows."""

import argparse
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


def parse_options(parser: argparse.ArgumentParser, rows: Collection[str]) -> argparse.Namespace:
    """`parser` has the benchmark's own options."""
    parser.add_argument("culprit", type=Path, help="a release build")
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(rows)} (default: all)")
    parser.add_argument("--bytecode", default=f"{tempfile.gettempdir()}/culprit-bench-bytecode")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row called {unknown.pop()}")
    options.rows = options.rows or list(rows)
    return options


def announce(rows: list[str]) -> Iterator[str]:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    for row in rows:
        print(f"== {row} (targets in brackets)")
        yield row
