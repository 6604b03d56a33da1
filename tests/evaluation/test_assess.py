from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from foldgauge.errors import InputError
from foldgauge.evaluation.assess import (
    MetricOptions,
    build_evaluation_data,
    calibrate_probabilities,
    compute_all_metrics,
    compute_per_protein_metrics,
    summarize_errors,
)
from foldgauge.evaluation.custom_metrics import resolve_metric
from foldgauge.models.svm import SupportVectorClassifier
from foldgauge.models.trained import train_model

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 6, (1500, 1))
Y = (X[:, 0] + RNG.normal(0, 1, 1500)).clip(0, 5.9)


def fit_and_evaluate(estimator, options, y=Y, names=None):
    classify = isinstance(estimator, LogisticRegression)
    model = replace(train_model(estimator, X, y, ["x"], classify=classify), class_names=names)
    return build_evaluation_data(model, model.predict(X, probabilities=True), y, options)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("estimator", [LinearRegression(), LogisticRegression()])
def test_calibrate_probabilities_preserves_auc_and_matches_base_rate(estimator, lower):
    options = MetricOptions(2.5, lower, ["roc_auc_score", "f1"])
    data = fit_and_evaluate(estimator, options)
    data = calibrate_probabilities(data, data.binary)
    scores, is_positive = compute_all_metrics(data, options), (Y < 2.5) == lower
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(Y >= 2.5, X[:, 0]), abs=1e-3)
    assert scores["auc"] == scores["roc_auc_score"]
    assert scores["f1"] > 0.8
    assert scores["brier"] == pytest.approx(
        metrics.brier_score_loss(is_positive, data.binary.probability)
    )
    assert data.binary.probability.mean() == pytest.approx(is_positive.mean(), abs=0.02)


def test_auc_of_classifier_without_probabilities_uses_margins():
    rows, y = X[:300], 1.0 * (Y[:300] > 5.5)
    model = train_model(SupportVectorClassifier(gamma=0.01), rows, y, ["x"], classify=True)
    options = MetricOptions(0.5, lower_is_better=False)
    data = build_evaluation_data(model, model.predict(rows, probabilities=True), y, options)
    assert not data.y_pred.any()  # The labels alone have an AUC of 0.5.
    assert compute_all_metrics(data, options)["auc"] > 0.8


def test_classifier_accuracy_is_in_target_units_and_class_window_accuracy_in_classes():
    model = train_model(DummyClassifier(), np.zeros((3, 1)), np.full(3, 3.2), ["x"], classify=True)
    y = np.array([1.0, 1.4, 1.5, 5.5, 5.9, 6.0])  # The prediction is class 3, or 3.5 Å.
    data = build_evaluation_data(model, model.predict(np.zeros((6, 1))), y)
    scores = compute_all_metrics(data, MetricOptions())
    assert scores["accuracy"] == pytest.approx(100 * 2 / 6)
    assert scores["class_window_accuracy"] == pytest.approx(100 * 5 / 6)
    curve = summarize_errors(data)["tolerance"]
    assert curve["accuracy"][curve["tolerance"].index(2)] == pytest.approx(100 * 2 / 6, abs=1e-3)


def test_compute_all_metrics_matches_sklearn_for_named_classes():
    options = MetricOptions(metrics=["f1_macro", "neg_log_loss", "roc_auc_ovr", "max_error"])
    data = fit_and_evaluate(LogisticRegression(), options, Y // 2, ["a", "b", "c"])
    scores = compute_all_metrics(data, options)
    assert not {"rmse", "r2", "mae", "max_error"} & set(scores)
    actual = [scores[name] for name in ("macro_f1", "log_loss", "auc", "balanced_accuracy")]
    balanced = 100 * metrics.balanced_accuracy_score(data.y_true, data.y_pred)
    expected = [scores["f1_macro"], -scores["neg_log_loss"], scores["roc_auc_ovr"], balanced]
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "cause"), [("rmsee", "not in sklearn"), ("numpy.add", "one number")]
)
def test_resolve_metric_rejects_unknown_or_non_scalar_metric(name, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        resolve_metric(name)(fit_and_evaluate(LinearRegression(), MetricOptions()))


def test_compute_per_protein_metrics_matches_reference_loop():
    rows = pd.DataFrame({"truth": Y[:62], "predicted": X[:62, 0]})
    protein_ids = np.arange(62) // 10  # The last has two rows, and doesn't count.
    groups = [group for _, group in rows.groupby(protein_ids)][:6]
    expected = {
        "target_pearson": [group.corr().iat[0, 1] for group in groups],
        "target_spearman": [group.corr("spearman").iat[0, 1] for group in groups],
        "top1_loss": [
            group["truth"].max() - group["truth"][group["predicted"].idxmax()] for group in groups
        ],
    }
    data = compute_per_protein_metrics(protein_ids, Y[:62], X[:62, 0], lower_is_better=False)
    assert data == pytest.approx({name: np.mean(values) for name, values in expected.items()})


def test_compute_per_protein_metrics_averages_tied_predictions():
    data = compute_per_protein_metrics(np.zeros(3), np.array([1.0, 2, 9]), np.full(3, 0.1))
    assert data == {"target_pearson": 0, "target_spearman": 0, "top1_loss": 3}
