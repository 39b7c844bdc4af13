import ctypes
import os

library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libscale.so"))
library.scale.restype = ctypes.c_float


def scale(value):
    return library.scale(ctypes.c_float(value))
