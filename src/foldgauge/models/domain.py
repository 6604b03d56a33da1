"""A model's applicability domain, which detects rows that are unlike its training rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldgauge.models.preprocessing import Scaling
from foldgauge.models.state import Stateful, declare_keys

# As with Tukey's fences, a value far outside its column's central range is an outlier. The fences
# are wide enough for a skewed feature: in the CASP table they exclude only F7's failed values.
_CENTRAL_QUANTILES = (0.025, 0.975)
_FENCE_WIDTH = 2  # in widths of the central range
MARGIN = 0.1  # the fraction of the inlier range by which a new value may exceed it
_RIDGE = 1e-4  # keeps the covariance of collinear features invertible
_CUTOFF_QUANTILE, _CUTOFF_FACTOR = 0.999, 2  # of the training rows' Mahalanobis distances
_SIGNIFICANT_DIGITS = 6


class ApplicabilityDomain(Stateful):
    """Checks rows against each feature's inlier range, and a cutoff on the Mahalanobis distance.

    Training outliers, such as failed computations, affect neither. A feature that was never
    negative must not be negative.

    Examples
    --------
    >>> domain = ApplicabilityDomain(np.r_[0:100, 99_999.0][:, None])
    >>> domain.describe_outliers(np.array([[50.0], [-1.0], [5000.0]]), ["size"]).tolist()
    ['', 'size is -1 (usually 0 to 99)', 'size is 5000 (usually 0 to 99)']
    """

    state_keys = declare_keys(
        "low", "high", "scaling", "precision", usual="inlier_range", reach="distance_cutoff"
    )

    def __init__(self, X: np.ndarray) -> None:
        low, high = np.quantile(X, _CENTRAL_QUANTILES, axis=0, method="nearest")
        fence = np.where(low < high, _FENCE_WIDTH * (high - low), np.inf)
        is_inlier = (low - fence <= X) & (high + fence >= X)
        minimum = X.min(axis=0, where=is_inlier, initial=np.inf)
        maximum = X.max(axis=0, where=is_inlier, initial=-np.inf)
        self.inlier_range = np.array([minimum, maximum])
        margin = MARGIN * (maximum - minimum)
        self.low = np.maximum(minimum - margin, np.where(minimum >= 0, 0, -np.inf))
        self.high = np.minimum(maximum + margin, np.where(maximum <= 0, 0, np.inf))

        X = np.where(is_inlier, X, np.median(X, axis=0))
        self.scaling = Scaling.fit(X)
        scaled = self.scaling.transform(X)
        self.precision = np.linalg.inv(scaled.T @ scaled / len(X) + _RIDGE * np.eye(X.shape[1]))
        distances, _ = self._compute_distances(X)
        self.distance_cutoff = _CUTOFF_FACTOR * np.quantile(distances, _CUTOFF_QUANTILE)

    def describe_outliers(
        self, X: np.ndarray, names: Sequence[str], is_complete: np.ndarray | bool = True
    ) -> NDArray[np.object_]:
        """Return why each row is outside the domain, or '' if it is inside.

        The distance cutoff applies only to the rows where `is_complete`.
        """
        out_of_range = (self.low > X) | (self.high < X)
        distances, residuals = self._compute_distances(X)
        is_distant = is_complete & (distances > self.distance_cutoff)
        reasons = np.full(len(X), "", dtype=object)
        if not len(rows := np.flatnonzero(out_of_range.any(axis=1) | is_distant)):
            return reasons
        ranges = [" to ".join(map(_format_number, bounds)) for bounds in self.inlier_range.T]

        def describe_cell(row: np.intp, column: int) -> str:
            return f"{names[column]} is {_format_number(X[row, column])} (usually {ranges[column]})"

        for row in rows:
            if len(columns := np.flatnonzero(out_of_range[row])):
                reasons[row] = "; ".join(describe_cell(row, int(column)) for column in columns)
            else:
                cell = describe_cell(row, int(residuals[row].argmax()))
                reasons[row] = f"{cell}, at odds with the other features"
        return reasons

    def sample_rows(self, row_count: int) -> NDArray[np.float64]:
        """Sample synthetic rows with the training mean and covariance, from a fixed seed."""
        factor = np.linalg.cholesky(np.linalg.inv(self.precision))
        scaled = np.random.default_rng(0).normal(size=(row_count, len(factor))) @ factor.T
        return self.scaling.inverse_transform(scaled).clip(*self.inlier_range)

    def _compute_distances(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the Mahalanobis distances, and each feature's residual given the others."""
        scaled = self.scaling.transform(X)
        gradients = scaled @ self.precision
        squared_distances = (gradients * scaled).sum(axis=1).clip(0)
        return np.sqrt(squared_distances), np.abs(gradients) / np.sqrt(np.diag(self.precision))


def _format_number(value: float) -> str:
    return np.format_float_positional(value, _SIGNIFICANT_DIGITS, fractional=False, trim="-")
