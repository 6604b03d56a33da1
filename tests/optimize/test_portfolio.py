"""The default method and its component strategies."""

import numpy as np
import pytest
from scipy import optimize
from scipy.stats import ortho_group

from foldgauge.errors import LimitExceededError
from foldgauge.landscapes.functions import make_cube_bounds, rastrigin, sphere
from foldgauge.optimize import line_search, minimize
from foldgauge.optimize.search import Search

ROTATION = ortho_group.rvs(10, random_state=0)
OPTIMUM = np.linspace(-3, 2, 10)
BOUNDS = make_cube_bounds(5, 10)


def rotate_points(x):
    return (x - OPTIMUM) @ ROTATION


def compute_ellipsoid(x):
    return rotate_points(x) ** 2 @ np.logspace(0, 6, 10)


def compute_sharp_ridge(x):
    return rotate_points(x)[:, 0] ** 2 + 100 * np.linalg.norm(rotate_points(x)[:, 1:], axis=1)


def compute_ackley(x):
    z = 6 * rotate_points(x)
    radial_term = 20 * np.exp(-0.2 * np.sqrt((z**2).mean(axis=1)))
    return 20 + np.e - radial_term - np.exp(np.cos(2 * np.pi * z).mean(axis=1))


def run_minimize(fun, bounds=BOUNDS, seed=0, **options):
    return minimize(fun, bounds, seed=seed, vectorized=True, **options)


# The median of 21 runs of the cma package 4.6, from [-4, 4] with a step of 2, to 1e-8.
@pytest.mark.parametrize(
    ("fun", "expected"), [(lambda x: sphere(x - OPTIMUM), 1521), (compute_ellipsoid, 4071)]
)
def test_cmaes_matches_evaluation_count_of_cma_package(fun, expected):
    counts = [run_minimize(fun, seed=seed, method="cmaes", target=1e-8).nfev for seed in range(5)]
    assert np.median(counts) == pytest.approx(expected, rel=0.15)


def test_cmaes_doubles_population_on_restart():
    sizes = set()
    run_minimize(
        lambda x: 1 + sphere(x),
        make_cube_bounds(5, 2),
        method="cmaes",
        max_evaluations=4000,
        callback=lambda state: sizes.add(len(state.population)),
    )
    assert sorted(sizes)[:3] == [6, 12, 24]


def test_cmaes_rejects_more_than_5000_variables():
    with pytest.raises(LimitExceededError, match="at most 5,000 variables"):
        run_minimize(sphere, make_cube_bounds(5, 5001), method="cmaes")


@pytest.mark.parametrize(
    ("fun", "budget"),
    [
        (compute_ellipsoid, 30_000),
        (compute_sharp_ridge, 100_000),
        (lambda x: rastrigin(x - OPTIMUM), 20_000),
        (lambda x: rastrigin(rotate_points(x)), 30_000),
        (compute_ackley, 50_000),
        (lambda x: sphere(np.round(5 * rotate_points(x))), 30_000),
    ],
)
def test_portfolio_reaches_target_for_every_function_class(fun, budget):
    assert run_minimize(fun, target=1e-8, max_evaluations=budget).success


def test_portfolio_matches_scipy_bfgs_evaluation_count_on_rosenbrock():
    expected = optimize.minimize(optimize.rosen, np.zeros(10), method="BFGS")
    actual = run_minimize(lambda x: optimize.rosen(x.T), x0=np.zeros(10), population=4, target=1e-8)
    assert expected.fun < 1e-8
    assert actual.nfev < 1.5 * expected.nfev


@pytest.mark.parametrize(("method", "budget"), [("portfolio", 1000), ("cmaes", 30_000)])
def test_minimize_finds_minimum_with_active_bounds(method, budget):
    rng = np.random.default_rng(0)
    matrix, rhs = rng.normal(size=(15, 10)), 30 * rng.normal(size=15)
    exact = optimize.lsq_linear(matrix, rhs, (-5, 5), method="bvls")
    assert exact.active_mask.any()
    result = run_minimize(
        lambda x: sphere(x @ matrix.T - rhs), method=method, max_evaluations=budget
    )
    assert result.x == pytest.approx(exact.x, abs=1e-4)


def test_find_separating_directions_inverts_mixing_only_if_separable():
    def find_directions(fun):
        lower, upper = np.array(BOUNDS, dtype=float).T
        rng = np.random.default_rng(0)
        search = Search(fun, True, lower, upper, np.empty((0, 10)), 10**4, None, rng)
        search.sample_population(1)
        steps = line_search.find_separating_directions(search)
        try:
            while True:
                next(steps)
        except StopIteration as stop:
            return stop.value

    mixing = ROTATION * np.linspace(1, 3, 10)
    changes = abs(
        find_directions(lambda x: sphere(x) + np.sin(3 * x @ mixing).sum(axis=1)) @ mixing
    )
    assert sorted(changes.argmax(axis=1)) == list(range(10))
    assert changes.max(axis=1) == pytest.approx(changes.sum(axis=1), rel=0.01)

    projection = np.random.default_rng(1).normal(size=(10, 100))
    assert not len(find_directions(lambda x: np.sin(3 * x @ projection).sum(axis=1)))


@pytest.mark.parametrize(
    "bounds",
    [
        [(-5, 5)],
        [(-1e12, 1e12), (0, 2), (1 - 1e-9, 1 + 1e-9), (0, 1e6)],
        [(-1e150, 1e150)],
        [(1, np.nextafter(1, 2)), (1, 1), (0, 3)],
        [(1, 1)] * 2,
    ],
)
@pytest.mark.parametrize("method", ["portfolio", "cmaes"])
def test_minimize_reaches_target_with_extreme_or_degenerate_bounds(method, bounds):
    assert run_minimize(lambda x: sphere(x - 1), bounds, method=method, target=1e-12).success


@pytest.mark.parametrize(("dimension", "budget"), [(300, 250), (300, 5000), (2500, 300)])
def test_portfolio_improves_in_high_dimension_with_small_budget(dimension, budget):
    result = run_minimize(
        lambda x: sphere(x - 1), make_cube_bounds(5, dimension), max_evaluations=budget
    )
    assert result.nfev == budget
    assert result.fun < 0.7 * result.history[0, 1]


@pytest.mark.parametrize(
    "fun",
    [
        lambda x: np.full(len(x), np.nan),
        lambda x: np.where(x[:, 0] > 0, -np.inf, 1.0),
        lambda x: np.where(np.sin(40 * x[:, 0]) > 0, np.nan, rastrigin(x - 1)),
        lambda x: 1.7e308 * np.sin(9 * x).prod(axis=1),
    ],
)
def test_portfolio_respects_bounds_and_budget_with_non_finite_values(fun):
    batches = []
    result = run_minimize(
        lambda x: batches.append(x) or fun(x), make_cube_bounds(5, 3), max_evaluations=8000
    )
    points = np.concatenate(batches)
    assert len(points) == result.nfev == 8000
    assert np.all(abs(points) <= 5)


def test_portfolio_evaluates_same_points_with_or_without_vectorization():
    def record_points(vectorized):
        batches = []

        def record_objective(x):
            batches.append(x)
            return (abs(x - 1) + np.floor(7 * x) % 3).sum(axis=-1)

        minimize(
            record_objective,
            make_cube_bounds(5, 2),
            seed=0,
            vectorized=vectorized,
            max_evaluations=6000,
        )
        return np.vstack(batches)

    assert np.array_equal(record_points(True), record_points(False))


def test_portfolio_derives_budget_from_max_generations():
    result = run_minimize(lambda x: rastrigin(x - OPTIMUM), population=100, max_generations=150)
    assert (result.nit, result.history[0, 0]) == (150, 100)
    assert result.nfev == pytest.approx(15_100, rel=0.02)
    assert result.fun < 1e-6


def test_portfolio_starts_descent_at_x0():
    def compute_narrow_well(x):
        return -np.exp(-100 * sphere(x - OPTIMUM))

    assert run_minimize(
        compute_narrow_well, x0=OPTIMUM + 0.03, max_evaluations=500
    ).fun == pytest.approx(-1)
