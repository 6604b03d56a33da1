"""Divides the target's range into bins, and encodes each training target as a histogram."""

from typing import NamedTuple

import numpy as np

# Targets become Gaussian histograms, as in the histogram loss of Imani & White (2018).
_SMOOTHING_STD = 0.6  # their standard deviation, in bins
_SMOOTHING_CUTOFF = 5 * _SMOOTHING_STD  # keeps denormal numbers, which are slow, out of products
_TAIL_FRACTION = 0.005  # of the targets at each end, which the inlier range excludes
_CONSTANT_HALF_WIDTH = 1e-6  # of the one bin of a constant target, relative to its value
_MIN_TIED_FRACTION, _MIN_TIED_ROWS = 0.01, 5  # A value that is this frequent is a point mass.


class TargetBins(NamedTuple):
    """The bins of a target. One of zero width is a point mass."""

    edges: np.ndarray
    histograms: np.ndarray  # (rows, bins)
    is_tied: np.ndarray  # whether a row's target is a point mass


def bin_targets(y: np.ndarray, n_bins: int) -> TargetBins:
    """Give each frequent value a bin of zero width, and smooth the other targets over `n_bins`.

    Smoothing a frequent value would move its probability into wider bins, and bias the mean.

    >>> bins = bin_targets(np.r_[np.zeros(8), 10, 20], n_bins=2)
    >>> bins.edges.tolist(), bins.histograms[0].tolist()
    ([0.0, 0.0, 10.0, 15.0, 20.0], [1.0, 0.0, 0.0, 0.0])
    """
    values, counts = np.unique(y, return_counts=True)
    tied_values = values[counts >= max(_MIN_TIED_ROWS, _MIN_TIED_FRACTION * len(y))]
    is_tied = np.isin(y, tied_values)
    untied = y[~is_tied]
    untied_edges = _compute_bin_edges(untied, n_bins) if len(untied) else untied
    edges = np.sort(np.concatenate([np.union1d(untied_edges, tied_values), tied_values]))
    histograms = np.zeros((len(y), len(edges) - 1), np.float32)
    histograms[is_tied, np.searchsorted(edges, y[is_tied])] = 1
    if len(untied):
        low, high = untied_edges[[0, -1]]
        is_support = (np.diff(edges) > 0) & (edges[:-1] >= low) & (edges[1:] <= high)
        support_edges = np.append(edges[:-1][is_support], high)
        histograms[np.ix_(~is_tied, is_support)] = _smooth_targets(untied, support_edges)
    return TargetBins(edges, histograms, is_tied)


def bin_classes(codes: np.ndarray, class_count: int) -> TargetBins:
    """Give class `k` the bin from `k` to `k + 1`."""
    histograms = (codes[:, None] == np.arange(class_count)).astype(np.float32)
    return TargetBins(np.arange(class_count + 1.0), histograms, np.ones(len(codes), bool))


def to_bin_coordinates(y: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Convert targets to fractional bin indices."""
    return np.interp(y, edges, np.arange(len(edges))).astype(np.float32)


def _compute_bin_edges(y: np.ndarray, n_bins: int) -> np.ndarray:
    """Average equal-width and equal-count edges, so that bins are narrow at common targets."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) == 1:
        return values[0] + np.array([-1, 1]) * _CONSTANT_HALF_WIDTH * max(abs(values[0]), 1)
    # An outlier must not stretch the last bin, and with it every mean.
    low, high = np.quantile(y, [_TAIL_FRACTION, 1 - _TAIL_FRACTION])
    inlier_width = (high - low) or np.inf
    clipped = values.clip(low - inlier_width, high + inlier_width)
    by_width = (clipped - clipped[0]) / np.ptp(clipped)
    by_count = np.cumsum(counts) - counts / 2
    by_count = (by_count - by_count[0]) / np.ptp(by_count)
    return np.unique(np.interp(np.linspace(0, 1, n_bins + 1), (by_width + by_count) / 2, clipped))


def _smooth_targets(y: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return a Gaussian histogram around each target, shape (rows, bins)."""
    centers = np.arange(len(edges) - 1, dtype=np.float32) + 0.5
    distance = to_bin_coordinates(y, edges)[:, None] - centers
    is_near = np.abs(distance) < _SMOOTHING_CUTOFF
    weights = np.exp(-0.5 * (distance / _SMOOTHING_STD) ** 2) * is_near
    return weights / weights.sum(axis=1, keepdims=True)
