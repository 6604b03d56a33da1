"""Pairwise features among a row's neighbours, which do not depend on the row's own target.

The inner loops run over all of a row's neighbours, even where half would do, so that they compile
to whole vector instructions.
"""

from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel

# Cauchy kernels, for the similarity of two neighbours in position and in target.
_KERNEL_SQUARED_WIDTH = np.float32(8)
_TARGET_SHARPNESS = np.float32(12)  # one over the kernel's width, in standard deviations

# Simple kriging with an exponential covariance.
_KRIGING_RANGE_FRACTION = 0.25  # The range is the distance to this fraction of the neighbours.
_NUGGET = np.float32(0.1)
_MAX_SCALED_DISTANCE = np.float32(
    20
)  # A longer distance counts as this, which keeps denormal numbers out.

_ZERO, _ONE = np.float32(0), np.float32(1)  # Python floats would promote to float64.
_compile_fast = compile_kernel(nogil=True, fastmath=True, error_model="numpy")


class NeighborRelations(NamedTuple):
    """Features of each neighbour, with the shape (rows, neighbours)."""

    density: np.ndarray  # the soft count of neighbours near this one
    agreement: np.ndarray  # the soft count of those with a similar target
    support: np.ndarray  # the soft count of neighbours with a similar target near the row
    kriging: np.ndarray  # its kriging weight, which redundant neighbours divide


def compute_relations(
    offsets: np.ndarray, squared_distances: np.ndarray, targets: np.ndarray
) -> NeighborRelations:
    """Compute the features from `offsets`, of shape (dimensions, rows, neighbours)."""
    squared_ranges = (
        1 + squared_distances[:, int(_KRIGING_RANGE_FRACTION * squared_distances.shape[1])]
    )
    sums, covariances = _sum_over_pairs(offsets, squared_distances, targets, squared_ranges)
    np.exp(covariances, out=covariances)
    weights = np.exp(-np.sqrt(squared_distances / squared_ranges[:, None]))
    _solve_kriging(covariances, weights)
    density, agreement, support = sums
    return NeighborRelations(density, agreement, support, weights)


@_compile_fast
def _sum_over_pairs(
    offsets: np.ndarray,
    squared_distances: np.ndarray,
    targets: np.ndarray,
    squared_ranges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return density, agreement and support, and the log covariances."""
    dimensions, rows, count = offsets.shape
    sums = np.zeros((3, rows, count), np.float32)
    log_covariances = np.empty((rows, count, count), np.float32)
    pair_distances = np.empty(count, np.float32)
    for row in range(rows):
        inverse_range = _ONE / squared_ranges[row]
        for i in range(count):
            for j in range(count):
                pair_distances[j] = _ZERO
            for axis in range(dimensions):
                coordinate = offsets[axis, row, i]
                for j in range(count):
                    difference = offsets[axis, row, j] - coordinate
                    pair_distances[j] += difference * difference
            target, query_proximity = targets[row, i], _compute_proximity(squared_distances[row, i])
            for j in range(count):
                proximity = _compute_proximity(pair_distances[j])
                difference = _TARGET_SHARPNESS * (targets[row, j] - target)
                similarity = _ONE / (_ONE + difference * difference)
                sums[0, row, j] += proximity
                sums[1, row, j] += proximity * similarity
                sums[2, row, j] += query_proximity * similarity
            for j in range(count):
                scaled_distance = np.sqrt(pair_distances[j] * inverse_range)
                log_covariances[row, i, j] = -min(scaled_distance, _MAX_SCALED_DISTANCE)
    return sums, log_covariances


@_compile_fast
def _compute_proximity(squared_distance: np.float32) -> np.float32:
    root = _ONE + squared_distance / _KERNEL_SQUARED_WIDTH
    return _ONE / (root * root)


@_compile_fast
def _solve_kriging(covariances: np.ndarray, vectors: np.ndarray) -> None:
    """Overwrite each vector b with the x of (covariances + nugget) x = b, by Cholesky's method.

    NumPy's `solve` takes ten times as long on systems this small.
    """
    rows, count = vectors.shape
    buffer = np.empty(count, np.float32)
    for row in range(rows):
        upper, vector = covariances[row], vectors[row]
        for pivot in range(count):
            for column in range(count):
                buffer[column] = upper[pivot, column]
            unrolled_count = (
                pivot - pivot % 4
            )  # Unrolling by four saves three passes over `buffer`.
            for k in range(0, unrolled_count, 4):
                a, b = upper[k, pivot], upper[k + 1, pivot]
                c, d = upper[k + 2, pivot], upper[k + 3, pivot]
                for column in range(count):
                    buffer[column] -= (
                        a * upper[k, column]
                        + b * upper[k + 1, column]
                        + c * upper[k + 2, column]
                        + d * upper[k + 3, column]
                    )
            for k in range(unrolled_count, pivot):
                a = upper[k, pivot]
                for column in range(count):
                    buffer[column] -= a * upper[k, column]
            inverse = _ONE / np.sqrt(buffer[pivot] + _NUGGET)
            for column in range(count):
                upper[pivot, column] = buffer[column] * inverse if column > pivot else _ZERO
            # Forward substitution. The diagonal then holds the pivot's inverse.
            solved = vector[pivot] * inverse
            for column in range(count):
                vector[column] -= solved * upper[pivot, column]
            vector[pivot], upper[pivot, pivot] = solved, inverse
        for column in range(count):
            buffer[column] = _ZERO
        for pivot in range(count - 1, -1, -1):
            dot_product = _ZERO
            for column in range(count):
                dot_product += upper[pivot, column] * buffer[column]
            buffer[pivot] = (vector[pivot] - dot_product) * upper[pivot, pivot]
        for column in range(count):
            vector[column] = buffer[column]
