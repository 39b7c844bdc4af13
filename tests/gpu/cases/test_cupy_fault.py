"""A CuPy kernel stores far outside its array, and the test never waits for it."""
import cupy

SOURCE = """
extern "C" __global__ void cupy_far(float *x, long long stride) { x[threadIdx.x * stride] = 1; }
"""


def test_guilty():
    x = cupy.zeros(32, dtype="float32")
    cupy.RawKernel(SOURCE, "cupy_far")((1,), (32,), (x, cupy.int64(1 << 34)))


def test_innocent():
    assert float(cupy.ones(4).sum()) == 4
