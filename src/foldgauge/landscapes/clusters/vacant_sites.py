"""Finds the vacant sites on a cluster's surface."""

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.landscapes.kernels import (
    Vector,
    combine_vectors,
    compute_squared_distance,
    cross,
    dot,
    get_vector,
    inline_kernel,
)

# Distances in bond lengths.
MAX_TRIANGLE_SIDE = 1.55  # above √2, so that fourfold sites are found
CLASH_DISTANCE = 0.82  # closer sites can't both be occupied
DUPLICATE_DISTANCE = 0.25
MAX_SITES_PER_ATOM = 8


def append_vacant_sites(positions: np.ndarray, bond: float) -> np.ndarray:
    """Return `positions` followed by the vacant sites one bond length from three atoms."""
    atom_count = len(positions)
    sites = np.empty((atom_count * (1 + MAX_SITES_PER_ATOM), 3))
    sites[:atom_count] = positions
    return sites[: _cap_triangles(sites, atom_count, bond)]


@compile_kernel()
def _cap_triangles(sites: np.ndarray, atom_count: int, bond: float) -> int:
    """Append vacant sites after the atoms in `sites`, and return the total count."""
    site_count, neighbors = atom_count, np.empty(atom_count, np.int64)
    squared_cutoff = (MAX_TRIANGLE_SIDE * bond) ** 2
    for first in range(atom_count):
        a, neighbor_count = get_vector(sites, first), 0
        for other in range(first):
            neighbors[neighbor_count] = other
            neighbor_count += compute_squared_distance(a, get_vector(sites, other)) < squared_cutoff
        for second in range(neighbor_count):
            for third in range(second):
                b, c = get_vector(sites, neighbors[second]), get_vector(sites, neighbors[third])
                if not compute_squared_distance(b, c) < squared_cutoff:
                    continue
                for apex in _compute_apexes(a, b, c, bond):
                    if site_count < len(sites) and _is_vacant(
                        apex, sites, atom_count, site_count, bond
                    ):
                        sites[site_count, 0], sites[site_count, 1], sites[site_count, 2] = apex
                        site_count += 1
    return site_count


@inline_kernel
def _compute_apexes(a: Vector, b: Vector, c: Vector, bond: float) -> tuple[Vector, Vector]:
    """Return the two points at distance `bond` from `a`, `b` and `c`; NaN if none exist."""
    u, v = combine_vectors(1.0, b, -1.0, a), combine_vectors(1.0, c, -1.0, a)
    normal = cross(u, v)
    scale = 0.5 / dot(normal, normal)
    centre_offset = cross(combine_vectors(scale * dot(u, u), v, -scale * dot(v, v), u), normal)
    centre = combine_vectors(1.0, a, 1.0, centre_offset)  # circumcentre
    height = np.sqrt(2 * scale * (bond * bond - dot(centre_offset, centre_offset)))  # / |normal|
    upper_apex = combine_vectors(1.0, centre, height, normal)
    return upper_apex, combine_vectors(1.0, centre, -height, normal)


@inline_kernel
def _is_vacant(
    point: Vector, sites: np.ndarray, atom_count: int, site_count: int, bond: float
) -> bool:
    for site in range(site_count):
        min_distance = bond * (CLASH_DISTANCE if site < atom_count else DUPLICATE_DISTANCE)
        if (
            not compute_squared_distance(point, get_vector(sites, site))
            >= min_distance * min_distance
        ):
            return False
    return True
