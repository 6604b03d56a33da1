"""Classifies interfaces by DockQ, and assembles the chains of a complex in order of confidence."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldgauge.networks.layers import Array, Weights, linear, linear_relu
from foldgauge.scoring.ensemble import NetworkEnsemble, stack_features
from foldgauge.scoring.features.interfaces import InterfaceSums, extract_interface_features

INTERFACE = "interface"
DOCKQ_THRESHOLDS = np.array([0.23, 0.49, 0.8])
"""The minimal DockQ of an acceptable, a medium and a high-quality pose (Basu & Wallner 2016)."""


class BodyMerge(NamedTuple):
    """One step in assembling a complex from two rigid bodies, each a list of chain indices."""

    first: list[int]
    second: list[int]
    logits: np.ndarray | None
    """Of reaching each of `DOCKQ_THRESHOLDS`; None if the bodies have no contact."""


def predict_class_logits(weights: Weights, inputs: Array) -> Array:
    """Return one network's logits of reaching each of `DOCKQ_THRESHOLDS`."""
    outputs = linear(weights, "classes", linear_relu(weights, "inner", inputs))
    return outputs + linear(weights, "direct", inputs)


def predict_ensemble_logits(
    networks: NetworkEnsemble, features: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Average the members' logits, and make them non-increasing in the threshold."""
    scaler = networks.scalers[INTERFACE]
    values = scaler.standardize(stack_features(features, scaler.names))
    logits = np.mean([predict_class_logits(member, values) for member in networks.members], axis=0)
    return np.minimum.accumulate(logits, axis=-1)


def merge_bodies(
    networks: NetworkEnsemble, contacts: InterfaceSums, chain_count: int
) -> list[BodyMerge]:
    """Merge rigid bodies greedily, by their most probable interface. Detached bodies come last.

    Merged chains count as one body, so an antigen is scored against both chains of an antibody.
    """
    bodies = {chain: [chain] for chain in range(chain_count)}
    sums, merges = dict(contacts.sums), []
    while in_contact := [pair for pair, values in sums.items() if values[0]]:
        features = extract_interface_features(
            contacts.names, np.array([sums[pair] for pair in in_contact])
        )
        logits = predict_ensemble_logits(networks, features)
        best = logits[:, 0].argmax()
        parent, child = in_contact[best]
        merges.append(BodyMerge(bodies[parent], bodies[child], logits[best]))
        bodies[parent] = bodies[parent] + bodies.pop(child)
        del sums[parent, child]
        for pair in [pair for pair in sums if child in pair]:
            other = sum(pair) - child
            merged = min(parent, other), max(parent, other)
            sums[merged] = sums.pop(pair) + sums.get(merged, 0)
    assembled, *detached = sorted(bodies.values(), key=len, reverse=True)
    for body in detached:
        merges.append(BodyMerge(assembled, body, None))
        assembled = assembled + body
    return merges
