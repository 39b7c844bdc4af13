import kernels
import numpy as np
import torch


def test_matches_reference() -> None:
    random = np.random.default_rng(6)
    given = random.standard_normal((50, 100), np.float32)
    weight = random.uniform(0.5, 1.5, 100).astype(np.float32)
    x, energy = given.astype(np.float64), np.zeros(100)
    for _ in range(60):
        normed = x * weight / np.sqrt((x * x).mean(axis=1, keepdims=True) + 0.01)
        rotated = (normed.view(np.complex128) * (0.8 + 0.6j)).view(np.float64)
        energy += (rotated * rotated).mean(axis=0) / 60
        x = x / 2 + rotated / 8 + given
    actual = kernels.run_layers(torch.from_numpy(given), torch.from_numpy(weight), layers=60)
    np.testing.assert_allclose(actual.numpy(), np.vstack([x, energy]), rtol=1e-4, atol=1e-4)
