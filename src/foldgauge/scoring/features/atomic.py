"""All-atom features: potentials of mean force for distance, direction and burial, and contacts."""

import numpy as np

from foldgauge.networks.layers import Weights
from foldgauge.scoring.features.backbone import apply_soft_cutoff
from foldgauge.scoring.features.packing import (
    ANGLE_SHAPE,
    CONTACT_CUTOFF,
    AngleBins,
    Packing,
    bin_angles,
    bin_distances,
    bin_occlusion,
)
from foldgauge.structures.residues import CB, HAS_ATOM, NONPOLAR_ATOM, N, O

_INTERFACE_SHELLS = (2.25, 3.0, 3.75, 4.5, 5.5, 6.75)  # Å, from a clash to the pair cutoff


def extract_atomic_features(weights: Weights, packing: Packing) -> dict[str, np.ndarray]:
    """Sum the atomic potentials and contact counts by residue."""
    per_atom = _evaluate_potentials(weights, packing) | _count_contacts(packing)
    features: dict[str, np.ndarray] = {
        name: np.bincount(packing.residues, values) for name, values in per_atom.items()
    }
    features["cover"] = np.bincount(packing.residues, packing.occlusion) / np.bincount(
        packing.residues
    )
    return features


def extract_atom_pair_terms(weights: Weights, packing: Packing) -> dict[str, np.ndarray]:
    """Return each atom pair's contribution to the interface features."""
    distances, pair_ends = packing.distances, (packing.first, packing.second)
    odds = _interpolate_table(weights["atom_pair_odds"], *bin_distances(packing))
    angle_odds = np.zeros(len(distances))
    directed_odds = _interpolate_angle_odds(weights, bin_angles(packing)).reshape(2, -1)
    angle_odds[distances < CONTACT_CUTOFF] = directed_odds.sum(axis=0)
    nonpolar = [NONPOLAR_ATOM[HAS_ATOM][packing.types[end]] for end in pair_ends]
    is_side_chain = [packing.slots[end] >= CB for end in pair_ends]
    polar_bonds = (
        ~(nonpolar[0] | nonpolar[1])
        * apply_soft_cutoff(distances, 3.2, 3.8)
        * apply_soft_cutoff(distances, 2.5, 2.2)
    )
    contacts = apply_soft_cutoff(distances, 4.0, 5.0)
    return {
        **{
            f"atoms_within_{shell:g}": apply_soft_cutoff(distances, shell - 0.25, shell + 0.25)
            for shell in _INTERFACE_SHELLS
        },
        "backbone_overlaps": apply_soft_cutoff(distances, 2.0, 2.6)
        * ~(is_side_chain[0] | is_side_chain[1]),
        "atom_odds": odds,
        "atom_odds_contact": odds * contacts,
        "atom_odds_far": odds * (1 - contacts),
        "angle_odds": angle_odds,
        "contacts_nonpolar": contacts
        * (nonpolar[0] & is_side_chain[0] & nonpolar[1] & is_side_chain[1]),
        "contacts_backbone": contacts * ~(is_side_chain[0] | is_side_chain[1]),
        "polar_bonds": polar_bonds,
        "backbone_bonds": polar_bonds * ~(is_side_chain[0] | is_side_chain[1]),
    }


def _interpolate_angle_odds(weights: Weights, bins: AngleBins) -> np.ndarray:
    inner, outer = (
        _interpolate_table(weights["atom_angle_odds"], bins.cells + step, bins.angle_fractions)
        for step in (0, ANGLE_SHAPE[-1])
    )
    return inner + bins.distance_fractions * (outer - inner)


def _evaluate_potentials(weights: Weights, packing: Packing) -> dict[str, np.ndarray]:
    atom_count, is_side_chain = len(packing.slots), packing.slots >= CB
    odds = _interpolate_table(weights["atom_pair_odds"], *bin_distances(packing))
    distant_odds = _sum_by_atom(packing, odds * ~packing.local)
    occlusion_odds = _interpolate_table(weights["atom_cover_odds"], *bin_occlusion(packing))
    bins = bin_angles(packing)
    angle_odds = _interpolate_angle_odds(weights, bins)
    distant_angle_odds = np.bincount(bins.atoms, angle_odds * ~bins.local, atom_count)
    return {
        "atom_odds_backbone": distant_odds * ~is_side_chain,
        "atom_odds_side": distant_odds * is_side_chain,
        "atom_odds_local": _sum_by_atom(packing, odds * packing.local),
        "atom_odds_contact": _sum_by_atom(
            packing, odds * apply_soft_cutoff(packing.distances, 4.0, 5.0)
        ),
        "angle_odds_backbone": distant_angle_odds * ~is_side_chain,
        "angle_odds_side": distant_angle_odds * is_side_chain,
        "angle_odds_local": np.bincount(bins.atoms, angle_odds * bins.local, atom_count),
        "cover_odds_backbone": occlusion_odds * ~is_side_chain,
        "cover_odds_side": occlusion_odds * is_side_chain,
    }


def _count_contacts(packing: Packing) -> dict[str, np.ndarray]:
    close = packing.select_pairs(np.flatnonzero(packing.distances < 5.0))
    first, second, distances, local = close.first, close.second, close.distances, close.local
    nonpolar = NONPOLAR_ATOM[HAS_ATOM][packing.types]
    hydrophobic = nonpolar & (packing.slots >= CB)
    exposure = apply_soft_cutoff(packing.occlusion, 0.0, 4.5) ** 2
    either_nonpolar = nonpolar[first] | nonpolar[second]
    polar_bonds = ~either_nonpolar * apply_soft_cutoff(distances, 3.2, 3.8)
    pair_ends = packing.slots[first], packing.slots[second]
    backbone_bonds = polar_bonds * ((np.minimum(*pair_ends) == N) & (np.maximum(*pair_ends) == O))
    unpaired = np.maximum(1 - _sum_by_atom(close, polar_bonds), 0) * ~nonpolar
    contacts = apply_soft_cutoff(distances, 4.0, 5.0)
    return {
        "exposed_nonpolar": exposure * hydrophobic,
        "exposed_polar": exposure * ~nonpolar,
        "buried_unpaired": (1 - exposure) * unpaired,
        "bonds_local": _sum_by_atom(close, backbone_bonds * local),
        "bonds_distant": _sum_by_atom(close, backbone_bonds * ~local),
        "bonds_side": _sum_by_atom(close, polar_bonds - backbone_bonds),
        "contacts_distant": _sum_by_atom(close, contacts * ~local),
        "contacts_nonpolar": _sum_by_atom(
            close, contacts * (hydrophobic[first] & hydrophobic[second])
        ),
        "clashes": _sum_by_atom(close, either_nonpolar * apply_soft_cutoff(distances, 2.0, 3.2)),
    }


def _sum_by_atom(packing: Packing, values: np.ndarray) -> np.ndarray:
    """Add each pair's value to both of its atoms."""
    atom_count = len(packing.slots)
    return np.bincount(packing.first, values, atom_count) + np.bincount(
        packing.second, values, atom_count
    )


def _interpolate_table(table: np.ndarray, knots: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    return table.take(knots) * (1 - fractions) + table.take(knots + 1) * fractions
