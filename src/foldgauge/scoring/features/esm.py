"""Measures how well a model agrees with ESM-2's predicted contacts and backbone."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldgauge.networks.layers import Array, Weights, linear, linear_relu, log_softmax
from foldgauge.scoring.features.backbone import apply_soft_cutoff, concatenate_chains
from foldgauge.scoring.features.environment import score_sequence_fit
from foldgauge.scoring.features.geometry import ModelGeometry, NamedFeatures
from foldgauge.structures.geometry import compute_norms
from foldgauge.structures.structure import Structure

if TYPE_CHECKING:
    from foldgauge.scoring.features.language_model import LanguageModel

MIN_CONTACT_SEPARATION = 6  # residues; ESM-2's contact head excludes closer pairs
_LONG_RANGE = 24  # residues, as CASP's assessors define it
_CONTACT_CUTOFF = 8.0  # Å between Cβ atoms, as in the training of ESM-2's contact head


class SequenceEmbedding(NamedTuple):
    """The language model's output for a sequence."""

    embedding: np.ndarray
    """(n, width)"""
    pairs: np.ndarray
    """(m, 2) residue indices of the predicted contacts."""
    probabilities: np.ndarray
    """(m,)"""


def embed_chains(language: LanguageModel, structure: Structure) -> SequenceEmbedding:
    """Embed each chain separately, so no contact between chains is predicted."""
    chain_rows = structure.chain_rows.values()
    chains = [language.embed_sequence(structure[rows].sequence) for rows in chain_rows]
    return SequenceEmbedding(
        concatenate_chains(structure, [chain.embedding for chain in chains]),
        np.concatenate([rows[chain.pairs] for chain, rows in zip(chains, chain_rows, strict=True)]),
        np.concatenate([chain.probabilities for chain in chains]),
    )


def predict_backbone(probe: Weights, standardized: Array) -> tuple[Array, Array]:
    """Return the log probabilities of each residue's Ramachandran region and burial level."""
    inner = linear_relu(probe, "inner", standardized)
    return log_softmax(linear(probe, "region", inner)), log_softmax(linear(probe, "burial", inner))


def extract_esm_features(
    potentials: Weights, probe: Weights, geometry: ModelGeometry, output: SequenceEmbedding
) -> NamedFeatures:
    """Return the backbone fit, the contact agreement and the embedding's principal components."""
    embedding = (output.embedding - probe["mean"]) / probe["scale"]
    components = embedding @ probe["axes"]
    return (
        score_sequence_fit(potentials, geometry.backbone, *predict_backbone(probe, embedding))
        | _extract_contact_features(geometry, output)
        | {f"component_{index}": column for index, column in enumerate(components.T)}
    )


def _extract_contact_features(geometry: ModelGeometry, output: SequenceEmbedding) -> NamedFeatures:
    first, second = output.pairs.T
    cb, count = geometry.backbone.cb, len(geometry.chains)
    distances = compute_norms(cb[first] - cb[second])
    in_contact = apply_soft_cutoff(distances, _CONTACT_CUTOFF - 1, _CONTACT_CUTOFF + 1.5)
    near = apply_soft_cutoff(distances, _CONTACT_CUTOFF + 1, 2 * _CONTACT_CUTOFF)
    strain = np.log(np.maximum(distances / _CONTACT_CUTOFF, 1))

    def sum_by_residue(values: np.ndarray) -> np.ndarray:
        return np.bincount(first, values, count) + np.bincount(second, values, count)

    features = {}
    long_range = second - first >= _LONG_RANGE
    weightings = {"any": output.probabilities, "long": output.probabilities * long_range}
    for weighting, weights in (weightings | {"likely": output.probabilities**3}).items():
        expected = sum_by_residue(weights)
        features[f"{weighting}_expected"] = np.sqrt(expected)
        for name, values in {"touching": in_contact, "near": near, "strain": strain}.items():
            # Fractions of the expected contacts. The pseudocounts give 0 where none is expected.
            features[f"{weighting}_{name}"] = sum_by_residue(weights * (values - 0.5)) / (
                expected + 0.3
            )
            overall = weights @ (values - 0.5) / (weights.sum() + 0.01 * count)
            features[f"{weighting}_{name}_overall"] = np.full(count, overall)
    return features
