"""Describes atomic packing, and bins atom pairs for the tabulated potentials."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foldgauge.scoring.features.backbone import apply_soft_cutoff, find_peptide_bonds
from foldgauge.structures.residues import ATOM_NAMES, CB, HAS_ATOM, RADIUS
from foldgauge.structures.structure import Structure

ATOM_TYPE_COUNT = int(HAS_ATOM.sum())
_TYPE_OF_SLOT = np.cumsum(HAS_ATOM).reshape(HAS_ATOM.shape) - 1

# The potentials are tables, with linear interpolation between evenly spaced knots.
_MIN_PAIR_DISTANCE, _PAIR_CUTOFF, DISTANCE_KNOTS = 2.0, 7.0, 11
_MAX_OCCLUSION, OCCLUSION_KNOTS = 6.5, 14
_MIN_CONTACT_DISTANCE, CONTACT_CUTOFF = 2.6, 6.0
_PROBE_RADIUS = 1.4
_MAX_BOND_LENGTH = 2.1

# The angular potential classifies the partner as C or S, N, or O, and as backbone or side chain.
# Axes: atom type, partner class, sequence locality, distance, angle.
ANGLE_SHAPE = (ATOM_TYPE_COUNT, 6, 2, 6, 7)
_PARTNER_CLASS = np.array(
    [
        "CNO".index(name[0].replace("S", "C")) + 3 * (slot >= CB)
        for names in ATOM_NAMES
        for slot, name in enumerate(names)
    ]
)


class Packing(NamedTuple):
    """The heavy atoms of a model, and their pairs within the cutoff."""

    residues: np.ndarray
    """(atoms,) the residue of each atom."""
    slots: np.ndarray
    types: np.ndarray
    occlusion: np.ndarray
    """(atoms,) a measure of each atom's burial."""
    points: np.ndarray
    """(3, atoms) Å."""
    outward: np.ndarray
    """(3, atoms) the direction opposite to each atom's bonds."""
    first: np.ndarray
    """(pairs,) atom indices. Pairs within a residue or between bonded residues are excluded."""
    second: np.ndarray
    distances: np.ndarray
    local: np.ndarray
    """(pairs,) whether the sequence separation is at most one helical turn."""

    def select_pairs(self, indices: np.ndarray) -> Packing:
        """Return a copy with only the pairs at `indices`."""
        return self._replace(
            first=self.first[indices],
            second=self.second[indices],
            distances=self.distances[indices],
            local=self.local[indices],
        )


def describe_packing(structure: Structure) -> Packing:
    """Find the atom pairs, and each atom's occlusion and outward direction."""
    residues, slots = np.nonzero(structure.present)
    points = structure.atoms[residues, slots] - structure.ca.mean(axis=0)
    tree = KDTree(points, balanced_tree=False)
    first, second = np.ascontiguousarray(tree.query_pairs(_PAIR_CUTOFF, output_type="ndarray").T)
    points = np.ascontiguousarray(points.T, dtype=np.float32)
    offsets = points.take(second, axis=1) - points.take(first, axis=1)
    distances = np.sqrt((offsets**2).sum(axis=0)) + 1e-6
    bonds = np.flatnonzero(distances < _MAX_BOND_LENGTH)
    vectors = offsets[:, bonds] * apply_soft_cutoff(
        distances[bonds], _MAX_BOND_LENGTH - 0.2, _MAX_BOND_LENGTH
    )
    outward = -_sum_pair_vectors(vectors, first[bonds], second[bonds], len(slots))
    outward /= np.linalg.norm(outward, axis=0) + 0.3  # Three coplanar bonds give a zero vector.
    residue_types = structure.types[residues]
    occlusion = _estimate_occlusion(
        RADIUS[residue_types, slots].astype(np.float32), first, second, offsets, distances
    )
    # A chain break counts as 10 residues, so that pairs across it are not local.
    positions = np.r_[0, np.cumsum(np.where(find_peptide_bonds(structure), 1, 10))][residues]
    separations = positions[second] - positions[first]
    nonbonded = np.flatnonzero(separations > 1)
    pairs = (first[nonbonded], second[nonbonded], distances[nonbonded], separations[nonbonded] <= 4)
    types = _TYPE_OF_SLOT[residue_types, slots]
    return Packing(residues, slots, types, occlusion, points, outward.astype(np.float32), *pairs)


def _estimate_occlusion(
    radii: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    offsets: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    """Approximate buried area smoothly by the spherical caps that an atom's neighbours cover.

    Caps on the same side overlap, so the norm of their vector sum is subtracted.
    """
    cutoffs = radii[first] + radii[second] + 2 * _PROBE_RADIUS
    caps = np.maximum(1 - distances / cutoffs, 0) / 2
    atom_count = len(radii)
    total = np.bincount(first, caps, atom_count) + np.bincount(second, caps, atom_count)
    asymmetry = _sum_pair_vectors(offsets * (caps / distances), first, second, atom_count)
    return total - np.linalg.norm(asymmetry, axis=0)


def _sum_pair_vectors(
    vectors: np.ndarray, first: np.ndarray, second: np.ndarray, atom_count: int
) -> np.ndarray:
    """Add each pair's vector to its first atom, and subtract it from its second: (3, atoms)."""
    sums = [np.bincount(first, x, atom_count) - np.bincount(second, x, atom_count) for x in vectors]
    return np.array(sums, dtype=float)  # Without any pair, bincount gives integers.


def bin_distances(packing: Packing) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's flat index of the lower distance knot, and its interpolation fraction."""
    categories = packing.types[packing.first] * ATOM_TYPE_COUNT + packing.types[packing.second]
    return _locate_knots(
        categories,
        apply_soft_cutoff(packing.distances, _PAIR_CUTOFF, _MIN_PAIR_DISTANCE),
        DISTANCE_KNOTS,
    )


def bin_occlusion(packing: Packing) -> tuple[np.ndarray, np.ndarray]:
    """Return each atom's flat index of the lower occlusion knot, and its interpolation fraction."""
    return _locate_knots(
        packing.types, apply_soft_cutoff(packing.occlusion, _MAX_OCCLUSION, 0.0), OCCLUSION_KNOTS
    )


class AngleBins(NamedTuple):
    """The bins of each contact, once from the frame of each of its atoms."""

    atoms: np.ndarray
    local: np.ndarray
    cells: np.ndarray
    """The flat index in `ANGLE_SHAPE` of the lower knot in both distance and angle."""
    distance_fractions: np.ndarray
    angle_fractions: np.ndarray


def bin_angles(packing: Packing) -> AngleBins:
    """Bin each contact by distance and by the angle to the atom's outward direction."""
    close = packing.select_pairs(np.flatnonzero(packing.distances < CONTACT_CUTOFF))
    atoms, partners = np.r_[close.first, close.second], np.r_[close.second, close.first]
    distances, local = np.tile(close.distances, 2), np.tile(close.local, 2)
    offsets = packing.points.take(partners, axis=1) - packing.points.take(atoms, axis=1)
    cosines = (offsets * packing.outward.take(atoms, axis=1)).sum(axis=0) / distances
    _, classes, _, distance_knots, angle_knots = ANGLE_SHAPE
    categories = (
        packing.types[atoms] * classes + _PARTNER_CLASS[packing.types][partners]
    ) * 2 + local
    shells, distance_fractions = _locate_knots(
        categories,
        apply_soft_cutoff(distances, CONTACT_CUTOFF, _MIN_CONTACT_DISTANCE),
        distance_knots,
    )
    cells, angle_fractions = _locate_knots(
        shells, apply_soft_cutoff(cosines, 0.85, -0.85), angle_knots
    )
    return AngleBins(atoms, local, cells, distance_fractions, angle_fractions)


def _locate_knots(
    categories: np.ndarray, fractions: np.ndarray, knot_count: int
) -> tuple[np.ndarray, np.ndarray]:
    position = fractions * (knot_count - 1.0001)
    lower = np.floor(position)
    return categories * knot_count + lower.astype(np.intp), position - lower
