"""Extracts all residue features that depend only on a model's coordinates."""

import numpy as np
from scipy import sparse

from foldgauge.networks.layers import Weights
from foldgauge.scoring.features.atomic import extract_atomic_features
from foldgauge.scoring.features.backbone import (
    Backbone,
    apply_soft_cutoff,
    concatenate_chains,
    describe_backbone,
    find_peptide_bonds,
    get_chain_indices,
    index_sequence_windows,
)
from foldgauge.scoring.features.environment import extract_environment_features
from foldgauge.scoring.features.geometry_validation import correct_scale, penalize_overlaps
from foldgauge.scoring.features.packing import describe_packing
from foldgauge.structures.geometry import (
    compute_gyration_radius,
    compute_norms,
    estimate_globular_radius,
)
from foldgauge.structures.residues import CHARGE, HYDROPATHY, LETTERS
from foldgauge.structures.structure import Structure

type NamedFeatures = dict[str, np.ndarray]
"""Features by name. A scorer stores the names that it was trained on, and selects by them."""

SCALE_COUNT = 4
_MIN_LENGTH, _MAX_LENGTH = 30, 800  # residues: the range of chain lengths in training
_WINDOW_SIGMA, _WINDOW_RADIUS = 3.0, 8  # residues


class ModelGeometry:
    """The features of one model, which the chain and the interface heads share.

    With `rescale`, a uniform error in the bond lengths is corrected first, and penalized.
    """

    def __init__(self, potentials: Weights, structure: Structure, *, rescale: bool = True) -> None:
        structure, scale_penalty = correct_scale(structure) if rescale else (structure, 0.0)
        self.structure = structure
        self.chains, self.chain_rows = (
            get_chain_indices(structure),
            list(structure.chain_rows.values()),
        )
        self.backbone = describe_backbone(structure)
        self.penalty = scale_penalty + penalize_overlaps(self.backbone)
        self.packing = describe_packing(structure)
        environment, self.pair_odds = extract_environment_features(potentials, self.backbone)
        self.features: NamedFeatures = (
            environment
            | extract_atomic_features(potentials, self.packing)
            | _extract_shape_features(structure, self.backbone)
            | _extract_chain_features(structure, self.chain_rows)
        )
        self._spatial_filter, self._sequence_filter = (
            _build_spatial_filter(self.backbone),
            _build_sequence_filter(self.chains),
        )

    def expand_scales(self, values: np.ndarray) -> np.ndarray:
        """Append a sequence-window mean and two spatial means: (n, SCALE_COUNT × features)."""
        nearby = self._spatial_filter @ values
        return np.hstack(
            [
                values,
                self._sequence_filter @ values,
                nearby,
                self._spatial_filter @ (self._spatial_filter @ nearby),
            ]
        )


def compute_expansion_ratio(points: np.ndarray) -> float:
    """Return the log ratio of the radius of gyration to that of an equally long compact protein."""
    return float(
        np.log(0.1 + compute_gyration_radius(points) / estimate_globular_radius(len(points)))
    )


def encode_length(residue_count: float) -> float:
    """Return the log of `residue_count`, clipped to the training range."""
    return float(np.log(np.clip(residue_count, _MIN_LENGTH, _MAX_LENGTH)))


def _extract_shape_features(structure: Structure, backbone: Backbone) -> NamedFeatures:
    separations = abs(backbone.separations)
    contacts = backbone.neighbor_weights * apply_soft_cutoff(backbone.distances, 6.0, 10.0)
    is_bonded = find_peptide_bonds(structure)
    return {
        "helix": backbone.regions[:, 0],
        "turn": backbone.regions[:, 1],
        "strand": backbone.regions[:, 2],
        "left_handed": backbone.regions[:, 4:].sum(axis=1)
        * (structure.types != LETTERS.index("G")),
        "contacts_middle": (contacts * (separations > 4) * (separations <= 24)).sum(axis=1),
        "contacts_far": (contacts * (separations > 24)).sum(axis=1),
        "openness": backbone.distances.mean(axis=1),
        "hydropathy": HYDROPATHY[structure.types],
        "charged": abs(CHARGE)[structure.types],
        "loose_end": 1.0 - (np.r_[False, is_bonded] & np.r_[is_bonded, False]),
    }


def _extract_chain_features(structure: Structure, chains: list[np.ndarray]) -> NamedFeatures:
    def describe_chain(points: np.ndarray) -> NamedFeatures:
        count = len(points)
        from_center = compute_norms(points - points.mean(axis=0))
        from_end = np.minimum(np.arange(count), np.arange(count)[::-1])
        return {
            "from_center": np.log(0.3 + from_center / estimate_globular_radius(count)),
            "near_end": np.exp(-from_end / 6),
            "swelling": np.full(count, compute_expansion_ratio(points)),
            "size": np.full(count, encode_length(count)),
        }

    parts = [describe_chain(structure.ca[rows]) for rows in chains]
    return {
        name: concatenate_chains(structure, [part[name] for part in parts]) for name in parts[0]
    }


def _build_spatial_filter(backbone: Backbone) -> sparse.csr_array:
    rows = np.arange(len(backbone.types))
    weights = backbone.neighbor_weights * apply_soft_cutoff(backbone.distances, 6.0, 14.0)
    return _build_averaging_matrix(
        np.c_[rows, backbone.neighbors], np.c_[np.ones(len(rows)), weights]
    )


def _build_sequence_filter(chains: np.ndarray) -> sparse.csr_array:
    rows, same_chain = index_sequence_windows(chains, _WINDOW_RADIUS)
    steps = np.arange(-_WINDOW_RADIUS, _WINDOW_RADIUS + 1)
    return _build_averaging_matrix(rows, same_chain * np.exp(-((steps / _WINDOW_SIGMA) ** 2) / 2))


def _build_averaging_matrix(columns: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Build the sparse matrix of weighted means over the residue indices in `columns`."""
    count, width = columns.shape
    normalized = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    starts = np.arange(count + 1) * width
    return sparse.csr_array((normalized.ravel(), columns.ravel(), starts), shape=(count, count))
