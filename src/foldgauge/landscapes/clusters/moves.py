"""Random initial clusters, and the perturbations of basin hopping.

Positions have shape (atoms, 3), and `bond` is the nearest-neighbour distance.
"""

import numpy as np

from foldgauge.landscapes.clusters.orbits import MIRROR, fill_orbits, sort_by_radius

POINT_GROUPS = ("C1", "C2", "C3", "C4", "C5", "C6", "D2", "D3", "D4", "D5", "D6", "T", "O", "I")
MIN_ATOMS = 5  # for a perturbation


def sample_cluster(
    atoms: int, bond: float, rng: np.random.Generator, symmetric: bool
) -> np.ndarray:
    """Sample atoms in a ball; if `symmetric`, as orbits of a random point group."""
    group = POINT_GROUPS[rng.integers(len(POINT_GROUPS))] if symmetric else "C1"
    return fill_orbits(atoms, bond, group, np.empty((0, 3)), rng)


def symmetrize_cluster(positions: np.ndarray, bond: float, rng: np.random.Generator) -> np.ndarray:
    """Rebuild the cluster about a mirror plane or rotation axis defined by its core atoms.

    Based on Oakley, Johnston & Wales, Physical Chemistry Chemical Physics 15 (2013).
    """
    centre = positions.mean(axis=0)
    core = sort_by_radius(positions, centre)[: max(4, len(positions) // 6)]
    a, b, c = core[rng.permutation(len(core))[:3]]
    group = (MIRROR, "C2", "C3", "C5")[rng.integers(4)]
    if group in (MIRROR, "C3"):
        origin, axis = (a + b + c) / 3, np.cross(b - a, c - a)
    else:
        origin, axis = (a + b) / 2, b - a
    frame = np.linalg.qr(np.column_stack((axis, rng.standard_normal((3, 2))))).Q[:, ::-1]
    # Sorting from an off-centre point gives one side of the cluster priority.
    seeds = sort_by_radius(positions, centre + rng.normal(0, 0.3 * bond, 3))
    return fill_orbits(len(positions), bond, group, (seeds - origin) @ frame, rng)


def splice_clusters(
    first_parent: np.ndarray, second_parent: np.ndarray, bond: float, rng: np.random.Generator
) -> np.ndarray:
    """Cut each parent at a random plane, and join one part of each.

    Deaven & Ho, Physical Review Letters 75 (1995).
    """
    cut = _sample_cut_index(len(first_parent), rng)
    base = _rotate_and_sort(first_parent, rng)[:cut]
    cap = _rotate_and_sort(second_parent, rng)[cut:]
    cap[:, 2] += base[-1, 2] - cap[0, 2] + 0.3 * bond
    return np.concatenate((base, cap))


def twist_cap(positions: np.ndarray, bond: float, rng: np.random.Generator) -> np.ndarray:
    """Lift the atoms above a random plane, and rotate them about its normal."""
    rotated = _rotate_and_sort(positions, rng)
    cap, angle = rotated[_sample_cut_index(len(rotated), rng) :], rng.uniform(0, 2 * np.pi)
    cosine, sine = np.cos(angle), np.sin(angle)
    cap[:, :2] = cap[:, :2] @ np.array([[cosine, sine], [-sine, cosine]])
    cap[:, 2] += 0.2 * bond
    return rotated


def move_atom_inward(positions: np.ndarray, bond: float, rng: np.random.Generator) -> np.ndarray:
    """Move one of the outermost atoms into the interior."""
    atoms = len(positions)
    centred = sort_by_radius(positions - positions.mean(axis=0))
    outer_index = atoms - 1 - rng.integers(max(1, atoms // 8))
    centred[outer_index] = rng.normal(0, 0.25 * bond * atoms ** (1 / 3), 3)
    return centred


def _sample_cut_index(atoms: int, rng: np.random.Generator) -> int:
    return int(rng.integers(atoms // 2, atoms - 1))


def _rotate_and_sort(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a centred, randomly rotated copy, sorted by z."""
    rotated = (positions - positions.mean(axis=0)) @ np.linalg.qr(rng.standard_normal((3, 3))).Q
    return rotated[rotated[:, 2].argsort()]
