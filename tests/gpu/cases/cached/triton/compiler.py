"""Generates a Triton kernel, and keeps its source in Triton's cache under the operation's name."""
import hashlib
import importlib.util
import os

import torch
from triton.runtime.cache import get_cache_manager

FACTOR = 2
SOURCE = f"""
import triton
import triton.language as tl

@triton.jit
def scale(x):
    at = x + tl.arange(0, 32)
    tl.store(at, tl.load(at) * {FACTOR})
"""


def scale(value):
    cache = get_cache_manager(hashlib.sha256(os.environ["CACHE_KEY"].encode()).hexdigest())
    path = cache.get_file("scale.py") or cache.put(SOURCE, "scale.py", binary=False)
    spec = importlib.util.spec_from_file_location("generated", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    x = torch.full((32,), value, device="cuda")
    module.scale[(1,)](x)
    return x[0].item()
