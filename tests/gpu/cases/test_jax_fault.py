"""XLA clamps indices, so the fault is in a Pallas kernel."""
import os

# A pool of most of the GPU would swallow the stray store.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
from jax.experimental import pallas
from jax.experimental.pallas import triton


def pallas_far(index, out):
    out[index[...]] = jnp.ones(32, jnp.float32)


def test_guilty():
    shape = jax.ShapeDtypeStruct((32,), jnp.float32)
    call = pallas.pallas_call(pallas_far, out_shape=shape, compiler_params=triton.CompilerParams())
    call(jnp.arange(32) * (1 << 23)).block_until_ready()


def test_innocent():
    assert float(jnp.ones(4).sum()) == 4
