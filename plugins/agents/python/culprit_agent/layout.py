"""Where the agent's code lies, and where installed packages do."""

from __future__ import annotations

import os
import re

# Where the runner unpacked this code, which is inside the checkout if TMPDIR is.
AGENTS = os.path.realpath(os.path.join(os.path.dirname(__file__), "../.."))
INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/([^/.]+)")
