import numpy as np
import pytest
from scipy.optimize import minimize, rosen

from foldgauge.landscapes.functions import FUNCTIONS

# Published minimisers, to a few digits. The others are at the origin.
MINIMIZERS = {
    "rosenbrock": 1,
    "schwefel_2_26": 420.9687,
    "penalized_1": -1,
    "penalized_2": 1,
    "foxholes": -31.978,
    "kowalik": (0.1928, 0.1908, 0.1231, 0.1358),
    "six_hump_camel": (0.0898, -0.7126),
    "branin": (np.pi, 2.275),
    "goldstein_price": (0, -1),
    "hartmann_3": (0.114, 0.556, 0.852),
    "hartmann_6": (0.201, 0.150, 0.477, 0.275, 0.311, 0.657),
    "shekel_5": 4,
    "shekel_7": 4,
    "shekel_10": 4,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_minimum_matches_published_minimizer(name):
    function = FUNCTIONS[name]
    start = np.zeros(len(function.bounds)) + MINIMIZERS.get(name, 0)
    result = minimize(lambda x: function.formula(x[None])[0], start, tol=1e-10)
    assert result.fun == pytest.approx(function.minimum, rel=1e-11, abs=5e-9)
    assert result.x == pytest.approx(start, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sphere", 14),
        ("schwefel_2_22", 12),
        ("schwefel_1_2", 6),
        ("schwefel_2_21", 3),
        ("rosenbrock", rosen([1, -2, 3])),
        ("noisy_quartic", 276),
        ("rastrigin", 14),
        ("ackley", 20 - 20 * np.exp(-0.2 * np.sqrt(14 / 3))),
        ("penalized_2", 1.3),
    ],
)
def test_formula_matches_worked_example(name, expected):
    assert FUNCTIONS[name].formula(np.array([[1.0, -2.0, 3.0]])) == pytest.approx([expected])


def test_make_objective_adds_seeded_uniform_noise():
    first, second = (
        FUNCTIONS["noisy_quartic"].make_objective(5)(np.zeros((999, 30))) for _ in "ab"
    )
    assert np.array_equal(first, second)
    assert np.percentile(first, [0, 50, 100]) == pytest.approx([0, 0.5, 1], abs=0.05)
