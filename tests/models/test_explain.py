import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from foldgauge.models import explain
from foldgauge.models.trained import train_model


@pytest.mark.parametrize("rows_per_call", [100, 8192])
def test_compute_contributions_is_exact_for_pairwise_effects(monkeypatch, rows_per_call):
    """Paired coalitions are sufficient for pairwise effects. The second feature is constant."""
    monkeypatch.setattr(explain, "_ROWS_PER_CALL", rows_per_call)
    X = np.random.default_rng(0).normal(size=(100, 4))
    X[:, 1] = 2
    estimator = make_pipeline(PolynomialFeatures(), LinearRegression())
    model = train_model(estimator, X, X[:, 0] * X[:, 2] + 3 * X[:, 3], list("abcd"))
    a, _, c, d = model.sample_synthetic_rows(32).T
    (baseline,), (contributions,) = explain.compute_contributions(
        model, np.array([[1.0, 2, -2, 0.5]])
    )
    assert baseline == pytest.approx(np.mean(a * c + 3 * d))
    expected = [(1 - a) * (c - 2) / 2, 0 * a, (-2 - c) * (a + 1) / 2, 3 * (0.5 - d)]
    assert contributions == pytest.approx(np.mean(expected, axis=1))
