import kernels
import numpy as np
import torch


def test_matches_reference() -> None:
    given = np.random.default_rng(8).standard_normal((16, 64), np.float32)
    x, expected = np.zeros((2, 16, 64))
    for _ in range(60):
        x = np.tanh(x / 4 + given + 0.1)
        x -= x.mean(axis=1, keepdims=True) / 2
        x /= 1 + np.exp(-1.702 * x)
        x += np.sin(x) / 4
        expected += x / 60
    actual = kernels.recur(torch.from_numpy(given), steps=60)
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-4, atol=1e-4)
