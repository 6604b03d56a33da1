"""Checks each method against its published results or its defining behaviour."""

import numpy as np
import pytest
from scipy import stats

from foldgauge.landscapes.functions import FUNCTIONS, make_cube_bounds, rastrigin, sphere
from foldgauge.optimize import minimize
from foldgauge.optimize.jade import sample_parameters


def record_batches(method, objective, bounds, **options):
    batches = []

    def record_objective(x):
        batches.append(x)
        return objective(x)

    minimize(record_objective, bounds, method=method, seed=0, vectorized=True, **options)
    return batches


# Zhang & Sanderson 2009, Table IV: mean error after 500 generations of 100.
@pytest.mark.parametrize(("method", "published"), [("de", 0.11), ("jde", 3.5e-4), ("jade", 3.0e-9)])
def test_minimize_matches_published_error_on_ackley(method, published):
    ackley = FUNCTIONS["ackley"]
    options = {"method": method, "max_generations": 500, "vectorized": True}
    errors = [minimize(ackley.formula, ackley.bounds, seed=s, **options).fun for s in range(3)]
    assert published / 3 < np.mean(errors) < published * 3


# Qin, Huang & Suganthan 2009, Table VI: evaluations to an error of 1e-5.
@pytest.mark.parametrize(
    ("objective", "bounds", "published"),
    [(sphere, make_cube_bounds(100), 20184), (rastrigin, make_cube_bounds(5, 10), 23799)],
)
def test_sade_matches_published_evaluation_count(objective, bounds, published):
    result = minimize(objective, bounds, method="sade", seed=0, target=1e-5, vectorized=True)
    assert result.nfev == pytest.approx(published, rel=0.2)


def test_sample_parameters_follows_published_distributions():
    rng = np.random.default_rng(0)
    cauchy = 0.2 + 0.1 * rng.standard_cauchy(5000)
    scales, rates = sample_parameters(
        5000, np.array([[0.2], [0.9]]), np.array([1], dtype=np.uint64)
    )
    assert stats.ks_2samp(scales, np.minimum(cauchy[cauchy > 0], 1)).pvalue > 0.01
    assert stats.ks_2samp(rates, np.minimum(rng.normal(0.9, 0.1, 5000), 1)).pvalue > 0.01


def test_obde_evaluates_opposites_initially_and_at_jump_rate():
    batches = record_batches("obde", sphere, [(1, 5)] * 3, population=10, max_generations=500)
    assert batches[0] + batches[1] == pytest.approx(np.full((10, 3), 6.0))
    assert (len(batches) - 502) / 500 == pytest.approx(0.3, abs=0.06)


def test_grde_equals_de_for_500_generations_then_alternates_phases():
    options = {"population": 20, "max_generations": 620}
    de_batches, grde_batches = (
        record_batches(name, rastrigin, make_cube_bounds(5), **options) for name in ("de", "grde")
    )
    assert np.array_equal(de_batches[:501], grde_batches[:501])
    extra_batch_sizes = {
        index: len(batch) for index, batch in enumerate(grde_batches) if len(batch) != 20
    }
    assert extra_batch_sizes == {501: 6, 552: 2, 603: 6}

    states = []
    record_batches(
        "de",
        rastrigin,
        make_cube_bounds(5),
        population=20,
        max_generations=500,
        callback=states.append,
    )
    guides = states[-1].population[states[-1].population_energies.argsort()[:10]]
    assert np.all((grde_batches[501][:, None] == guides).any(axis=1))


def test_abc_perturbs_one_coordinate_per_source():
    sources, employed, onlookers = record_batches(
        "abc", sphere, make_cube_bounds(5), population=20, max_generations=1
    )
    assert len(sources) == len(onlookers) == 10
    assert np.all((sources != employed).sum(axis=1) == 1)


def test_lshade_shrinks_from_18_per_dimension_to_4_and_restarts_after_convergence():
    sizes = [
        len(batch)
        for batch in record_batches(
            "lshade", sphere, make_cube_bounds(5, 10), max_evaluations=20000
        )
    ]
    assert (sizes[0], sizes[-2]) == (180, 4)
    assert sizes == sorted(sizes, reverse=True)

    batches = record_batches(
        "lshade", lambda x: 1 + sphere(x), make_cube_bounds(5, 2), max_evaluations=20000
    )
    ranges = np.array([np.ptp(batch) for batch in batches])
    assert ranges[np.argmax(ranges < 1e-5) :].max() > 5
