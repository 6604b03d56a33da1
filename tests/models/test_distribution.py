import numpy as np
import pytest
from scipy.stats import rv_histogram

from foldgauge.errors import InputError
from foldgauge.models.distribution import Distribution


@pytest.fixture(params=range(3))
def distributions(request):
    """Return a random histogram with uneven bins, as a Distribution and as SciPy's."""
    rng = np.random.default_rng(request.param)
    edges, probabilities = np.sort(rng.uniform(0, 21, 13)), rng.dirichlet(np.full(12, 0.5))
    return Distribution(edges, probabilities[None]), rv_histogram(
        (probabilities, edges), density=False
    )


def test_summaries_equal_scipy(distributions):
    actual, oracle = distributions
    assert actual.mean()[0] == pytest.approx(oracle.mean())
    assert actual.median()[0] == pytest.approx(oracle.median())
    assert actual.interval(0.8)[0] == pytest.approx(oracle.interval(0.8))
    assert actual.probability_below(7.3)[0] == pytest.approx(oracle.cdf(7.3))
    classes = np.arange(21)
    assert actual.class_probabilities(classes)[0] == pytest.approx(np.diff(oracle.cdf(range(22))))


def test_window_point_maximizes_probability_within_tolerance(distributions):
    actual, oracle = distributions
    grid, best = np.linspace(-2, 23, 5001), actual.window_point(2)[0]
    probability = oracle.cdf(best + 2) - oracle.cdf(best - 2)
    assert probability >= (oracle.cdf(grid + 2) - oracle.cdf(grid - 2)).max() - 1e-12


@pytest.mark.parametrize("y_true", [-3.0, 9.0, 30.0])
def test_crps_equals_numerical_integral(distributions, y_true):
    actual, oracle = distributions
    grid = np.linspace(-5, 35, 200_001)
    integral = np.trapezoid((oracle.cdf(grid) - (grid >= y_true)) ** 2, grid)
    assert actual.crps(np.array([y_true]))[0] == pytest.approx(integral, abs=1e-3)


def test_interval_rejects_level_in_percent(distributions):
    with pytest.raises(InputError, match=r"level must be in \(0, 1\), got 90"):
        distributions[0].interval(90)


def test_zero_width_bin_is_point_mass():
    distribution = Distribution(np.array([0.0, 2, 2, 10]), np.array([[0.1, 0.8, 0.1]]))
    assert distribution.mean() == pytest.approx([0.1 + 1.6 + 0.6])
    assert distribution.interval(0.7).tolist() == [[2, 2]]
    assert distribution.probability_below(2) == pytest.approx([0.1])
    assert distribution.class_probabilities([2])[0] == pytest.approx([0.8125])
    assert abs(distribution.window_point(0.3) - 2) <= 0.3 + 1e-9
    narrow = Distribution(np.array([0.0, 2, 2 + 1e-9, 10]), distribution.probabilities)
    assert distribution.crps(np.array([3.0])) == pytest.approx(narrow.crps(np.array([3.0])))
