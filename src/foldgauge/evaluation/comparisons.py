"""Paired significance tests between models.

Intervals and p-values are Bonferroni-corrected, so the 95% level holds for all pairs jointly, and
an interval excludes zero exactly when its p-value is under 0.05.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from foldgauge.evaluation.metrics import resample_block_sums

SIGNIFICANCE_LEVEL = 0.05
_RELATIVE_TOLERANCE = 1e-7  # Smaller differences are rounding errors.


class PairedDifference(NamedTuple):
    """The error of `model` minus that of `other`. Negative means that `model` is better."""

    model: str
    other: str
    difference: float
    low: float
    high: float
    p_value: float


class _Variance(NamedTuple):
    value: float
    degrees_of_freedom: float


def _compute_corrected_standard_error(values: np.ndarray, folds: int) -> float:
    """Compute the standard error of a mean over folds with overlapping training sets.

    This is the correction of Nadeau & Bengio (2003), in Bouckaert & Frank's form for repeats.
    """
    return float(np.std(values, ddof=1) * np.sqrt(1 / len(values) + 1 / (folds - 1)))


def compute_fold_interval(values: Sequence[float], folds: int) -> tuple[float, float]:
    """Compute the 95% interval of a model's mean error over the folds of all repeats."""
    margin = stdtrit(
        len(values) - 1, 1 - SIGNIFICANCE_LEVEL / 2
    ) * _compute_corrected_standard_error(np.array(values), folds)
    return max(float(np.mean(values) - margin), 0), float(np.mean(values) + margin)


def compare_over_folds(errors: Mapping[str, Sequence[float]], folds: int) -> list[PairedDifference]:
    """Compare every pair, better model first. `errors` has one value per fold and repeat.

    >>> (pair,) = compare_over_folds({"line": [5.0, 5.2, 5.1], "forest": [3.0, 3.1, 3.2]}, folds=3)
    >>> pair.model, round(pair.difference, 2), pair.p_value < 0.05
    ('forest', -2.0, True)
    """
    pairs = list(combinations(sorted(errors, key=lambda name: np.mean(errors[name])), 2))
    differences = []
    for model, other in pairs:
        deltas = np.subtract(errors[model], errors[other])
        deltas[np.abs(deltas) < _RELATIVE_TOLERANCE * np.abs(errors[model])] = 0
        test = _run_t_test(
            deltas.mean(),
            _compute_corrected_standard_error(deltas, folds),
            len(deltas) - 1,
            len(pairs),
        )
        differences.append(PairedDifference(model, other, *test))
    return differences


def compare_with_best(
    losses: Mapping[str, np.ndarray],
    best: str,
    blocks: np.ndarray,
    *,
    root: bool,
    resamples: int,
    seed: int,
    seed_errors: Mapping[str, Sequence[float]] | None = None,
) -> list[PairedDifference]:
    """Compare each model with `best` by a paired bootstrap over the test rows' `blocks`.

    A model's error is the mean of its per-row `losses`, or with `root` its square root.
    `seed_errors` holds the errors of stochastic models under other seeds. Their variance is added
    to the bootstrap variance, which treats the fits as fixed.
    """
    names = list(losses)
    totals = resample_block_sums(list(losses.values()), blocks, resamples, seed)
    n = len(np.unique(blocks))
    errors = (totals[:, 1:] / totals[:, :1]) ** (0.5 if root else 1)
    deltas = errors - errors[:, [names.index(best)]]
    deltas[np.abs(deltas) < _RELATIVE_TOLERANCE * errors] = 0
    # The bootstrap variance is biased by (n − 1) / n, which matters with few blocks.
    variances = deltas[1:].var(axis=0) * n / (n - 1) if n > 1 else np.full(len(names), np.inf)
    seed_variances = {
        name: _Variance(float(np.var(values, ddof=1)), len(values) - 1)
        for name, values in (seed_errors or {}).items()
    }
    differences = []
    for name, delta, variance in zip(names, deltas[0], variances, strict=True):
        if name != best:
            pair_variances = [
                seed_variances[item] for item in (name, best) if item in seed_variances
            ]
            total = _combine_variances([_Variance(variance, max(n - 1, 1)), *pair_variances])
            test = _run_t_test(
                delta, np.sqrt(total.value), total.degrees_of_freedom, len(names) - 1
            )
            differences.append(PairedDifference(name, best, *test))
    return sorted(differences, key=lambda item: item.difference)


def _combine_variances(parts: Sequence[_Variance]) -> _Variance:
    """Sum independent variances, with Welch-Satterthwaite degrees of freedom."""
    total = sum(part.value for part in parts)
    if not 0 < total < np.inf:
        return _Variance(total, parts[0].degrees_of_freedom)
    return _Variance(
        total, 1 / sum((part.value / total) ** 2 / part.degrees_of_freedom for part in parts)
    )


def _run_t_test(
    mean: float, standard_error: float, degrees_of_freedom: float, n_tests: int
) -> tuple[float, float, float, float]:
    margin = stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / n_tests / 2) * standard_error
    p_value = (
        2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error) if standard_error else mean == 0
    )
    return (
        float(mean),
        float(mean - margin),
        float(mean + margin),
        min(float(n_tests * p_value), 1.0),
    )
