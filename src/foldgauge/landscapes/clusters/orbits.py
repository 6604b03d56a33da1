"""Builds clusters of a given point group from its orbits."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from foldgauge.jit import compile_kernel
from foldgauge.landscapes.kernels import (
    Vector,
    combine_vectors,
    compute_squared_distance,
    dot,
    get_vector,
    inline_kernel,
)

MIRROR = "Cs"
# Distances in bond lengths.
MIN_DISTANCE = 0.7
PACKED_RADIUS = 0.56  # of a close-packed ball, divided by the cube root of its atom count
JITTER = 0.01  # lets a minimisation break the symmetry


def fill_orbits(
    atoms: int, bond: float, group: str, seeds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `atoms` positions from the clash-free orbits of `seeds`, then of random points.

    `group` is a Schoenflies symbol. Its principal axis, or its mirror plane's normal, is z.
    """
    matrices = _build_group_matrices(group)
    positions = np.empty((atoms + len(matrices), 3))
    count, radius = 0, PACKED_RADIUS * bond * atoms ** (1 / 3)
    while (
        count := _append_orbits(positions, count, atoms, seeds, matrices, MIN_DISTANCE * bond)
    ) < atoms:
        points = rng.uniform(-radius, radius, (2 * atoms, 3))
        seeds = points[(points**2).sum(axis=1) < radius**2]
        radius *= 1.03
    return sort_by_radius(positions[:count])[:atoms] + rng.normal(0, JITTER * bond, (atoms, 3))


def sort_by_radius(points: np.ndarray, centre: np.ndarray | float = 0.0) -> np.ndarray:
    """Return `points` sorted by distance from `centre`."""
    return points[((points - centre) ** 2).sum(axis=1).argsort()]


@cache
def _build_group_matrices(group: str) -> np.ndarray:
    if group == MIRROR:
        return np.array([np.eye(3), np.diag([1.0, 1.0, -1.0])])
    return np.ascontiguousarray(Rotation.create_group(group).as_matrix())


@compile_kernel()
def _append_orbits(
    positions: np.ndarray,
    count: int,
    atoms: int,
    seeds: np.ndarray,
    group: np.ndarray,
    min_distance: float,
) -> int:
    """Append each seed's orbit unless it clashes, up to `atoms` atoms, and return the count."""
    for seed in range(len(seeds)):
        if count < atoms:
            point = _merge_close_images(get_vector(seeds, seed), group, min_distance)
            count = _append_orbit(positions, count, point, group, min_distance)
    return count


@inline_kernel
def _merge_close_images(point: Vector, group: np.ndarray, min_distance: float) -> Vector:
    """Project a point that clashes with its own images onto the axis or plane between them."""
    mean, close_count = point, 0
    for operation in range(len(group)):
        image = _transform_point(group[operation], point)
        if compute_squared_distance(image, point) < min_distance**2:
            close_count += 1
            mean = combine_vectors(1 - 1 / close_count, mean, 1 / close_count, image)
    return mean


@inline_kernel
def _append_orbit(
    positions: np.ndarray, count: int, point: Vector, group: np.ndarray, min_distance: float
) -> int:
    new_count = count
    for operation in range(len(group)):
        image, nearest = _transform_point(group[operation], point), np.inf
        for atom in range(new_count):
            nearest = min(nearest, compute_squared_distance(image, get_vector(positions, atom)))
        if nearest >= min_distance**2:
            positions[new_count, 0], positions[new_count, 1], positions[new_count, 2] = image
            new_count += 1
        elif nearest > 1e-12:  # otherwise the image is a duplicate
            return count
    return new_count


@inline_kernel
def _transform_point(matrix: np.ndarray, point: Vector) -> Vector:
    return (
        dot(get_vector(matrix, 0), point),
        dot(get_vector(matrix, 1), point),
        dot(get_vector(matrix, 2), point),
    )
