"""Finds the settings by which a suite shards itself, so that trunk is listed without them.

Such shards go by position, so a test that the change adds moves others into another shard.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

PART = "(?:shard|split|group|chunk|partition|node|job)"
# Each captures what stands before it, which a count and its index have in common.
COUNT = re.compile(rf"(|.*?_)(?:(?:n|num|total)_?{PART}s|{PART}s?_(?:count|total)|splits|shards)")
INDEX = re.compile(rf"(|.*?_){PART}(?:_(?:id|idx|index|num|number))?")
FRACTION = re.compile(r"\d+/\d+")


def _prefix(pattern: re.Pattern[str], name: str) -> str | None:
    match = pattern.fullmatch(name.lower().replace("-", "_"))
    return match[1] if match else None


def settings(given: Mapping[str, object]) -> set[str]:
    """A count alone may be about something else, such as the shards of a tensor."""
    found = set()
    counts = {
        name: prefix
        for name, value in given.items()
        if (prefix := _prefix(COUNT, name)) is not None and re.fullmatch(r"[2-9]|\d\d+", str(value))
    }
    for name, value in given.items():
        prefix = _prefix(INDEX, name)
        partners = [count for count in counts if counts[count] == prefix]
        if prefix is not None and FRACTION.fullmatch(str(value)):
            found.add(name)
        elif partners and str(value).isdecimal():
            found.update(partners, [name])
    return found
