"""Error summaries that records store for the report's figures."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.inspection import permutation_importance
from sklearn.metrics import accuracy_score, root_mean_squared_error

from foldgauge.evaluation.metrics import MIN_PROBABILITY, compute_accuracy_within, compute_coverage
from foldgauge.models.distribution import Distribution
from foldgauge.models.trained import TrainedModel

_SCATTER_BINS = 42
_IMPORTANCE_ROWS = 2000


def compute_tolerance_curve(
    y_true: np.ndarray, y_pred: np.ndarray, tolerances: np.ndarray
) -> dict[str, list[float]]:
    """Compute the percentage of rows within each tolerance."""
    return {
        "tolerance": tolerances.tolist(),
        "accuracy": compute_accuracy_within(y_true, y_pred, tolerances).round(3).tolist(),
    }


def compute_joint_histogram(
    y_true: np.ndarray, y_pred: np.ndarray, classes: bool
) -> dict[str, Any]:
    """Count rows by true and predicted value. For `classes` this is the confusion matrix."""
    if classes:
        edges = np.arange(min(y_true.min(), y_pred.min()), max(y_true.max(), y_pred.max()) + 2)
    else:
        edges = np.histogram_bin_edges(y_true, _SCATTER_BINS)
    counts, _, _ = np.histogram2d(y_true, y_pred.clip(edges[0], edges[-1]), [edges, edges])
    return {"edges": edges.tolist(), "counts": counts.astype(int).tolist()}


def compute_reliability_curve(
    y_true: np.ndarray, distribution: Distribution
) -> dict[str, list[float]]:
    """Compute the empirical coverage of central intervals at each nominal level, in %."""
    levels = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
    return {
        "stated": [100 * level for level in levels],
        "covered": [compute_coverage(y_true, distribution.interval(level)) for level in levels],
    }


class _ModelAdapter(NamedTuple):
    """Gives a trained model the `fit` method that scikit-learn's parameter check requires."""

    model: TrainedModel

    def fit(self) -> None:
        raise NotImplementedError


def compute_permutation_importance(
    model: TrainedModel, X: np.ndarray, y: np.ndarray, seed: int
) -> dict[str, float]:
    """Compute the increase in error when each feature is shuffled.

    The error is the RMSE, or for a nominal target the log loss, or without probabilities the error
    rate in %.
    """

    def compute_score(adapter: _ModelAdapter, X: np.ndarray, y_true: np.ndarray) -> float:
        prediction = adapter.model.predict(X, probabilities=bool(model.class_names))
        if not model.class_names:
            return -root_mean_squared_error(y_true, prediction.values)
        if (probabilities := model.get_class_probabilities(prediction)) is None:
            return 100 * accuracy_score(y_true, prediction.values)
        likelihoods = (probabilities * (y_true[:, None] == model.classes)).sum(axis=1)
        return float(np.log(likelihoods.clip(MIN_PROBABILITY)).mean())

    rows = np.random.default_rng(seed).permutation(len(y))[:_IMPORTANCE_ROWS]
    result = permutation_importance(
        _ModelAdapter(model),
        X[rows],
        y[rows],
        scoring=compute_score,
        n_repeats=1,
        random_state=seed,
    )
    return dict(zip(model.features, result.importances_mean.round(4).tolist(), strict=True))
