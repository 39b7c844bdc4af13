"""The tests of each project beside this file. The change edits FACTOR in its compiler."""
import compiler


def test_regressed():
    assert compiler.scale(3.0) == 6.0


def test_known():
    if compiler.scale(0.0) == 0.0:
        raise NotImplementedError("zeros are not pruned yet")


def test_fine():
    assert compiler.scale(0.0) == 0.0
