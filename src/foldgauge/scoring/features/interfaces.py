"""Extracts features of the interfaces between chains."""

from typing import NamedTuple

import numpy as np

from foldgauge.networks.layers import Weights
from foldgauge.scoring.features.atomic import extract_atom_pair_terms
from foldgauge.scoring.features.backbone import apply_soft_cutoff
from foldgauge.scoring.features.geometry import ModelGeometry, NamedFeatures
from foldgauge.structures.geometry import compute_gyration_radius, compute_norms
from foldgauge.structures.residues import CHARGE

type ChainPair = tuple[int, int]
"""Two chain indices, in ascending order."""

_CONTACT_CUTOFF = 5.0  # Å between heavy atoms, as in DockQ
# Residue features that do not depend on the rest of the chain.
_LOCAL_FEATURE_NAMES = (
    *("site_odds_capped", "site_certainty", "buried_unpaired", "cover_odds_side", "cover"),
    *("cover_odds_backbone", "hydropathy", "charged", "helix", "strand"),
)


class InterfaceSums(NamedTuple):
    """Interface terms, summed for each chain pair. They are additive over groups of chains."""

    names: list[str]
    sums: dict[ChainPair, np.ndarray]
    """Element 0 is the number of atom pairs in contact."""

    def list_contact_pairs(self) -> list[ChainPair]:
        """Return the chain pairs with at least one atomic contact."""
        return [pair for pair, sums in self.sums.items() if sums[0]]


def sum_interface_terms(potentials: Weights, geometry: ModelGeometry) -> InterfaceSums:
    """Sum the atom-pair and residue-pair terms for each pair of chains."""
    chains, backbone, packing = geometry.chains, geometry.backbone, geometry.packing
    atom_chains = chains[packing.residues]
    interchain = packing.select_pairs(
        np.flatnonzero(atom_chains[packing.first] != atom_chains[packing.second])
    )
    by_atoms = {"contacts": interchain.distances < _CONTACT_CUTOFF} | extract_atom_pair_terms(
        potentials, interchain
    )

    rows, ranks = np.nonzero(
        (chains[backbone.neighbors] != chains[:, None]) & (backbone.neighbor_weights > 0)
    )
    neighbors, features = backbone.neighbors[rows, ranks], geometry.features
    weights = backbone.neighbor_weights[rows, ranks] * apply_soft_cutoff(
        backbone.distances[rows, ranks], 6.0, 10.0
    )
    odds, charges = geometry.pair_odds[rows, ranks], CHARGE[backbone.types]
    by_residues = {
        "residue_contacts": weights,
        "pair_odds": odds,
        "pair_odds_touching": weights * odds,
        "pair_odds_favorable": odds.clip(0),
        "like_charges": weights * charges[rows] * charges[neighbors],
        "like_hydropathy": weights
        * features["hydropathy"][rows]
        * features["hydropathy"][neighbors],
    } | {name: weights * features[name][rows] for name in _LOCAL_FEATURE_NAMES}

    chain_count = chains.max() + 1
    ends = np.sort(
        [
            np.r_[atom_chains[interchain.first], chains[rows]],
            np.r_[atom_chains[interchain.second], chains[neighbors]],
        ],
        axis=0,
    )
    pairs, pair_indices = np.unique(ends[0] * chain_count + ends[1], return_inverse=True)
    sums = [
        np.bincount(part, values, len(pairs))
        for part, terms in zip(
            np.split(pair_indices, [len(interchain.first)]), (by_atoms, by_residues), strict=True
        )
        for values in terms.values()
    ]
    keys = [divmod(pair, int(chain_count)) for pair in pairs.tolist()]
    return InterfaceSums(
        [*by_atoms, *by_residues], dict(zip(keys, np.transpose(sums), strict=True))
    )


def extract_interface_features(names: list[str], sums: np.ndarray) -> NamedFeatures:
    """Return each sum on an arcsinh scale and per interface area. `sums` may be two-dimensional."""
    terms = dict(zip(names, sums.T, strict=True))
    area = terms["atoms_within_6.75"] / 40 + terms["residue_contacts"] + 5  # in residue pairs
    return {name: np.arcsinh(values / 2) for name, values in terms.items()} | {
        f"{name}_density": values / area for name, values in terms.items()
    }


def estimate_max_displacement(first: np.ndarray, second: np.ndarray, residue_count: int) -> float:
    """Estimate the RMSD in Å from docking one body on the opposite side of the other."""
    radius_sum = compute_gyration_radius(first) + compute_gyration_radius(second)
    center_distance = float(compute_norms(first.mean(axis=0) - second.mean(axis=0)))
    reduced_mass = len(first) * len(second) / (len(first) + len(second))
    return float(np.sqrt(reduced_mass / residue_count) * max(radius_sum, center_distance))
