"""Makes the garbage collector run less often while a suite is imported.

Nearly all that imports make lives on, and going over it again and again takes a tenth of their
time.
"""

from __future__ import annotations

import gc

OBJECTS_BETWEEN_PASSES = 200_003  # no suite would choose this number itself


class RareCollections:
    def __init__(self) -> None:
        self._usual = gc.get_threshold()[0]
        if 0 < self._usual < OBJECTS_BETWEEN_PASSES:
            gc.set_threshold(OBJECTS_BETWEEN_PASSES)

    def imports_over(self) -> None:
        if gc.get_threshold()[0] == OBJECTS_BETWEEN_PASSES:
            gc.set_threshold(self._usual)
