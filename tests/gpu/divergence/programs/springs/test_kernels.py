import kernels
import numpy as np


def test_matches_reference() -> None:
    start = np.random.default_rng(7).standard_normal(1000, np.float32)
    x, speed, mass = start.astype(np.float64), np.zeros(1000), np.resize([1, 2, 3], 1000)
    for step in range(150):
        speed += np.diff(np.pad(x, 1), 2) / mass / 8
        speed *= 1 if step % 2 else 127 / 128
        x += speed / 8
    np.testing.assert_allclose(kernels.simulate(start, steps=150), x, rtol=1e-4, atol=1e-4)
