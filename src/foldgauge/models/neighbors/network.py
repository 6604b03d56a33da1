"""A small attention network over a row's neighbours."""

import numpy as np

from foldgauge.networks.layers import (
    Array,
    Weights,
    initialize_layers,
    linear,
    linear_relu,
    relu,
    softmax,
)

MIN_PROBABILITY = 1e-6  # added before a logarithm, since a bin may be empty
_HEAD_COUNT = 4
# The output layers start small, so that a new network attends uniformly and predicts the prior.
_GAINS = {"query": 0.5, "attend": 0.3, "gate": 0.1, "bins": 0.1}
_EVIDENCE_SCALE = 0.3  # brings a head's log-sum-exp, about ln 64 at first, near 1


def initialize_weights(
    n_query: int, n_token: int, width: int, prior: np.ndarray, rng: np.random.Generator
) -> Weights:
    """Return random matrices, and biases with which the network predicts the `prior`."""
    shapes = {
        "token": (n_token, width),
        "query": (n_query, width),
        "refine": (width, width),
        "attend": (width, _HEAD_COUNT),
        "pool": (_HEAD_COUNT * (width + 1) + n_query, width),
        "think": (width, width),
        "gate": (width, _HEAD_COUNT + 1),
        "bins": (width, len(prior)),
    }
    weights = initialize_layers(shapes, rng, _GAINS)
    del weights["token.bias"], weights["attend.bias"]  # redundant with other biases
    return weights | {"bins.bias": np.log(prior + MIN_PROBABILITY).astype(np.float32)}


def apply_network(
    weights: Weights, query: Array, tokens: Array, histograms: Array, mask: Array = 0
) -> Array:
    """Return bin probabilities: a gated mixture of a generated histogram and the neighbours'.

    `histograms` is (rows, neighbours, bins). `mask` is added to the attention scores.
    """
    xp = tokens.__array_namespace__()
    activations = linear(weights, "token", tokens)
    activations += linear(weights, "query", query)[:, None]
    activations = relu(activations)
    activations += linear_relu(weights, "refine", activations)
    attention, evidence = softmax(weights["attend"].T @ activations.mT + mask)
    pooled = xp.concat([attention @ activations, _EVIDENCE_SCALE * evidence], axis=2)
    state = linear_relu(weights, "pool", xp.concat([pooled.reshape(len(query), -1), query], axis=1))
    state = state + linear_relu(weights, "think", state)
    gates, generated = (softmax(linear(weights, name, state))[0] for name in ("gate", "bins"))
    attended = (gates[:, None, 1:] @ attention) @ histograms
    return gates[:, :1] * generated + attended[:, 0]
