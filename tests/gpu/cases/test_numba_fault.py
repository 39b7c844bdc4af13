"""A Numba kernel stores far outside its array, and the test never waits for it."""
import numpy

# NumPy 2.5 dropped a name that numba-cuda still asks for.
vars(numpy).setdefault("row_stack", lambda arrays: numpy.vstack(arrays))

from numba import cuda


@cuda.jit(lineinfo=True)
def numba_far(x, stride):
    x[cuda.threadIdx.x * stride] = 1


def test_guilty():
    x = cuda.device_array(32, dtype="float32")
    numba_far[1, 32](x, 1 << 34)


def test_innocent():
    assert cuda.to_device(numpy.ones(4)).copy_to_host().sum() == 4
