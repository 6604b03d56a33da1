"""Dense layers and activations. The same code runs on NumPy arrays and, for training, on JAX's.

A network is a mapping of arrays: the layer NAME is the matrix `NAME` and the vector `NAME.bias`.

>>> weights = initialize_layers({"inner": (3, 8), "output": (8, 1)}, np.random.default_rng(0))
>>> rows = np.ones((5, 3), np.float32)
>>> sigmoid(linear(weights, "output", linear_relu(weights, "inner", rows))).shape
(5, 1)
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

Array = Any
"""A NumPy or a JAX array."""
Weights = Mapping[str, Array]

NEGLIGIBLE_LOGIT = -30
"""exp(−30) is negligible beside 1, but far above float32's denormal numbers, which are slow."""
_MAX_LOGIT = 40  # exp(±40) and their ratio fit in float32.


def initialize_layers(
    shapes: Mapping[str, tuple[int, int]],
    rng: np.random.Generator,
    gains: Mapping[str, float] | None = None,
) -> dict[str, Array]:
    """Return float32 zero biases and normal matrices for layers of shape (inputs, outputs).

    A matrix's standard deviation is 1 / √inputs (LeCun's rule), times its entry in `gains`.
    """
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        std = (gains or {}).get(name, 1) * inputs**-0.5
        weights[name] = rng.normal(0, std, (inputs, outputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, dtype=np.float32)
    return weights


def linear(weights: Weights, name: str, inputs: Array) -> Array:
    """Apply the layer `name`, whose bias is optional, to the last axis."""
    # One tall product is several times as fast as a product for each leading index.
    flat = inputs.reshape(-1, inputs.shape[-1]) @ weights[name]
    if (bias := weights.get(f"{name}.bias")) is not None:
        flat += bias
    return flat.reshape(*inputs.shape[:-1], -1)


def linear_relu(weights: Weights, name: str, inputs: Array) -> Array:
    """Apply `linear`, and then `relu`."""
    return relu(linear(weights, name, inputs))


def relu(values: Array) -> Array:
    """Return max(values, 0)."""
    return values.clip(0, np.inf)  # NumPy's `maximum` takes four times as long.


def sigmoid(logits: Array) -> Array:
    """Return 1 / (1 + exp(−logits)), in a form that cannot overflow."""
    return (1 + logits.__array_namespace__().tanh(logits / 2)) / 2


def softmax(logits: Array) -> tuple[Array, Array]:
    """Return the probabilities along the last axis, and the log-sum-exp with that axis kept."""
    xp = logits.__array_namespace__()
    max_logit = logits.max(axis=-1, keepdims=True)
    exponentials = xp.exp(xp.maximum(logits - max_logit, NEGLIGIBLE_LOGIT))
    total = exponentials.sum(axis=-1, keepdims=True)
    return exponentials / total, max_logit + xp.log(total)


def log_softmax(logits: Array) -> Array:
    """Return the log probabilities along the last axis."""
    xp = logits.__array_namespace__()
    # Clipping is cheaper than subtracting each row's maximum.
    logits = xp.clip(logits, -_MAX_LOGIT, _MAX_LOGIT)
    with np.errstate(invalid="ignore"):  # OpenBLAS occasionally sets this flag on finite numbers.
        totals = xp.exp(logits) @ xp.ones(logits.shape[-1], logits.dtype)
    return logits - xp.log(totals)[..., None]
