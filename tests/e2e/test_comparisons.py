"""The one sentence that stands for a failed comparison of arrays."""

from harness import PYTEST

CASES = {
    "plain": (
        "allclose(np.ones(3), np.array([1, 2, 1.001]))",
        "2 of 3 elements differ; largest error 50% at [1] (1 vs 2); shape [3], float64",
    ),
    "infinity": (
        "allclose(np.array([1, 7, np.inf]), np.array([np.inf, 8, np.inf]))",
        "2 of 3 elements differ; largest error inf at [0] (1 vs inf); shape [3], float64",
    ),
    "infinity_in_lists": (
        "allclose([1.0, 7.0], [np.inf, 8.0])",
        "2 of 2 elements differ; largest error inf",
    ),
    "beyond_a_float": (
        "array_equal(np.array([2**60 + 1, 5]), np.array([2**60, 5]))",
        f"1 of 2 elements differs; the first at [0] ({2**60 + 1} vs {2**60}); shape [2], int64",
    ),
    "small_share": (
        "allclose(np.array([1001, 0.5]), np.array([1000, 0.001]))",
        "2 of 2 elements differ; largest error 1 at [0] (1001 vs 1000); shape [2], float64",
    ),
}


def test_the_sentence_is_true(project):
    tests = (f"def test_{name}(): assert np.{call}\n" for name, (call, _) in CASES.items())
    project.write("test_a.py", "import numpy as np\n" + "".join(tests))
    found = project.run("--no-reruns", "--", *PYTEST).expect(1).tests
    for name, (_, sentence) in CASES.items():
        assert found[f"test_a.py::test_{name}"]["gist"] == sentence
