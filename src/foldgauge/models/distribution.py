"""A predictive distribution of the target for each row, and its summaries."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldgauge.errors import InputError

_WINDOW_MARGIN = 1e-12  # relative; keeps a point mass on a window's boundary inside it


@dataclass(frozen=True)
class Distribution:
    """One histogram for each row, with uniform density in each bin, in the target's units.

    Parameters
    ----------
    edges
        The sorted bin edges, shape (bins + 1,). A bin of zero width is a point mass.
    probabilities
        The probability of each bin, shape (rows, bins).
    whole
        Whether the target is integer-valued, so that a value stands for the nearest integer.

    Examples
    --------
    >>> distribution = Distribution(np.array([0.0, 2.0, 10.0]), np.array([[0.75, 0.25]]))
    >>> distribution.mean().tolist(), distribution.probability_below(6).tolist()
    ([2.25], [0.875])
    >>> distribution.interval(0.5).round(2).tolist()
    [[0.67, 2.0]]
    """

    edges: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    whole: bool = False

    def mean(self) -> NDArray[np.float64]:
        """Return the mean, which minimises the squared error."""
        return self.probabilities @ ((self.edges[:-1] + self.edges[1:]) / 2)

    def median(self) -> NDArray[np.float64]:
        """Return the median, which minimises the absolute error."""
        return self.quantile(0.5)

    def quantile(self, level: float) -> NDArray[np.float64]:
        """Return the quantile at `level`. Raise InputError unless that is in [0, 1]."""
        if not 0 <= level <= 1:
            raise InputError(f"level must be in [0, 1], got {level}")
        return self._invert_cdf(level, np.cumsum(self.probabilities, axis=1))

    def _invert_cdf(self, level: float, cdf: np.ndarray) -> NDArray[np.float64]:
        bins = (cdf[:, :-1] < level).sum(axis=1)
        rows = np.arange(len(bins))
        excess = (cdf[rows, bins] - level) / np.maximum(self.probabilities[rows, bins], 1e-30)
        values = self.edges[bins + 1] - excess.clip(0, 1) * np.diff(self.edges)[bins]
        return np.floor(values + 0.5) if self.whole else values

    def interval(self, level: float = 0.9) -> NDArray[np.float64]:
        """Return the central interval, shape (rows, 2). Raise InputError unless 0 < level < 1."""
        if not 0 < level < 1:
            raise InputError(f"level must be in (0, 1), got {level}")
        cdf = np.cumsum(self.probabilities, axis=1)
        return np.column_stack([self._invert_cdf((1 + sign * level) / 2, cdf) for sign in (-1, 1)])

    def probability_below(self, threshold: ArrayLike) -> NDArray[np.float64]:
        """Return P(target < threshold), for a scalar or for one threshold per row."""
        return (self.probabilities * self._compute_bin_cdf(threshold)).sum(axis=1)

    def window_point(self, tolerance: float = 2.0) -> NDArray[np.float64]:
        """Return the point that is most likely to lie within ±`tolerance` of the target."""
        # The probability is piecewise linear in the point, so it peaks where an end meets an edge.
        point_masses = self.edges[1:][np.diff(self.edges) == 0]
        points = np.concatenate([self.edges - tolerance, self.edges + tolerance])
        points = np.unique(points.clip(self.edges[0], self.edges[-1]))
        if self.whole:
            points = np.unique(np.floor(points + 0.5))
            return points[self.class_probabilities(points, tolerance).argmax(axis=1)]
        points = np.concatenate([point_masses, points])  # They win ties.
        radius = tolerance * (1 + _WINDOW_MARGIN * bool(len(point_masses)))
        return points[self._integrate_density(points - radius, points + radius).argmax(axis=1)]

    def class_probabilities(self, classes: ArrayLike, tolerance: float = 0) -> NDArray[np.float64]:
        """Return the probability that ⌊target⌋ is within `tolerance` of each class."""
        starts, radius = np.asarray(classes) - 0.5 * self.whole, np.floor(tolerance)
        return self._integrate_density(starts - radius, starts + radius + 1)

    def crps(self, truth: np.ndarray) -> NDArray[np.float64]:
        """Return the exact continuous ranked probability score, E|X − truth| − ½ E|X − X′|."""
        low, high = self.edges[:-1], self.edges[1:]
        nearest = truth[:, None].clip(low, high)
        widths = np.where(high > low, high - low, 1)
        within_bin = ((nearest - low) ** 2 + (high - nearest) ** 2) / (2 * widths)
        absolute_errors = np.abs(truth[:, None] - nearest) + within_bin
        pair_distances = np.abs(np.subtract.outer(low + high, low + high)) / 2 + np.diag(
            (high - low) / 3
        )
        return (
            self.probabilities * (absolute_errors - self.probabilities @ pair_distances / 2)
        ).sum(axis=1)

    def _integrate_density(self, low: np.ndarray, high: np.ndarray) -> NDArray[np.float64]:
        return self.probabilities @ (self._compute_bin_cdf(high) - self._compute_bin_cdf(low)).T

    def _compute_bin_cdf(self, values: ArrayLike) -> NDArray[np.float64]:
        offsets, widths = np.reshape(values, (-1, 1)) - self.edges[:-1], np.diff(self.edges)
        cdf = np.divide(offsets, widths, out=(offsets > 0).astype(float), where=widths > 0)
        return cdf.clip(0, 1)
