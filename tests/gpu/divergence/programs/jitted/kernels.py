"""JAX. XLA names a kernel after its last operator, so each function ends in one of its own."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def drive(x: jax.Array, given: jax.Array) -> jax.Array:
    return jnp.tanh(0.25 * x + given + 0.1)


@jax.jit
def couple(x: jax.Array, given: jax.Array) -> jax.Array:
    return jnp.sin(0.75 * x - 0.5 * given)


@jax.jit
def floor(x: jax.Array) -> jax.Array:
    return jnp.maximum(1.25 * x, -0.25)


@jax.jit
def gather_norm(norm: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.sqrt(norm * norm + x * x)


def recur(start: np.ndarray, steps: int) -> np.ndarray:
    device = jax.devices("gpu")[0]
    given = jax.device_put(start, device)
    x = jax.device_put(np.zeros_like(start), device)
    norm = jax.device_put(np.ones_like(start), device)
    for _ in range(steps):
        x = drive(x, given)
        x = couple(x, given)
        x = floor(x)
        norm = gather_norm(norm, x)
    return np.asarray(norm)
