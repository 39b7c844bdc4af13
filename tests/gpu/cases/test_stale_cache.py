"""CuPy's cache key leaves out included headers. Run this file first, to cache the old kernel."""
from pathlib import Path

import cupy

SOURCE = """
#include "factor.h"
extern "C" __global__ void scale(float *x) { x[threadIdx.x] *= FACTOR; }
"""


def scaled_one(factor):
    Path("factor.h").write_text(f"#define FACTOR {factor}\n")
    x = cupy.ones(32, dtype="float32")
    cupy.RawKernel(SOURCE, "scale", options=(f"-I{Path.cwd()}",))((1,), (32,), (x,))
    return float(x[0])


def test_sees_the_edited_header():
    assert scaled_one(3) == 3.0


if __name__ == "__main__":
    scaled_one(2)
