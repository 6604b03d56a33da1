"""Describes each residue's backbone environment in its local frame.

Every feature is continuous in the coordinates, so rounding in a file cannot change a bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foldgauge.structures.geometry import (
    IDEAL_CB,
    build_residue_frames,
    compute_backbone_torsions,
    compute_norms,
)
from foldgauge.structures.residues import CA, LETTERS
from foldgauge.structures.structure import Structure

NEIGHBOR_COUNT = 32
MAX_SEPARATION = 64
_NEIGHBOR_CUTOFF = 18.0  # Å between Cβ atoms
_SHELLS = np.array([3.5, 4.5, 5.5, 6.5, 7.5, 9.0, 10.5, 12.5, 15.0], dtype=np.float32)
_MAX_LOCAL_SEPARATION = 5
_WINDOW_RADIUS = 7

# (φ, ψ) of the helix, the turn, the strand, polyproline II and the two left-handed regions.
_REGIONS = np.radians([(-63, -42), (-95, -5), (-125, 145), (-68, 142), (65, 30), (90, 180)])
_BURIAL_LEVELS = np.array([5.0, 10.0, 15.0, 20.0, 25.0])

PAIR_INPUTS = 6 + 9 + len(_SHELLS) + 2 + 2 * _MAX_LOCAL_SEPARATION + len(LETTERS)
WINDOW_INPUTS = (2 * _WINDOW_RADIUS + 1) * len(LETTERS)
REGION_COUNT, BURIAL_COUNT = len(_REGIONS), len(_BURIAL_LEVELS)


class Backbone(NamedTuple):
    """Arrays over n residues and their k nearest neighbours."""

    types: np.ndarray
    cb: np.ndarray
    """(n, 3) ideal Cβ coordinates in Å, relative to the model's centroid."""
    neighbors: np.ndarray
    """(n, k) residue indices."""
    distances: np.ndarray
    """(n, k) Å between ideal Cβ positions."""
    neighbor_weights: np.ndarray
    """(n, k) 1, decreasing to 0 as a neighbour's distance approaches that of neighbour k + 1."""
    separations: np.ndarray
    """(n, k) signed sequence separation, clipped to `MAX_SEPARATION`, its value across a break."""
    pairs: np.ndarray
    """(n, k, PAIR_INPUTS) each neighbour's position, orientation and amino acid."""
    torsions: np.ndarray
    """(n, 6) cosines and sines of φ, ψ and ω; 0 where undefined."""
    window: np.ndarray
    """(n, WINDOW_INPUTS) the sequence around each residue."""
    regions: np.ndarray
    """(n, REGION_COUNT) soft assignment to Ramachandran regions."""
    burial: np.ndarray
    """(n, BURIAL_COUNT) soft assignment to burial levels."""


def describe_backbone(structure: Structure) -> Backbone:
    """Encode the backbone. A residue that lacks N or C has no frame, and a zero orientation."""
    atoms = (structure.atoms[:, :3] - structure.ca.mean(axis=0)).astype(np.float32)
    axes = np.nan_to_num(build_residue_frames(atoms))
    cb = atoms[:, CA] + IDEAL_CB.astype(np.float32) @ axes
    neighbors, distances, neighbor_weights = _find_neighbors(cb)
    segments = np.r_[0, np.cumsum(~find_peptide_bonds(structure))]
    separations = _measure_separations(segments, np.arange(len(cb))[:, None], neighbors)
    one_hot_types = np.eye(len(LETTERS), dtype=np.float32)[structure.types]
    pairs = np.concatenate(
        [
            _encode_relative_poses(axes, cb, neighbors, distances),
            _encode_separations(separations),
            one_hot_types[neighbors],
        ],
        axis=2,
    )
    angles = compute_backbone_torsions(structure)
    neighbor_counts = (neighbor_weights * apply_soft_cutoff(distances, 8.0, 11.0)).sum(axis=1)
    return Backbone(
        structure.types,
        cb,
        neighbors,
        distances,
        neighbor_weights,
        separations,
        pairs,
        np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)])).astype(np.float32),
        _encode_sequence_windows(one_hot_types, get_chain_indices(structure)),
        _apply_softmax(6 * np.nan_to_num(np.cos(angles[:, None, :2] - _REGIONS)).sum(axis=2)),
        _apply_softmax(-(((neighbor_counts[:, None] - _BURIAL_LEVELS) / 3.5) ** 2)),
    )


def apply_soft_cutoff(values: np.ndarray, one_at: float, zero_at: float) -> np.ndarray:
    """Interpolate linearly from 1 at `one_at` to 0 at `zero_at`, and clip to [0, 1]."""
    return np.clip((values - zero_at) / (one_at - zero_at), 0, 1)


def get_chain_indices(structure: Structure) -> np.ndarray:
    """Return each residue's zero-based chain index."""
    chains = structure.chain_rows.values()
    return concatenate_chains(
        structure, [np.full(len(rows), index) for index, rows in enumerate(chains)]
    )


def concatenate_chains(structure: Structure, by_chain: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate per-chain arrays in file order, where a chain may have several segments."""
    return np.concatenate(by_chain)[np.concatenate(list(structure.chain_rows.values())).argsort()]


def find_peptide_bonds(structure: Structure) -> np.ndarray:
    """Return an (n − 1,) mask of the residues that are bonded to the next one in their chain."""
    return structure.linked & (structure.chains[1:] == structure.chains[:-1])


def index_sequence_windows(chains: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each residue's (n, 2·radius + 1) window of indices, and a mask for its own chain."""
    unclipped = np.arange(len(chains))[:, None] + np.arange(-radius, radius + 1)
    rows = unclipped.clip(0, len(chains) - 1)
    return rows, (rows == unclipped) & (chains[rows] == chains[:, None])


def _measure_separations(segments: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    offsets = np.clip(second - first, -MAX_SEPARATION, MAX_SEPARATION)
    return np.where(segments[first] == segments[second], offsets, MAX_SEPARATION)


def _find_neighbors(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances, rows = KDTree(points).query(
        points, NEIGHBOR_COUNT + 2, distance_upper_bound=_NEIGHBOR_CUTOFF
    )
    distances = np.minimum(distances, _NEIGHBOR_CUTOFF).astype(np.float32)
    neighbor_weights = np.minimum(distances[:, -1:] - distances[:, 1:-1], 1)
    return np.minimum(rows[:, 1:-1], len(points) - 1), distances[:, 1:-1], neighbor_weights


def _encode_relative_poses(
    axes: np.ndarray, cb: np.ndarray, neighbors: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Encode the six degrees of freedom between two residues redundantly, for a small network."""
    residue_count = len(cb)
    offsets = cb[neighbors] - cb[:, None]
    to_local = np.ascontiguousarray(axes.transpose(0, 2, 1))
    outward = offsets @ to_local / (compute_norms(offsets)[:, :, None] + 1e-3)
    rotations = (axes[neighbors].reshape(residue_count, -1, 3) @ to_local).reshape(
        residue_count, NEIGHBOR_COUNT, 3, 3
    )
    inward = -np.einsum("nkab,nkb->nka", rotations, outward)
    radii = distances[:, :, None]
    return np.concatenate(
        [
            1.5 * outward,
            1.5 * inward,
            rotations.reshape(residue_count, NEIGHBOR_COUNT, 9),
            2 * np.exp(-np.minimum((7 * (radii - _SHELLS) / _SHELLS) ** 2, 20)),
            (radii - 9) / 3,
            (outward * inward).sum(axis=2, keepdims=True),
        ],
        axis=2,
    )


def _encode_separations(separations: np.ndarray) -> np.ndarray:
    offsets = np.arange(-MAX_SEPARATION, MAX_SEPARATION + 1)
    near = offsets[(offsets != 0) & (abs(offsets) <= _MAX_LOCAL_SEPARATION)]
    return (offsets[:, None] == near).astype(np.float32)[separations + MAX_SEPARATION]


def _encode_sequence_windows(one_hot_types: np.ndarray, chains: np.ndarray) -> np.ndarray:
    rows, same_chain = index_sequence_windows(chains, _WINDOW_RADIUS)
    return (one_hot_types[rows] * same_chain[:, :, None]).reshape(len(one_hot_types), -1)


def _apply_softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
