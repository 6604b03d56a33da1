"""The errors by which the report ranks and compares models. Lower is better for each."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from foldgauge.evaluation.metrics import MIN_PROBABILITY, resample_block_sums

type ErrorMetric = Literal["rmse", "log_loss", "wrong"]
"""The values of `metric` in comparisons.csv. `wrong` is the error rate in %."""

ERROR_NAMES = {
    "rmse": "RMSE",
    "log_loss": "log loss",
    "wrong": "error rate",
    "brier": "Brier score",
}
SEED_ERROR_KEYS = {"rmse": "seed_errors", "wrong": "seed_errors", "log_loss": "seed_log_losses"}


def get_error(metrics: Mapping[str, float], metric: ErrorMetric, prefix: str = "") -> float:
    """Return the value of `metric` among a record's metrics, or infinity if it has none."""
    if metric == "wrong":
        return 100 - metrics[f"{prefix}accuracy"]
    return metrics.get(prefix + metric, math.inf)


def compute_row_losses(
    metric: ErrorMetric, y_true: np.ndarray, predictions: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return each row's loss. Their mean is the error, or for `rmse` its square."""
    if metric == "log_loss":
        likelihoods = predictions["probabilities"][np.arange(len(y_true)), y_true.astype(int)]
        return np.asarray(-np.log(likelihoods.clip(MIN_PROBABILITY)))
    errors = predictions["predicted"] - y_true
    return np.asarray(errors**2 if metric == "rmse" else 100.0 * (errors != 0))


def compute_mean_interval(
    losses: np.ndarray, blocks: np.ndarray, resamples: int, seed: int
) -> list[float]:
    """Compute the 95% percentile interval of the mean loss, by resampling whole `blocks`."""
    count, total = resample_block_sums([losses], blocks, resamples, seed)[1:].T
    return list(map(float, np.percentile(total / count, [2.5, 97.5])))


def choose_format(scale: float) -> str:
    """Return the format spec that gives numbers near `scale` three significant digits.

    >>> [format(value, choose_format(value)) for value in (3.2, 0.04567, 12345.6, 0)]
    ['3.20', '0.0457', '12,346', '0.00']
    """
    exponent = math.floor(math.log10(scale)) if 0 < scale < math.inf else 0
    return "z.3g" if exponent < -5 else f"z,.{max(2 - exponent, 0)}f"


def format_interval(value: float, low: float, high: float, spec: str) -> str:
    """Format a value, followed by its interval in brackets."""
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"
