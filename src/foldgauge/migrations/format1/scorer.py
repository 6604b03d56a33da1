"""Applies a scorer of format 1, which uses only geometry and treats a complex as one chain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from foldgauge.networks.layers import Weights, linear, linear_relu, sigmoid
from foldgauge.scoring.assessment import LEVELS, Assessment
from foldgauge.scoring.ensemble import FeatureScaler, stack_features
from foldgauge.scoring.features.geometry import (
    ModelGeometry,
    compute_expansion_ratio,
    encode_length,
)
from foldgauge.scoring.features.geometry_validation import require_protein
from foldgauge.scoring.heads.residues import GEOMETRY
from foldgauge.structures.structure import Structure

# The file stores no feature names. This is its column order.
_FEATURE_NAMES = [
    *(f"motif_{number}" for number in range(20)),
    "site_odds", "site_odds_capped", "site_certainty", "pair_odds_local", "pair_odds_distant",
    "pair_odds_touching", "region_odds", "burial_odds", "expected_helix", "expected_strand",
    "expected_burial", "burial_shortfall", "atom_odds_backbone", "atom_odds_side",
    "atom_odds_local", "atom_odds_contact", "angle_odds_backbone", "angle_odds_side",
    "angle_odds_local", "cover_odds_backbone", "cover_odds_side", "exposed_nonpolar",
    "exposed_polar", "buried_unpaired", "bonds_local", "bonds_distant", "bonds_side",
    "contacts_distant", "contacts_nonpolar", "clashes", "cover", "helix", "turn", "strand",
    "left_handed", "contacts_middle", "contacts_far", "openness", "from_center", "near_end",
    "hydropathy", "charged", "swelling", "size",
]  # fmt: skip
_LOG_OFFSET = (
    0.5  # Å. Three linear models predict the 5%, 50% and 95% quantiles of log(RMSD + offset).
)


@dataclass(frozen=True, eq=False)
class Format1Scorer:
    """A scorer that release 0.1.0 stored."""

    parts: Mapping[str, Weights]
    consensus = None

    def predict(
        self, structure: Structure, confidence: str = "auto", language: object = None
    ) -> Assessment:
        """Predict the quality of one model. `confidence` and `language` are ignored."""
        require_protein(structure)
        one_chain = replace(
            structure, chains=np.full(len(structure), "A"), numbers=np.arange(len(structure))
        )
        geometry = ModelGeometry(self.parts["potentials"], one_chain, rescale=False)
        features = geometry.expand_scales(stack_features(geometry.features, _FEATURE_NAMES))
        networks = [part for name, part in self.parts.items() if name.startswith("network")]
        lddt, residue_gdt, errors = np.mean(
            [_predict_residues(network, features) for network in networks], axis=0
        ).T
        gdt, coefficients = residue_gdt.mean(), self.parts["calibration"]
        summary = [
            1.0,
            gdt,
            encode_length(len(structure)),
            compute_expansion_ratio(structure.ca) * (1 - gdt),
        ]
        return Assessment(
            _fit_split_normal(*coefficients["rmsd"] @ summary),
            float(np.clip(coefficients["gdt"] @ summary[:2], 0, 1)),
            float(lddt.mean()),
            lddt,
            np.expm1(4 * errors),  # The training label was log(1 + error) / 4.
            (GEOMETRY,),
        )


def _predict_residues(network: Weights, features: np.ndarray) -> np.ndarray:
    scaler = FeatureScaler(_FEATURE_NAMES, network["feature_mean"], network["feature_scale"])
    inner = linear_relu(network, "quality1", scaler.standardize(features))
    return sigmoid(linear(network, "quality", linear_relu(network, "quality2", inner)))


def _fit_split_normal(lower: float, median: float, upper: float) -> np.ndarray:
    """Return the quantiles of a split normal distribution through three known quantiles."""
    z_scores = ndtri(LEVELS) / ndtri(0.95)
    deviations = np.where(z_scores < 0, median - lower, upper - median).clip(0)
    return np.maximum(np.exp(median + z_scores * deviations) - _LOG_OFFSET, 0)
