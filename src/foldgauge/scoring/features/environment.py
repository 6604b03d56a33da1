"""Scores sequence-backbone compatibility with networks trained on experimental structures.

Three distributions are predicted for each residue, and scored as log odds against the prior: its
amino acid given one neighbour's position, orientation and type, a smooth analogue of KORP
(López-Blanco & Chacón 2019); its amino acid given all neighbours; and its torsions and burial given
the sequence window.
"""

from typing import NamedTuple

import numpy as np

from foldgauge.networks.layers import Array, Weights, linear, linear_relu, log_softmax
from foldgauge.scoring.features.backbone import (
    BURIAL_COUNT,
    PAIR_INPUTS,
    REGION_COUNT,
    WINDOW_INPUTS,
    Backbone,
)
from foldgauge.structures.residues import LETTERS

_RESIDUES_PER_BLOCK = 32  # Keeps a block's activations in the CPU cache.
_EMBEDDING_WIDTH = 64
LAYER_SHAPES = {
    "pair1": (PAIR_INPUTS, 96),
    "pair2": (96, _EMBEDDING_WIDTH),
    "pair_type": (_EMBEDDING_WIDTH, len(LETTERS)),
    "site1": (2 * _EMBEDDING_WIDTH + 6, 256),
    "site2": (256, 128),
    "site_type": (128, len(LETTERS)),
    "window1": (WINDOW_INPUTS, 48),
    "window_region": (48, REGION_COUNT),
    "window_burial": (48, BURIAL_COUNT),
}


class EnvironmentOutputs(NamedTuple):
    """Log probabilities, and the network's embedding of each residue's tertiary contacts."""

    pair_type: Array
    site_type: Array
    region: Array
    burial: Array
    contacts: Array


def predict_environment(weights: Weights, backbone: Backbone) -> EnvironmentOutputs:
    """Run the environment networks on NumPy or JAX arrays."""
    xp = backbone.pairs.__array_namespace__()
    pairs = linear_relu(weights, "pair2", linear_relu(weights, "pair1", backbone.pairs))
    tertiary = (abs(backbone.separations) > 4) * xp.clip((12 - backbone.distances) / 5, 0, 1)
    pooling_weights = xp.stack(
        [backbone.neighbor_weights / 8, backbone.neighbor_weights * tertiary / 4], axis=1
    )
    pooled = (pooling_weights @ pairs).reshape(len(pairs), -1)
    site = linear_relu(weights, "site1", xp.concat([pooled, backbone.torsions], axis=1))
    window = linear_relu(weights, "window1", backbone.window)
    return EnvironmentOutputs(
        log_softmax(linear(weights, "pair_type", pairs)),
        log_softmax(linear(weights, "site_type", linear_relu(weights, "site2", site))),
        log_softmax(linear(weights, "window_region", window)),
        log_softmax(linear(weights, "window_burial", window)),
        pooled[:, _EMBEDDING_WIDTH:],
    )


def extract_environment_features(
    weights: Weights, backbone: Backbone
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return each residue's features, and the (n, k) log odds that each neighbour contributes."""
    blocks = [
        predict_environment(
            weights, Backbone(*(array[start : start + _RESIDUES_PER_BLOCK] for array in backbone))
        )
        for start in range(0, len(backbone.types), _RESIDUES_PER_BLOCK)
    ]
    outputs = EnvironmentOutputs(*map(np.concatenate, zip(*blocks, strict=True)))
    rows, types = np.arange(len(backbone.types)), backbone.types
    log_prior = weights["chance_type"]
    pair_odds = backbone.neighbor_weights * (
        outputs.pair_type[rows, :, types] - log_prior[types, None]
    )
    site_odds = outputs.site_type - log_prior
    separations = abs(backbone.separations)
    contact_weights = np.clip((9 - backbone.distances) / 3, 0, 1)
    motifs = (outputs.contacts @ weights["motif_axes"]).T
    features = {
        **{f"motif_{index}": motif for index, motif in enumerate(motifs)},
        "site_odds": site_odds[rows, types],
        "site_odds_capped": np.tanh(site_odds[rows, types]),
        "site_certainty": (np.exp(outputs.site_type) * site_odds).sum(axis=1),
        "pair_odds_local": (pair_odds * (separations <= 4)).sum(axis=1),
        "pair_odds_distant": (pair_odds * (separations > 4)).sum(axis=1),
        "pair_odds_touching": (pair_odds * (separations > 4) * contact_weights).sum(axis=1),
    }
    return features | score_sequence_fit(
        weights, backbone, outputs.region, outputs.burial
    ), pair_odds


def score_sequence_fit(
    weights: Weights, backbone: Backbone, log_region: np.ndarray, log_burial: np.ndarray
) -> dict[str, np.ndarray]:
    """Score the torsions and burial under the log probabilities predicted from the sequence."""
    region, burial = np.exp(log_region), np.exp(log_burial)
    levels = np.arange(BURIAL_COUNT)
    return {
        "region_odds": (backbone.regions * (log_region - weights["chance_region"])).sum(1),
        "burial_odds": (backbone.burial * (log_burial - weights["chance_burial"])).sum(1),
        "expected_helix": region[:, 0],
        "expected_strand": region[:, 2],
        "expected_burial": burial @ levels,
        "burial_shortfall": (burial - backbone.burial) @ levels,
    }
