"""Angles and local frames of the backbone."""

import numpy as np

from foldgauge.structures.residues import CA, C, N
from foldgauge.structures.structure import Structure

# The ideal Cβ position in the frame of `build_residue_frames`, in Å.
IDEAL_CB = np.array([-0.53, -0.77, -1.21])


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to unit length along the last axis."""
    return vectors / (compute_norms(vectors)[..., None] + 1e-9)


def compute_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norms along the last axis."""
    return np.sqrt(np.einsum("...k,...k", vectors, vectors))


def compute_cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return `np.cross` along the last axis, without its overhead, which dominates on one chain."""
    a, b, c = first[..., 0], first[..., 1], first[..., 2]
    x, y, z = second[..., 0], second[..., 1], second[..., 2]
    return np.stack([b * z - c * y, c * x - a * z, a * y - b * x], axis=-1)


def build_residue_frames(atoms: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) axes as rows: x points from Cα to C, and N is in the xy plane at y > 0."""
    x = normalize_vectors(atoms[:, C] - atoms[:, CA])
    z = normalize_vectors(compute_cross(x, atoms[:, N] - atoms[:, CA]))
    return np.stack([x, compute_cross(z, x), z], axis=1)


def compute_dihedral(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Return the dihedral angle about b–c in radians, with IUPAC's sign."""
    before, after = compute_cross(b - a, c - b), compute_cross(c - b, d - c)
    sine = (compute_cross(before, after) * normalize_vectors(c - b)).sum(axis=-1)
    return np.arctan2(sine, (before * after).sum(axis=-1))


def compute_backbone_torsions(structure: Structure) -> np.ndarray:
    """Return (n, 3) φ, ψ and the preceding ω in radians; NaN at chain termini and breaks."""
    n, ca, c = (structure.atoms[:, slot] for slot in (N, CA, C))
    torsions = np.full((len(structure), 3), np.nan)
    torsions[1:, 0] = compute_dihedral(c[:-1], n[1:], ca[1:], c[1:])
    torsions[:-1, 1] = compute_dihedral(n[:-1], ca[:-1], c[:-1], n[1:])
    torsions[1:, 2] = compute_dihedral(ca[:-1], c[:-1], n[1:], ca[1:])
    breaks = np.flatnonzero(~structure.linked)
    torsions[breaks, 1] = torsions[breaks + 1, 0] = torsions[breaks + 1, 2] = np.nan
    return torsions


def compute_gyration_radius(points: np.ndarray) -> float:
    """Return the RMS distance of `points` from their centroid."""
    return float(np.sqrt(points.var(axis=0).sum()))


def estimate_globular_radius(residue_count: int) -> float:
    """Return a globular protein's radius of gyration in Å (Skolnick, Kolinski & Ortiz 1997)."""
    return 2.2 * residue_count**0.38
