"""Solvent-accessible area, by Shrake & Rupley's (1973) test points."""

import numpy as np
from scipy.spatial import KDTree

from foldgauge.jit import compile_kernel
from foldgauge.structures.geometry import build_residue_frames
from foldgauge.structures.residues import RADIUS
from foldgauge.structures.structure import Structure

PROBE = 1.4  # Å, a water molecule
_POINT_COUNT = 256


def compute_accessible_area(structure: Structure) -> np.ndarray:
    """Return the (n, 14) accessible area of each heavy atom in Å²; 0 for an empty slot.

    The test points are fixed in each residue's frame, which makes the result rotation-invariant.
    """
    residues, slots = np.nonzero(structure.present)
    centers = structure.atoms[residues, slots]
    radii = RADIUS[structure.types[residues], slots] + PROBE
    axes = build_residue_frames(structure.atoms)
    axes[~(np.linalg.det(np.nan_to_num(axes)) > 0.5)] = np.eye(3)
    pairs = KDTree(centers).query_pairs(2 * radii.max(), output_type="ndarray")
    occluded = np.zeros((len(centers), _POINT_COUNT), dtype=np.bool_)
    _mark_occluded(centers, radii, axes[residues], pairs, _generate_sphere_points(), occluded)
    areas = np.zeros(structure.present.shape)
    areas[residues, slots] = 4 * np.pi * radii**2 * (1 - occluded.mean(axis=1))
    return areas


def _generate_sphere_points() -> np.ndarray:
    """Return (3, points) unit vectors on a Fibonacci lattice."""
    heights = 1 - (2 * np.arange(_POINT_COUNT) + 1) / _POINT_COUNT
    angles = np.pi * (3 - np.sqrt(5)) * np.arange(_POINT_COUNT)
    widths = np.sqrt(1 - heights**2)
    return np.array([widths * np.cos(angles), widths * np.sin(angles), heights], dtype=np.float32)


@compile_kernel(fastmath=True, nogil=True)
def _mark_occluded(
    centers: np.ndarray,
    radii: np.ndarray,
    axes: np.ndarray,
    pairs: np.ndarray,
    sphere: np.ndarray,
    occluded: np.ndarray,
) -> None:
    """Mark the points beyond the plane in which an atom's sphere intersects a neighbour's."""
    direction = np.empty(3, dtype=np.float32)
    for pair in range(len(pairs)):
        for side in range(2):
            i, j = pairs[pair, side], pairs[pair, 1 - side]
            x = centers[j, 0] - centers[i, 0]
            y = centers[j, 1] - centers[i, 1]
            z = centers[j, 2] - centers[i, 2]
            for a in range(3):
                direction[a] = axes[i, a, 0] * x + axes[i, a, 1] * y + axes[i, a, 2] * z
            square = x * x + y * y + z * z
            plane = np.float32((square + radii[i] ** 2 - radii[j] ** 2) / (2 * radii[i]))
            u, v, w = direction[0], direction[1], direction[2]
            for k in range(sphere.shape[1]):
                occluded[i, k] |= sphere[0, k] * u + sphere[1, k] * v + sphere[2, k] * w > plane
