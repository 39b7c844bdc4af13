import kernels
import numpy as np
import torch


def test_matches_reference() -> None:
    random = np.random.default_rng(5)
    x = random.standard_normal((60, 32), np.float32) / 6
    target = random.standard_normal((60, 48), np.float32)
    start = random.standard_normal((2, 32, 48), np.float32)
    expected = start.astype(np.float64)
    for step in range(40):
        gate, up = x @ expected
        opening = 1 / (1 + np.exp(-gate))
        silu = gate * opening
        grad = 2 * (silu * up - target)
        grads = np.stack([grad * up * (opening + silu - silu * opening), grad * silu])
        expected -= (0.004 if step < 30 else 0.002) * (x.T @ grads)
    actual = kernels.train(*map(torch.from_numpy, (x, target, start)), steps=40)
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-4, atol=1e-4)
