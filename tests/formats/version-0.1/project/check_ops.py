import os
import unittest
from pathlib import Path


class Ops(unittest.TestCase):
    def test_configured(self):
        self.assertEqual((os.environ["LIMIT"], os.environ["SCALE"]), ("4", "2"))

    def test_value(self):
        self.assertEqual(Path("value").read_text(), "one\n")

    def test_broken(self):
        raise NotImplementedError("no kernel for half precision")

    def test_flaky(self):
        with open(os.environ["COUNTER"], "a") as counter:
            earlier = counter.tell()
            counter.write(".")
        if earlier % 3 == 0:
            raise TimeoutError("the launch took too long")

    def test_parked(self):
        raise OSError("the driver is too old")

    @unittest.skip("needs two GPUs")
    def test_skipped(self):
        pass
