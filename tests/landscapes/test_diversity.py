import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import gmean

from foldgauge.landscapes.diversity import inject_outliers, measure_diversity

POINTS, PREVIOUS = np.random.default_rng(0).normal(size=(2, 40, 7))


def test_measure_diversity_matches_definitions():
    radii = np.linalg.norm(POINTS - POINTS.mean(axis=0), axis=1)
    pairs, moves = pdist(POINTS), POINTS - PREVIOUS
    coherence = np.linalg.norm(moves.mean(axis=0)) / np.linalg.norm(moves, axis=1).mean()
    lengths = (pairs.max(), radii.max(), radii.mean(), gmean(radii))
    assert measure_diversity(POINTS, PREVIOUS) == pytest.approx(
        (*lengths, radii.mean() / pairs.max(), pairs.mean(), coherence)
    )


def test_measure_diversity_gives_nan_ratios_for_collapsed_population():
    actual = measure_diversity(np.ones((4, 3)), np.ones((4, 3)))
    assert actual == pytest.approx((0, 0, 0, 0, np.nan, 0, np.nan), nan_ok=True)


def test_inject_outliers_uses_requested_distance():
    perturbed = inject_outliers(POINTS, 3, 10, np.random.default_rng(1))
    outliers = perturbed[(perturbed != POINTS).any(axis=1)]
    distances = np.linalg.norm(outliers - POINTS.mean(axis=0), axis=1)
    assert distances == pytest.approx([10 * measure_diversity(POINTS, POINTS).radius] * 3)
