"""Predicts each residue's local quality from its features."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldgauge.networks.layers import Array, Weights, linear, linear_relu, relu, sigmoid
from foldgauge.scoring.ensemble import NetworkEnsemble, stack_features
from foldgauge.scoring.features.geometry import ModelGeometry, NamedFeatures
from foldgauge.structures.residues import CA

GEOMETRY, PLDDT, ESM = "geometry", "plddt", "esm"
"""The evidence types."""

ERROR_THRESHOLDS = np.array([0.25, 0.5, 1, 2, 4, 8, 16], dtype=np.float32)  # Å
LDDT, RESOLVED, WITHIN, OUTPUT_COUNT = 0, 1, slice(2, None), 2 + len(ERROR_THRESHOLDS)
"""The output indices: lDDT, P(resolved in an experiment), and P(Cα error ≤ each threshold)."""
GEOMETRY_ONLY_PREFIX = "alone."
"""The prefix of the weights of a member's second network, which takes only geometry."""
_PLDDT_WEIGHT, _PLDDT_BANDWIDTH = 0.5, 0.25  # chosen by cross-validation
_GDT_OUTPUTS = slice(4, 8)  # the outputs for 1, 2, 4 and 8 Å


def extract_plddt_features(plddt: np.ndarray) -> NamedFeatures:
    """Extract residue features from the (n, 14) pLDDT in [0, 1]."""
    ca_plddt = plddt[:, CA]
    uncertainty = np.log(1.01 - ca_plddt)  # Expands the differences among high values.
    return {
        "plddt": ca_plddt,
        "doubt": uncertainty,
        "doubt_above_median": uncertainty - np.median(uncertainty),
        "disordered": sigmoid((0.6 - ca_plddt) * 15),
        "mean_doubt": np.full(len(ca_plddt), uncertainty.mean()),
    }


def blend_with_plddt(lddt: np.ndarray, plddt: np.ndarray) -> np.ndarray:
    """Average the predicted lDDT with pLDDT, whose weight decays as the two means diverge."""
    residue_plddt = np.nanmean(plddt, axis=1, dtype=np.float32)
    weight = _PLDDT_WEIGHT * np.exp(-(((residue_plddt - lddt).mean() / _PLDDT_BANDWIDTH) ** 2))
    return lddt + weight * (residue_plddt - lddt)


def apply_output_layers(weights: Weights, types: Array, layers: list[Array]) -> Array:
    """Return the logits, from the first layer's output for each available evidence type."""
    inner = relu(sum(layers, weights["types"][types]))
    return linear(weights, "quality", linear_relu(weights, "inner", inner))


def predict_residue_logits(
    members: Sequence[Weights], types: np.ndarray, inputs: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return (members, n, OUTPUT_COUNT) logits for the result of `prepare_inputs`."""
    if list(inputs) == [GEOMETRY]:
        members = [
            {
                name.removeprefix(GEOMETRY_ONLY_PREFIX): weights[name]
                for name in weights
                if name.startswith(GEOMETRY_ONLY_PREFIX)
            }
            for weights in members
        ]
    return np.array(
        [
            apply_output_layers(
                member, types, [linear(member, source, inputs[source]) for source in inputs]
            )
            for member in members
        ]
    )


def prepare_inputs(
    networks: NetworkEnsemble, geometry: ModelGeometry, evidence: Mapping[str, NamedFeatures]
) -> dict[str, np.ndarray]:
    """Select the networks' features by name, expand their scales and standardize them."""
    return {
        source: scaler.standardize(
            geometry.expand_scales(stack_features(evidence[source], scaler.names))
        )
        for source, scaler in networks.scalers.items()
        if source in evidence
    }


def average_with_penalty(logits: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Subtract each residue's `penalty` from its logits, and average the members' probabilities."""
    return sigmoid(logits - penalty[:, None] * (np.arange(OUTPUT_COUNT) != RESOLVED)).mean(axis=0)


def estimate_residue_gdt(quality: Array) -> Array:
    """Return each residue's contribution to GDT_TS."""
    return quality[..., _GDT_OUTPUTS].mean(axis=-1)


def estimate_residue_error(quality: np.ndarray) -> np.ndarray:
    """Return the geometric mean error in Å: each exceeded threshold doubles it."""
    return ERROR_THRESHOLDS[0] * 2 ** ((1 - quality[:, WITHIN]).sum(axis=1) - 0.5)
