import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as sklearn_metrics
from sklearn.linear_model import LinearRegression

from foldgauge.evaluation.diagnostics import compute_joint_histogram, compute_permutation_importance
from foldgauge.evaluation.metrics import (
    EvaluationData,
    adjust_tolerance,
    compute_bootstrap_intervals,
    compute_metrics,
)
from foldgauge.models.trained import train_model


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    y_true = rng.uniform(0, 21, 2000)
    return y_true, y_true + rng.normal(0, 2, 2000)


def test_compute_metrics_matches_definitions(values):
    y_true, y_pred = values
    assert compute_metrics(EvaluationData(y_true, y_pred, 2)) == pytest.approx(
        {
            "rmse": np.sqrt(np.mean((y_true - y_pred) ** 2)),
            "r2": 1 - np.mean((y_true - y_pred) ** 2) / y_true.var(),
            "accuracy": 100 * np.mean(abs(y_true - y_pred) <= 2),
            "mae": np.abs(y_true - y_pred).mean(),
            "pearson": pearsonr(y_true, y_pred).statistic,
        }
    )


def test_compute_metrics_counts_error_equal_to_tolerance():
    assert (
        compute_metrics(EvaluationData(np.array([2.4, 0]), np.array([4.4, 2.001]), 2))["accuracy"]
        == 50
    )


@pytest.mark.parametrize("copies", [1, 4])
def test_compute_bootstrap_intervals_has_theoretical_width_despite_duplicate_rows(values, copies):
    y_true, y_pred, blocks = (np.repeat(array, copies) for array in (*values, np.arange(2000)))
    bounds = compute_bootstrap_intervals(EvaluationData(y_true, y_pred, 2), blocks, 1000, seed=0)
    standard_error = 2 / np.sqrt(2 * 2000)
    assert bounds["rmse_high"] - bounds["rmse_low"] == pytest.approx(
        3.92 * standard_error, rel=0.12
    )


def test_compute_joint_histogram_matches_sklearn_confusion_matrix(values):
    y_true, y_pred = (np.floor(array).clip(0, 20) for array in values)
    expected = sklearn_metrics.confusion_matrix(y_true, y_pred)
    assert compute_joint_histogram(y_true, y_pred, classes=True)["counts"] == expected.tolist()


def test_compute_permutation_importance_matches_theory_for_linear_model():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model = train_model(LinearRegression(), X, 3 * X[:, 0], ["used", "unused"])
    importances = compute_permutation_importance(model, X, 3 * X[:, 0], seed=0)
    assert importances == pytest.approx({"used": 3 * 2**0.5, "unused": 0}, abs=0.2)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [([0, 21], 2), ([0, 1], 0.499), ([1, 3, 5], 0.499), ([0.2, 0.9], 0.07), ([0, 4.5], 0.45)],
)
def test_adjust_tolerance_narrows_if_constant_prediction_is_always_accurate(targets, expected):
    assert adjust_tolerance(np.array(targets, float), 2) == expected


def test_compute_metrics_has_no_accuracy_for_single_class():
    metrics = compute_metrics(EvaluationData(np.zeros(5), np.zeros(5), 0.1, by_class=True))
    assert np.isnan(metrics["accuracy"])
    assert "exact_accuracy" not in metrics
