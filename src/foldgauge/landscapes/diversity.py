"""Seven measures of population diversity.

Rana, Bhattacharya & Shukla, "A diversity based comparative study for advance variants of
differential evolution", SocProS 2012, as listed by Kumar & Rana (2016).
"""

from typing import NamedTuple

import numpy as np

from foldgauge.jit import compile_kernel


class Diversity(NamedTuple):
    """The diversity measures of one generation."""

    diameter: float
    """Maximum pairwise distance."""
    radius: float
    """Maximum distance from the centroid."""
    mean_radius: float
    geometric_mean_radius: float
    normalized_mean_radius: float
    """`mean_radius` / `diameter`."""
    mean_distance: float
    """Mean pairwise distance."""
    coherence: float
    """Norm of the mean displacement / mean norm of the displacements; 1 if all are parallel."""


def measure_diversity(points: np.ndarray, previous: np.ndarray) -> Diversity:
    """Return the diversity of `points` (size, D), whose last generation was `previous`.

    A ratio is NaN where it is 0/0, in a collapsed or stationary population.
    """
    points, previous = np.asarray(points, dtype=float), np.asarray(previous, dtype=float)
    return Diversity(*_compute_measures(points, previous))


def inject_outliers(
    points: np.ndarray, count: int, distance: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a copy with `count` members moved to `distance` radii from the centroid."""
    directions = rng.standard_normal((count, points.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    perturbed = points.copy()
    offsets = distance * measure_diversity(points, points).radius * directions
    perturbed[rng.choice(len(points), count, replace=False)] = points.mean(axis=0) + offsets
    return perturbed


@compile_kernel(fastmath={"reassoc"})
def _compute_distance(first: np.ndarray, second: np.ndarray) -> float:
    squared = 0.0
    for axis in range(len(first)):
        squared += (first[axis] - second[axis]) ** 2
    return np.sqrt(squared)


@compile_kernel()
def _compute_centroid(points: np.ndarray) -> np.ndarray:
    centroid = np.zeros(points.shape[1])
    for point in points:
        for axis in range(len(point)):
            centroid[axis] += point[axis] / len(points)
    return centroid


@compile_kernel(error_model="numpy")
def _compute_measures(points: np.ndarray, previous: np.ndarray) -> tuple[float, ...]:
    size, centroid = len(points), _compute_centroid(points)
    diameter = radius = mean_radius = mean_log_radius = mean_distance = mean_displacement = 0.0
    for member in range(size):
        centroid_distance = _compute_distance(points[member], centroid)
        radius = max(radius, centroid_distance)
        mean_radius += centroid_distance / size
        mean_log_radius += np.log(centroid_distance) / size
        mean_displacement += _compute_distance(points[member], previous[member]) / size
        for other in range(member):
            pair_distance = _compute_distance(points[member], points[other])
            diameter = max(diameter, pair_distance)
            mean_distance += pair_distance
    return (
        diameter,
        radius,
        mean_radius,
        np.exp(mean_log_radius),
        mean_radius / diameter,
        mean_distance / (size * (size - 1) / 2),
        # Subtract before averaging, to avoid cancellation when the displacements are tiny.
        _compute_distance(_compute_centroid(points - previous), np.zeros(len(centroid)))
        / mean_displacement,
    )
