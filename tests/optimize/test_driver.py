"""The contract of `minimize`, over every method."""

from typing import get_args

import numpy as np
import pytest
from scipy.optimize import Bounds, OptimizeResult

from foldgauge.errors import InputError
from foldgauge.optimize import METHODS, MethodName, minimize

BOUNDS = [(-5, 5), (0, 3), (-2, -1), (7, 7)]
OPTIMUM = np.array([1.0, 0.0, -1.5, 7.0])  # one coordinate on a bound, one fixed

parametrize_methods = pytest.mark.parametrize("method", METHODS)


def compute_sphere(x):
    return ((x - OPTIMUM) ** 2).sum(axis=-1)


@parametrize_methods
def test_minimize_finds_minimum_with_bound_and_fixed_variables(method):
    result = minimize(compute_sphere, BOUNDS, method=method, seed=0, vectorized=True, target=1e-8)
    assert isinstance(result, OptimizeResult)
    assert result.success
    assert result.x == pytest.approx(OPTIMUM, abs=1e-4)
    assert result.fun == compute_sphere(result.x)


@parametrize_methods
@pytest.mark.parametrize("budget", [1, 7, 10, 21, 6543])
def test_minimize_counts_evaluations_and_respects_budget_and_bounds(method, budget):
    batches = []

    def record_multimodal(x):
        batches.append(x)
        return np.sin(50 * x).sum(axis=1)

    result = minimize(
        record_multimodal,
        BOUNDS,
        method=method,
        seed=1,
        max_evaluations=budget,
        population=10,
        vectorized=True,
    )
    points = np.concatenate(batches)
    lower, upper = np.transpose(BOUNDS)
    assert len(points) == result.nfev == budget
    assert np.all((lower <= points) & (points <= upper))
    best_so_far = np.minimum.accumulate(np.sin(50 * points).sum(axis=1))
    evaluations, values = result.history.T
    assert np.all(np.diff(evaluations) > 0)
    assert values == pytest.approx(best_so_far[evaluations.astype(int) - 1])
    assert (evaluations[-1], values[-1]) == (budget, result.fun)


@parametrize_methods
def test_minimize_is_deterministic_per_seed_with_or_without_vectorization(method):
    def find_minimum(seed, vectorized):
        options = {"seed": seed, "vectorized": vectorized, "max_evaluations": 600}
        return minimize(compute_sphere, BOUNDS, method=method, **options).x

    assert np.array_equal(find_minimum(3, True), find_minimum(3, False))
    assert not np.array_equal(find_minimum(3, True), find_minimum(4, True))


@parametrize_methods
@pytest.mark.filterwarnings("error")
def test_minimize_reaches_target_despite_nan_and_infinite_regions(method):
    def compute_with_nan_regions(x):
        return np.select([x[:, 0] < 0, x[:, 0] > 2], [np.nan, np.inf], compute_sphere(x))

    result = minimize(
        compute_with_nan_regions, BOUNDS, method=method, seed=0, vectorized=True, target=1e-6
    )
    assert result.success


@parametrize_methods
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0.0])
def test_minimize_terminates_on_constant_objective(method, value):
    result = minimize(lambda x: value, [(0, 1)], method=method, seed=0, max_evaluations=400)
    assert result.fun == pytest.approx(value, nan_ok=True)
    assert result.success == (value < np.inf)
    assert 0 <= result.x[0] <= 1


def test_method_name_lists_every_registered_method():
    assert get_args(MethodName.__value__) == tuple(METHODS)


def test_minimize_prefers_infinity_to_nan():
    result = minimize(lambda x: np.inf if x[0] > 0.9 else np.nan, [(0, 1)], seed=0)
    assert result.x[0] > 0.9


def test_minimize_stops_at_first_evaluation_below_target_if_not_vectorized():
    values = []

    def record_sphere(x):
        values.append(compute_sphere(x))
        return values[-1]

    result = minimize(record_sphere, BOUNDS, seed=0, target=0.01)
    assert min(values[:-1]) > 0.01 >= values[-1] == result.fun
    assert result.nfev == len(values)


def test_minimize_reports_failure_if_target_is_not_reached():
    assert not minimize(compute_sphere, BOUNDS, seed=0, target=-1, max_evaluations=200).success


@parametrize_methods
def test_minimize_calls_callback_per_generation_until_it_returns_true(method):
    states = []

    def record_state(state):
        states.append(state)
        return state.nit == 5

    result = minimize(compute_sphere, BOUNDS, method=method, seed=0, callback=record_state)
    assert [state.nit for state in states] == list(range(6))
    assert (result.nit, result.nfev) == (5, states[-1].nfev)
    for state in states:
        assert state.population_energies == pytest.approx(compute_sphere(state.population))


def test_minimize_stops_if_callback_raises_stop_iteration():
    assert minimize(compute_sphere, BOUNDS, callback=lambda state: next(iter(()))).nit == 0


def test_minimize_tolerates_objective_that_mutates_its_argument():
    def mutate_argument(x):
        x -= OPTIMUM
        return x @ x

    assert minimize(mutate_argument, BOUNDS, seed=0, target=1e-8).x == pytest.approx(
        OPTIMUM, abs=1e-4
    )


def test_minimize_accepts_scipy_bounds_x0_and_args():
    result = minimize(
        lambda x, offset: compute_sphere(x) + offset,
        Bounds(*np.transpose(BOUNDS)),
        x0=OPTIMUM,
        args=(2,),
        max_evaluations=1e2,
    )
    assert result.fun == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": []}, "pair"),
        ({"bounds": (0, 1)}, "pair"),
        ({"bounds": [(0, 1), (2,)]}, "pair"),
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds\[1\].*low exceeds high"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(None, 1)]}, "finite"),
        ({"method": "newton"}, "choose from de, "),
        ({"method": "sade", "population": 5}, "at least 6"),
        ({"population": 10**9}, "at most"),
        ({"max_evaluations": 0}, "max_evaluations"),
        ({"max_evaluations": 2.5}, "must be an integer"),
        ({"target": np.nan}, "target"),
        ({"seed": -1}, "seed"),
        ({"x0": [9, 9, 9, 9]}, "outside"),
        ({"x0": [1]}, "4 coordinates"),
        ({"method": "de", "options": {"F": 1}}, "scale, crossover"),
        ({"method": "de", "options": {"crossover": 9}}, "from 0 to 1"),
        ({"fun": lambda x: x}, "one number"),
        ({"fun": lambda x: None}, "real numbers"),
        ({"fun": lambda x: x.sum(axis=0), "vectorized": True}, "one value per row"),
    ],
)
def test_minimize_raises_input_error_for_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"fun": compute_sphere, "bounds": BOUNDS, **arguments})
