"""Binary evaluation: separating near-native rows, or one of two classes, from the rest."""

from typing import Any, NamedTuple

import numpy as np

_CURVE_POINTS = 101
_CALIBRATION_BINS = 10


class BinaryPredictions(NamedTuple):
    """Binary labels, with a model's predictions and scores."""

    y_true: np.ndarray  # boolean
    y_pred: np.ndarray  # boolean
    y_score: np.ndarray  # Higher means more likely positive.
    probability: np.ndarray | None

    @property
    def has_both_classes(self) -> bool:
        """Whether `y_true` has positives and negatives, as ranking metrics require."""
        return 0 < self.y_true.sum() < len(self.y_true)


def apply_platt_scaling(y_score: np.ndarray, validation: BinaryPredictions) -> np.ndarray:
    """Convert scores to probabilities with a logistic regression fitted to `validation`."""
    from sklearn.linear_model import LogisticRegression

    mean, std = validation.y_score.mean(), validation.y_score.std()
    if not validation.has_both_classes or not std:
        smoothed_prior = (validation.y_true.sum() + 1) / (len(validation.y_true) + 2)
        return np.full(len(y_score), smoothed_prior)
    model = LogisticRegression().fit((validation.y_score[:, None] - mean) / std, validation.y_true)
    return model.predict_proba((y_score[:, None] - mean) / std)[:, 1]


def compute_binary_curves(binary: BinaryPredictions) -> dict[str, Any]:
    """Compute downsampled ROC, precision-recall and calibration curves."""
    from sklearn import metrics

    false_positive_rate, true_positive_rate, _ = metrics.roc_curve(binary.y_true, binary.y_score)
    precision, recall, _ = metrics.precision_recall_curve(binary.y_true, binary.y_score)
    result = {
        "share": float(binary.y_true.mean()),
        "roc": _downsample_curve(false_positive_rate, true_positive_rate),
        "precision_recall": _downsample_curve(recall[-2::-1], precision[-2::-1]),
    }
    if binary.probability is not None:
        # Equal-frequency bins keep the variance of each point low.
        bins = np.array_split(
            np.argsort(binary.probability), min(_CALIBRATION_BINS, len(binary.y_true))
        )
        mean_predicted = [binary.probability[rows].mean() for rows in bins]
        positive_fraction = [binary.y_true[rows].mean() for rows in bins]
        result["calibration"] = np.round([mean_predicted, positive_fraction], 4).tolist()
    return result


def _downsample_curve(x: np.ndarray, y: np.ndarray) -> list[list[float]]:
    """Select points at equal arc-length intervals."""
    length = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    indices = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
    return np.round([x[indices], y[indices]], 4).tolist()
