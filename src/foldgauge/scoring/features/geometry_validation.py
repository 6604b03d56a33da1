"""Rejects or penalizes impossible geometry, which is too rare in training to be learned."""

from dataclasses import replace

import numpy as np

from foldgauge.errors import InputError
from foldgauge.scoring.features.backbone import Backbone, apply_soft_cutoff, get_chain_indices
from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.residues import CA, CB, NAMES, C, N, O
from foldgauge.structures.structure import Structure

MIN_RESIDUES = 10

_BOND_LENGTHS = {
    (N, CA): 1.458,
    (CA, C): 1.525,
    (C, O): 1.231,
    (CA, CB): 1.530,
}  # Å, Engh & Huber 1991
_CA_SPACING = 3.81  # Å, across a trans peptide bond
# The relative deviations of the training models, whose force fields differ.
_BOND_TOLERANCE, _SPACING_TOLERANCE = 0.01, 0.03
_MAX_SCALE_ERROR = 0.1
_SCALE_PENALTY = 40.0  # logits: each 1% beyond the tolerance lowers the odds by a third
_OVERLAP = (1.5, 2.8)  # Å between Cβ atoms, which in a crystal are never under 3.3 Å apart
_OVERLAP_PENALTY = 3.0  # in logits
# The most repetitive folded chains, collagen and antifreeze helices, reach about 2/3.
_MAX_TYPE_FRACTION, _MIN_REPEAT_LENGTH = 0.8, 20


def require_protein(structure: Structure) -> None:
    """Raise InputError if `structure` is incomplete, too short, mirrored or a homopolymer."""
    structure.require_all_atoms()
    if len(structure) < MIN_RESIDUES:
        raise InputError(f"too short: {len(structure)} residues, minimum {MIN_RESIDUES}")
    atoms = structure.atoms[structure.present[:, [N, C, CB]].all(axis=1)]
    n, c, cb = (atoms[:, slot] - atoms[:, CA] for slot in (N, C, CB))
    if ((np.cross(n, c) * cb).sum(axis=1) < 0).sum() > len(atoms) / 2:
        raise InputError("a mirror image: most of its residues are D-amino acids")
    chains = get_chain_indices(structure)
    counts = np.zeros((chains.max() + 1, len(NAMES)), dtype=int)
    np.add.at(counts, (chains, structure.types), 1)
    for chain in counts:
        if chain.sum() >= _MIN_REPEAT_LENGTH and chain.max() > _MAX_TYPE_FRACTION * chain.sum():
            raise InputError(
                f"a chain is {chain.max() / chain.sum():.0%} {NAMES[chain.argmax()]}: "
                "scoring requires the backbone's actual sequence"
            )


def correct_scale(structure: Structure) -> tuple[Structure, float]:
    """Return the rescaled structure and a penalty in logits. Shrinkage mimics tight packing."""
    atoms = structure.atoms
    ratios = np.array(
        [compute_norms(atoms[:, a] - atoms[:, b]) / x for (a, b), x in _BOND_LENGTHS.items()]
    )
    bonds = np.median(ratios[np.isfinite(ratios)]) - 1
    spacing = np.median(compute_norms(np.diff(structure.ca, axis=0))) / _CA_SPACING - 1
    if abs(worst := max(bonds, spacing, key=abs)) > _MAX_SCALE_ERROR:
        raise InputError(f"impossible geometry: bond lengths are {1 + worst:.2f} × ideal")
    excess = max(
        bonds - np.clip(bonds, -_BOND_TOLERANCE, _BOND_TOLERANCE),
        spacing - np.clip(spacing, -_SPACING_TOLERANCE, _SPACING_TOLERANCE),
        key=abs,
    )
    if excess:
        structure = replace(structure, atoms=atoms / (1 + excess))
    return structure, float(_SCALE_PENALTY * abs(excess))


def penalize_overlaps(backbone: Backbone) -> np.ndarray:
    """Return the (n,) penalty in logits for residues that overlap another."""
    overlap = apply_soft_cutoff(backbone.distances[:, 0], *_OVERLAP)
    if overlap.mean() > 0.5:
        raise InputError("impossible geometry: most residues overlap another residue")
    return _OVERLAP_PENALTY * overlap
