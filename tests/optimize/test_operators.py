import numpy as np
import pytest
from scipy import stats

from foldgauge.optimize.operators import (
    CLIP,
    MIDPOINT,
    RESAMPLE,
    apply_crossover,
    generate_mutants,
    repair_bounds,
    sample_donors,
)


@pytest.fixture
def rng_state():
    return np.array([7], dtype=np.uint64)


def test_sample_donors_is_distinct_uniform_and_uses_archive_only_for_last(rng_state):
    donors = np.array([sample_donors(6, 3, 2, rng_state) for _ in range(2000)])
    with_self = np.concatenate((donors, np.broadcast_to(np.arange(6), (2000, 1, 6))), axis=1)
    assert np.all(np.diff(np.sort(with_self, axis=1), axis=1) > 0)
    assert (donors[:, :2].max(), donors[:, 2].max()) == (5, 7)
    assert stats.chisquare(np.bincount(donors[:, 1, 0])[1:]).pvalue > 0.01


def test_generate_mutants_matches_formula():
    rng = np.random.default_rng(0)
    x, donors, scales = rng.random((9, 4)), rng.integers(9, size=(5, 6)), rng.random((2, 6))
    a, b, c, d, e = x[donors]
    expected = a + scales[0, :, None] * (b - c) + scales[1, :, None] * (d - e)
    assert generate_mutants(x, donors, scales) == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_apply_crossover_forces_one_coordinate_and_mutates_others_at_rate(rng_state, rate):
    mutants = np.ones((4000, 11))
    apply_crossover(mutants, np.zeros((4000, 11)), np.full(4000, rate), rng_state)
    mutated_counts = mutants.sum(axis=1)
    assert mutated_counts.min() >= 1
    assert mutated_counts.var() == pytest.approx(10 * rate * (1 - rate), rel=0.1)
    assert mutants.mean(axis=0) == pytest.approx((1 + 10 * rate) / 11, abs=0.03)


def test_repair_bounds_applies_clip_midpoint_and_resample(rng_state):
    def repair_trials(repair_rule):
        trials = np.tile([-3.0, 0.7, 5.0], (500, 1))
        repair_bounds(
            trials, np.full((500, 3), 0.4), np.zeros(3), np.ones(3), repair_rule, rng_state
        )
        return trials

    assert repair_trials(CLIP)[0] == pytest.approx([0, 0.7, 1])
    assert repair_trials(MIDPOINT)[0] == pytest.approx([0.2, 0.7, 0.7])
    assert stats.kstest(repair_trials(RESAMPLE)[:, [0, 2]].ravel(), "uniform").pvalue > 0.01
