"""Metrics over all decoys together, with intervals from a cluster bootstrap over proteins.

Each metric takes (resamples, decoys) `weights`, and returns one value per resample. Methods that
share `weights` are paired, so their difference has an interval too.
"""

import numpy as np
import pandas as pd
from scipy import sparse


def sample_bootstrap_weights(groups: pd.Series, resample_count: int, seed: int) -> np.ndarray:
    """Return each decoy's count in each resample of `groups`, after a first row of ones."""
    group_indices, names = pd.factorize(groups)
    uniform = np.full(len(names), 1 / len(names))
    counts = np.random.default_rng(seed).multinomial(len(names), uniform, resample_count)
    return np.vstack([np.ones(len(names)), counts])[:, group_indices]


def summarize_bootstrap(name: str, values: np.ndarray) -> dict[str, float]:
    """Return the point estimate, and its 95% interval over the resamples where it is finite."""
    resampled = values[1:][np.isfinite(values[1:])]
    lower, upper = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
    return {name: values[0], f"{name}_lower": lower, f"{name}_upper": upper}


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of `values` for each row of `weights`."""
    return weights @ values / weights.sum(axis=1)


def compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the median of `values` for each row of integer `weights`."""
    return np.array([np.median(np.repeat(values, counts)) for counts in weights.astype(int)])


def compute_weighted_pearson(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return Pearson's r for each row of `weights`, or NaN where an input is constant."""

    def compute_covariance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return compute_weighted_mean(one * other, weights) - compute_weighted_mean(
            one, weights
        ) * compute_weighted_mean(other, weights)

    first, second = ((values - values.mean()) / (values.std() or 1) for values in (first, second))
    variances = compute_covariance(first, first) * compute_covariance(second, second)
    # A constant's variance is a rounding error, and not always zero.
    return compute_covariance(first, second) / np.sqrt(
        np.where(variances > 1e-12, variances, np.nan)
    )


def compute_weighted_auc(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the ROC AUC for each row of `weights`. A tie counts as one half."""
    levels = np.unique(scores, return_inverse=True)[1]
    at_level = sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))
    positive_counts, negative_counts = (
        (weights * mask) @ at_level for mask in (positive, ~positive)
    )
    concordant = (positive_counts * (negative_counts.cumsum(axis=1) - negative_counts / 2)).sum(
        axis=1
    )
    pairs = positive_counts.sum(axis=1) * negative_counts.sum(axis=1)
    return concordant / np.where(pairs > 0, pairs, np.nan)
