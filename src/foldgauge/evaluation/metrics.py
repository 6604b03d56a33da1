"""Prediction metrics and their bootstrap intervals."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import NamedTuple

import numpy as np

from foldgauge.evaluation.binary import BinaryPredictions
from foldgauge.models.distribution import Distribution

PRIMARY_METRICS = ("rmse", "r2", "accuracy")
"""The metrics that have bootstrap intervals and appear in every summary."""
EXACT_TOLERANCE = 0.499
"""The tolerance that accepts only the exact class or integer."""

_EPSILON = 1e-9  # 4.1 − 2.1 must be within a tolerance of 2.
MIN_PROBABILITY = 1e-6  # bounds the log loss; scikit-learn's bound is the machine epsilon
_TOLERANCE_FRACTION = 0.1  # of the target's range, like 2 Å for the CASP table

type Metric = Callable[[EvaluationData], float | None]


class EvaluationData(NamedTuple):
    """The input of a metric. Arrays have one entry per row, in the target's units."""

    y_true: np.ndarray
    y_pred: np.ndarray
    tolerance: float
    by_class: bool = False  # whether y_true and y_pred are class numbers
    interval: np.ndarray | None = None  # (rows, 2), the 90% prediction interval
    distribution: Distribution | None = None  # set only with `interval`
    class_names: list[str] | None = None  # of a nominal target
    probabilities: np.ndarray | None = None  # (rows, class_names)
    binary: BinaryPredictions | None = None  # with a threshold or two named classes
    per_protein: Mapping[str, float] | None = None  # if the rows have protein IDs
    y_continuous: np.ndarray | None = None  # the target, if y_true is the floor of a continuous one

    @property
    def errors(self) -> np.ndarray:
        """The signed error of each row."""
        return self.y_pred - self.y_true

    @property
    def in_target_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and predicted values, with the midpoint for a class of a continuous target."""
        if self.y_continuous is None:
            return self.y_true, self.y_pred
        return self.y_continuous, self.y_pred + 0.5

    @property
    def has_single_ordinal_class(self) -> bool:
        """Whether all rows are in one numeric class, which leaves accuracy undefined."""
        return self.by_class and not self.class_names and np.ptp(self.y_true) == 0


def _import_sklearn_metrics() -> ModuleType:
    from sklearn import metrics  # Slow, and the track stage imports this module on every run.

    return metrics


def _compute_rmse(data: EvaluationData) -> float | None:
    metric = _import_sklearn_metrics().root_mean_squared_error
    return None if data.class_names else metric(data.y_true, data.y_pred)


def _compute_r2(data: EvaluationData) -> float | None:
    if data.class_names:
        return None
    metric = _import_sklearn_metrics().r2_score
    return metric(data.y_true, data.y_pred) if np.ptp(data.y_true) > 0 else np.nan


def _compute_mae(data: EvaluationData) -> float | None:
    metric = _import_sklearn_metrics().mean_absolute_error
    return None if data.class_names else metric(data.y_true, data.y_pred)


def _compute_pearson(data: EvaluationData) -> float | None:
    if data.class_names:
        return None
    both_vary = np.ptp(data.y_true) > 0 and np.ptp(data.y_pred) > 0
    return float(np.corrcoef(data.y_true, data.y_pred)[0, 1]) if both_vary else 0.0


def _compute_exact_accuracy(data: EvaluationData) -> float | None:
    if not data.by_class or data.class_names or data.has_single_ordinal_class:
        return None
    return 100 * _import_sklearn_metrics().accuracy_score(data.y_true, data.y_pred)


def _compute_class_window_accuracy(data: EvaluationData) -> float | None:
    """Compute the measure of Kumar & Rana (2016), in which ±2 classes are a window of 5 Å."""
    if data.y_continuous is None:
        return None
    return 100 * _test_within_tolerance(data._replace(y_continuous=None)).mean()


def _compute_macro_average(name: str, data: EvaluationData) -> float:
    """Average a classification metric of scikit-learn over the classes in `y_true`."""
    metric = getattr(_import_sklearn_metrics(), name)
    return metric(data.y_true, data.y_pred, labels=np.unique(data.y_true), average="macro")


def _compute_log_loss(data: EvaluationData) -> float | None:
    if data.probabilities is None:
        return None
    likelihoods = data.probabilities[np.arange(len(data.y_true)), data.y_true.astype(int)]
    return -np.log(likelihoods.clip(MIN_PROBABILITY)).mean()


def _compute_auc(data: EvaluationData) -> float | None:
    metric = _import_sklearn_metrics().roc_auc_score
    if (binary := data.binary) is not None:
        return metric(binary.y_true, binary.y_score) if binary.has_both_classes else None
    if data.probabilities is None or np.ptp(data.y_true) == 0:
        return None
    # multi_class="ovr" would require every class to occur in y_true.
    classes = np.unique(data.y_true).astype(int)
    return metric(data.y_true[:, None] == classes, data.probabilities[:, classes])


def _compute_average_precision(data: EvaluationData) -> float | None:
    if (binary := data.binary) is None or not binary.has_both_classes:
        return None
    return _import_sklearn_metrics().average_precision_score(binary.y_true, binary.y_score)


def _compute_brier_score(data: EvaluationData) -> float | None:
    if (binary := data.binary) is None or binary.probability is None:
        return None
    metric = _import_sklearn_metrics().brier_score_loss
    return metric(binary.y_true.astype(int), binary.probability, pos_label=1)


METRICS: dict[str, Metric] = {
    "rmse": _compute_rmse,
    "r2": _compute_r2,
    "accuracy": lambda data: 100 * _test_within_tolerance(data).mean(),
    "mae": _compute_mae,
    "pearson": _compute_pearson,
    "exact_accuracy": _compute_exact_accuracy,
    "class_window_accuracy": _compute_class_window_accuracy,
    "coverage_90": lambda data: (
        None if data.interval is None else compute_coverage(data.y_true, data.interval)
    ),
    "width_90": lambda data: None if data.interval is None else np.diff(data.interval).mean(),
    "crps": lambda data: (
        None if data.distribution is None else data.distribution.crps(data.y_true).mean()
    ),
    "balanced_accuracy": lambda data: (
        100 * _compute_macro_average("recall_score", data) if data.class_names else None
    ),
    "macro_f1": lambda data: _compute_macro_average("f1_score", data) if data.class_names else None,
    "log_loss": _compute_log_loss,
    "auc": _compute_auc,
    "average_precision": _compute_average_precision,
    "brier": _compute_brier_score,
    "target_pearson": lambda data: (data.per_protein or {}).get("target_pearson"),
    "target_spearman": lambda data: (data.per_protein or {}).get("target_spearman"),
    "top1_loss": lambda data: (data.per_protein or {}).get("top1_loss"),
}
"""The metrics of the records, the leaderboard and MLflow. One that does not apply returns None."""


def compute_metrics(data: EvaluationData) -> dict[str, float]:
    """Compute every applicable entry of `METRICS`. Accuracies and coverage are percentages.

    >>> data = EvaluationData(np.array([1.0, 5.0]), np.array([2.0, 8.0]), tolerance=2)
    >>> compute_metrics(data)["accuracy"]
    50.0
    """
    values = {name: metric(data) for name, metric in METRICS.items()}
    return {name: float(value) for name, value in values.items() if value is not None}


def get_loss(metrics: Mapping[str, float], prefix: str = "") -> float:
    """Return the error that the report compares: the RMSE, or for classes the error rate in %.

    >>> get_loss({"validation_accuracy": 90.0}, "validation_")
    10.0
    """
    return metrics.get(f"{prefix}rmse", 100 - metrics.get(f"{prefix}accuracy", np.nan))


def adjust_tolerance(y: np.ndarray, tolerance: float) -> float:
    """Narrow `tolerance` if a constant prediction would be within it for every target or class.

    The result is then `EXACT_TOLERANCE` for integers, and otherwise a tenth of the range of `y`.

    >>> adjust_tolerance(np.array([0.0, 21.0]), 2), adjust_tolerance(np.array([0.0, 1.0]), 2)
    (2, 0.499)
    """
    classes = np.floor(y)
    if np.ptp(y) > 2 * tolerance and not 0 < np.ptp(classes) <= 2 * np.floor(tolerance):
        return tolerance
    narrower = EXACT_TOLERANCE if (y == classes).all() else _TOLERANCE_FRACTION * np.ptp(y)
    return float(f"{narrower:.3g}")


def compute_bootstrap_intervals(
    data: EvaluationData, blocks: np.ndarray, resamples: int, seed: int
) -> dict[str, float]:
    """Compute 95% percentile intervals of `PRIMARY_METRICS` by resampling whole `blocks`."""
    centered = data.y_true - data.y_true.mean()
    terms = [data.errors**2, _test_within_tolerance(data), centered, centered**2]
    count, squared_error, within, total, total_square = resample_block_sums(
        terms, blocks, resamples, seed
    )[1:].T
    variation = total_square - total**2 / count
    samples = {
        "rmse": np.sqrt(squared_error / count),
        "r2": 1 - squared_error / np.where(variation > 0, variation, np.nan),
        "accuracy": 100 * within / count,
    }
    return {
        f"{name}_{bound}": float(np.percentile(samples[name], percentile))
        for name in (["accuracy"] if data.class_names else PRIMARY_METRICS)
        for bound, percentile in (("low", 2.5), ("high", 97.5))
    }


def resample_block_sums(
    terms: list[np.ndarray], blocks: np.ndarray, resamples: int, seed: int
) -> np.ndarray:
    """Return the row count and the sum of each term: first observed, then for each resample."""
    _, indices = np.unique(blocks, return_inverse=True)
    sums = np.column_stack([np.bincount(indices), *(np.bincount(indices, term) for term in terms)])
    rng, n = np.random.default_rng(seed), len(sums)
    resampled = [np.bincount(rng.integers(n, size=n), minlength=n) @ sums for _ in range(resamples)]
    return np.array([sums.sum(axis=0), *resampled])


def compute_accuracy_within(
    y_true: np.ndarray, y_pred: np.ndarray, tolerances: np.ndarray
) -> np.ndarray:
    """Compute the percentage of rows within each tolerance."""
    errors = np.sort(np.abs(y_pred - y_true))
    return 100 * np.searchsorted(errors, tolerances + _EPSILON, side="right") / len(errors)


def compute_coverage(y_true: np.ndarray, interval: np.ndarray) -> float:
    """Compute the percentage of rows inside `interval`, of shape (rows, 2)."""
    low, high = interval.T
    return float(100 * np.mean((low <= y_true) & (y_true <= high)))


def _test_within_tolerance(data: EvaluationData) -> np.ndarray:
    if data.has_single_ordinal_class:
        return np.full(len(data.y_true), np.nan)
    y_true, y_pred = data.in_target_units
    return np.abs(y_pred - y_true) <= data.tolerance + _EPSILON
