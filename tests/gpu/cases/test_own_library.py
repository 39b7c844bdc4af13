"""Forks that have loaded the project's own CUDA library run its destructors as they exit."""
import ctypes
import os

import pytest
import torch

library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "own_library.so"))


def fill(stride):
    x = torch.zeros(32, device="cuda")
    library.fill(ctypes.c_void_p(x.data_ptr()), ctypes.c_longlong(stride))
    return x


@pytest.mark.parametrize("n", range(8))
def test_healthy(n):
    assert (fill(1) @ fill(1)).item() == 32


def test_guilty():
    fill(1 << 34)


def test_breaks_the_destructor():
    assert fill(1).sum().item() == 32
    library.break_the_destructor()
