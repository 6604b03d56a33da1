"""The compiled loop of `de` must equal the Python loop."""

import numpy as np
import pytest
from numba import njit

from foldgauge.errors import InputError
from foldgauge.optimize import minimize
from foldgauge.optimize.search import Search

BOUNDS = [(-5, 5)] * 3 + [(1, 1)]


@njit
def evaluate_point(x):
    """Return NaN in one region, and mutate the argument."""
    x[0] -= 1
    return np.nan if x[1] > 4 else x[0] ** 2 + x[1] ** 2 + x[2] ** 2


@njit("float64[:](float64[:, :], float64)")
def evaluate_batch(points, offset):
    values = np.empty(len(points))
    for row in range(len(points)):
        values[row] = offset + evaluate_point(points[row])
    return values


def run_de(fun, **options):
    return minimize(fun, BOUNDS, method="de", seed=0, population=10, **options)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_evaluations": 13},
        {"max_evaluations": 1000},
        {"max_evaluations": 1003},
        {"max_generations": 0},
        {"max_generations": 1},
        {"max_generations": 50},
        {"target": 1e-2},
    ],
)
@pytest.mark.parametrize(
    ("fun", "call_options"),
    [(evaluate_point, {}), (evaluate_batch, {"vectorized": True, "args": (1e-3,)})],
)
def test_compiled_loop_equals_python_loop(fun, call_options, limit, monkeypatch):
    expected = run_de(lambda *args: fun(*args), **call_options, **limit)
    batches, evaluate = [], Search.evaluate_points
    monkeypatch.setattr(
        Search, "evaluate_points", lambda *args: batches.append(1) or evaluate(*args)
    )
    result = run_de(fun, **call_options, **limit)
    np.testing.assert_equal(dict(result), dict(expected))
    assert len(batches) <= 2  # the first and the last


def test_de_calls_callback_per_generation_with_compiled_objective():
    generations = []
    run_de(evaluate_point, max_generations=9, callback=lambda state: generations.append(state.nit))
    assert generations == list(range(10))


def test_compiled_loop_propagates_errors_from_later_generations():
    @njit
    def fail_after_three_calls(points, calls, raises):
        calls[0] += 1
        if calls[0] > 3 and raises:
            raise ValueError("out of its domain")
        return np.zeros(len(points) - (calls[0] > 3))

    with pytest.raises(ValueError, match="out of its domain"):
        run_de(fail_after_three_calls, vectorized=True, args=(np.zeros(1), True))
    with pytest.raises(InputError, match="one value per row"):
        run_de(fail_after_three_calls, vectorized=True, args=(np.zeros(1), False))


def test_de_uses_python_loop_if_objective_returns_column():
    column = njit(lambda points: points[:, :1])
    assert run_de(column, vectorized=True, max_generations=100).fun == pytest.approx(-5, abs=0.1)
