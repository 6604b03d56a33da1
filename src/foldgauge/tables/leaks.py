"""Detects features that leak the target: transformed copies of it, and its summands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_NEAR_COPY_CORRELATION, _LINEAR_COPY_CORRELATION = 0.999, 0.999999
_MIN_RANK_CORRELATION = 0.5  # Excludes correlations caused by one outlier or a rare flag.
_MAX_THRESHOLD_SPACINGS = 10

_MAX_FORMULA_ROWS, _MIN_SPARE_ROWS = 2000, 20
_INLIER_FRACTION = 0.95  # A few mistyped rows don't hide a formula.
# Residuals relative to the target's standard deviation. The second allows for rounded summands.
_EXACT_RESIDUAL, _MAX_ROUNDING_RESIDUAL = 1e-3, 0.05
_MAX_DECIMALS = 6


class TargetFormula(NamedTuple):
    """Features whose linear combination, or product of powers, equals the target."""

    columns: list[str]
    operation: str
    is_arithmetic: bool
    """Whether the coefficients are equal or round, unlike those of a simulated linear model."""


def is_target_copy(column: np.ndarray, target: np.ndarray, linear_only: bool = False) -> bool:
    """Return whether `column` is a linear or (unless `linear_only`) monotonic map of `target`.

    Examples
    --------
    >>> rmsd = np.array([0.5, 2.5, 2.7, 9.0])
    >>> [is_target_copy(x, rmsd) for x in (rmsd / 10, np.floor(rmsd), rmsd[[1, 0, 3, 2]])]
    [True, True, False]
    """
    if np.ptp(column) == 0:
        return False
    correlation = abs(np.corrcoef(column, target)[0, 1])
    if linear_only or correlation >= _LINEAR_COPY_CORRELATION:
        return bool(correlation >= _LINEAR_COPY_CORRELATION)
    rank_correlation = abs(np.corrcoef(pd.Series(column).rank(), pd.Series(target).rank())[0, 1])
    order = np.argsort(target)
    steps, is_tie = np.diff(column[order]), np.diff(target[order]) == 0
    is_function = not steps[is_tie].any() and ((steps >= 0).all() or (steps <= 0).all())
    is_near = is_function or max(correlation, rank_correlation) >= _NEAR_COPY_CORRELATION
    return bool(is_near and rank_correlation >= _MIN_RANK_CORRELATION)


def is_relabelling(column: np.ndarray, classes: np.ndarray) -> bool:
    """Return whether the values of `column` map one to one to `classes`."""
    pair_count = len(np.unique(np.column_stack([column, classes]), axis=0))
    return pair_count == len(np.unique(column)) == len(np.unique(classes))


def separates_classes(column: np.ndarray, classes: np.ndarray, adjacent_only: bool) -> bool:
    """Return whether the classes occupy disjoint ranges of `column`.

    With `adjacent_only`, two ranges must nearly touch, as they do at a threshold.
    """
    ranges = pd.Series(column).groupby(classes).agg(["min", "max"]).sort_values("min").to_numpy()
    distance = (ranges[1:, 0] - ranges[:-1, 1]).min()
    mean_spacing = np.ptp(column) / len(np.unique(column))
    is_adjacent = distance <= _MAX_THRESHOLD_SPACINGS * mean_spacing
    return bool(distance > 0 and (is_adjacent or not adjacent_only))


def find_target_formula(names: Sequence[str], X: np.ndarray, y: np.ndarray) -> TargetFormula | None:
    """Find columns of `X` whose sum, linear combination or product gives `y`, up to rounding.

    >>> X = np.random.default_rng(0).uniform(1, 9, (50, 3))
    >>> find_target_formula("abc", X, X[:, 0] - X[:, 2])
    TargetFormula(columns=['a', 'c'], operation='a sum or difference', is_arithmetic=True)
    """
    rows = np.linspace(0, len(y) - 1, min(len(y), _MAX_FORMULA_ROWS)).astype(int)
    X, y = X[rows], y[rows]
    resolutions = np.array([_find_resolution(values) for values in (*X.T, y)])
    if fit := _fit_exactly(X, y, resolutions):
        indices, coefficients = fit
        magnitudes = np.abs(coefficients)
        is_sum = np.allclose(magnitudes, 1, atol=0.02)
        is_mean = np.allclose(magnitudes, magnitudes.mean(), rtol=0.02)
        is_round = np.allclose(magnitudes, [float(f"{value:.2g}") for value in magnitudes], 2e-4)
        operation = "a sum or difference" if is_sum else "a linear combination"
        return TargetFormula([names[i] for i in indices], operation, is_mean or is_round)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_features, log_y = np.log(X), np.log(y)
        resolutions /= pd.DataFrame(np.column_stack([X, y])).median().to_numpy()
    if fit := _fit_exactly(log_features, log_y, np.nan_to_num(resolutions, posinf=0, neginf=0)):
        indices, exponents = fit
        is_integer = np.allclose(exponents, exponents.round(), atol=0.02)
        return TargetFormula([names[i] for i in indices], "a product or ratio", is_integer)
    return None


def _find_resolution(values: np.ndarray) -> float:
    """Return the unit of the last decimal that `values` have, or 0 if they are not rounded."""
    values = values[~np.isnan(values)]
    for decimals in range(_MAX_DECIMALS + 1):
        if np.allclose(values.round(decimals), values, rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0


def _fit_exactly(
    X: np.ndarray, y: np.ndarray, resolutions: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the indices and coefficients of two or more columns that fit `y` within rounding.

    `resolutions` has the rounding unit of each column, and then that of `y`.
    """
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < 2 * _MIN_SPARE_ROWS or np.ptp(y) == 0:
        return None
    columns, rows = _select_complete_block(X)
    if len(columns) < 2 or np.ptp(y[rows]) == 0:
        return None
    X, y = X[np.ix_(rows, columns)], y[rows]
    selected = _select_independent_columns(X, y)
    X, columns = X[:, selected], columns[selected]
    inliers = np.ones(len(y), bool)
    for _ in range(4):
        design = np.column_stack([X, np.ones(len(y))])
        coefficients = np.linalg.lstsq(design[inliers], y[inliers])[0]
        residuals = np.abs(y - design @ coefficients)
        inliers = residuals <= np.quantile(residuals, _INLIER_FRACTION)
    if (scale := y[inliers].std()) == 0:
        return None
    residual = np.sqrt((residuals[inliers] ** 2).sum() / (inliers.sum() - design.shape[1]))
    coefficients = coefficients[:-1]
    is_used = np.abs(coefficients) * X.std(axis=0) > max(2 * residual, 1e-6 * scale)
    units = np.append(coefficients * resolutions[columns], resolutions[-1])
    rounding_error = np.linalg.norm(units) / 2  # 1.7 standard deviations of uniform errors
    max_residual = np.clip(rounding_error, _EXACT_RESIDUAL * scale, _MAX_ROUNDING_RESIDUAL * scale)
    if is_used.sum() < 2 or residual > max_residual:
        return None
    return columns[is_used], coefficients[is_used]


def _select_complete_block(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return varying columns and their complete rows, omitting columns that leave too few rows."""
    is_finite, rows, columns = np.isfinite(X), np.ones(len(X), bool), []
    for index in np.argsort(-is_finite.sum(axis=0), kind="stable"):
        remaining = rows & is_finite[:, index]
        if remaining.sum() >= max(2 * _MIN_SPARE_ROWS, len(X) / 10):
            rows = remaining
            columns.append(index)
    return np.array([index for index in sorted(columns) if np.ptp(X[rows, index])], int), rows


def _select_independent_columns(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return linearly independent columns, at most half as many as rows, in their order."""
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    order = np.argsort(-np.abs(scaled.T @ (y - y.mean())), kind="stable")[: len(y) // 2]
    is_independent = np.abs(np.diag(np.linalg.qr(scaled[:, order], mode="r"))) > 1e-6
    return np.sort(order[is_independent])
