import os
import unittest
from pathlib import Path

from minijit import Fusion


def clock_is_throttled():
    """Stands in for a shared machine that is slow one time in four, the first time included."""
    counter = Path(os.environ.get("MINIJIT_CLOCK_FILE", ".minijit-clock"))
    readings = len(counter.read_bytes()) if counter.exists() else 0
    counter.write_bytes(b"." * (readings + 1))
    return readings % 4 == 0


class FusionTest(unittest.TestCase):
    def test_square(self):
        self.assertEqual(Fusion("square")([3, -2]), [9, 4])

    def test_relu_then_square(self):
        self.assertEqual(Fusion("relu", "square")([3, -2]), [9, 0])

    def test_square_then_sigmoid(self):
        self.assertAlmostEqual(Fusion("square", "sigmoid")([0])[0], 0.5)

    def test_softplus_of_a_large_input(self):
        """Broken on trunk: expf overflows."""
        self.assertAlmostEqual(Fusion("softplus")([100])[0], 100, places=3)

    def test_launch_is_quick(self):
        """Flaky, on trunk too."""
        self.assertFalse(clock_is_throttled(), "the launch took too long")
