import kernels
import numpy as np


def test_matches_reference() -> None:
    given = np.random.default_rng(9).standard_normal(2048, np.float32)
    x, squares = np.zeros(2048), np.ones(2048)
    for _ in range(80):
        x = np.sin(0.75 * np.tanh(x / 4 + given + 0.1) - given / 2)
        x = np.clip(1.25 * x, -0.25, None)
        squares += x * x
    actual = kernels.recur(given, steps=80)
    np.testing.assert_allclose(actual, np.sqrt(squares), rtol=1e-4, atol=1e-4)
