"""Minimum heavy-atom distances between residues."""

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.geometry import normalize_vectors
from foldgauge.structures.residues import CA, C, O
from foldgauge.structures.structure import Structure


def collect_heavy_atoms(structure: Structure) -> np.ndarray:
    """Return (n, 15, 3) atoms. The last slot is OXT if present: O rotated by 180° about Cα–C."""
    atoms = np.full((len(structure), structure.atoms.shape[1] + 1, 3), np.nan)
    atoms[:, :-1] = structure.atoms
    if structure.terminal is not None:
        termini = structure.atoms[structure.terminal]
        axes = normalize_vectors(termini[:, C] - termini[:, CA])
        bonds = termini[:, O] - termini[:, C]
        projections = (bonds * axes).sum(axis=1, keepdims=True) * axes
        atoms[structure.terminal, -1] = termini[:, C] + 2 * projections - bonds
    return atoms


@compile_kernel(nogil=True)
def compute_min_distances(atoms: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the minimum distance in Å for each of the (n, 2) residue `pairs`."""
    distances = np.empty(len(pairs))
    for pair in range(len(pairs)):
        distances[pair] = compute_min_distance(atoms, pairs[pair, 0], pairs[pair, 1])
    return distances


@compile_kernel()
def compute_min_distance(atoms: np.ndarray, i: int, j: int) -> float:
    """Return the minimum distance in Å between residues `i` and `j`, ignoring NaN atoms."""
    min_square = np.inf
    for a in range(atoms.shape[1]):
        if np.isnan(atoms[i, a, 0]):
            continue
        for b in range(atoms.shape[1]):
            x = atoms[i, a, 0] - atoms[j, b, 0]
            y = atoms[i, a, 1] - atoms[j, b, 1]
            z = atoms[i, a, 2] - atoms[j, b, 2]
            square = x * x + y * y + z * z
            min_square = square if square < min_square else min_square
    return np.sqrt(min_square)
