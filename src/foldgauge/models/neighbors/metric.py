"""Learns the embedding's matrix by leave-one-out likelihood, with heavy-tailed kernels.

This is neighbourhood components analysis (Goldberger et al. 2004) for a continuous target: a
Student-t kernel weights the neighbours, and each contributes a Cauchy density at its own target.
"""

import jax
import jax.numpy as jnp
import numpy as np

from foldgauge.models.neighbors.context import find_other_neighbors
from foldgauge.models.neighbors.embedding import Embedding
from foldgauge.networks.layers import Array, Weights
from foldgauge.networks.training import AdamWTrainer

_ROUNDS = 3  # The neighbours are searched again in each.
_STEPS_PER_ROUND = 80
_BATCH_SIZE = 512
_MAX_QUERIES = 30_000  # rows whose neighbours are found in a round
_LEARNING_RATE = 0.06
_ROWS_PER_PARAMETER = 20  # With fewer the metric would memorise the rows, so the rate falls.
_KERNEL_SQUARED_WIDTH = 4
_INITIAL_LOG_TAIL = 1.5  # of the kernel's exponent
_INITIAL_LOG_WIDTH = -2  # of the Cauchy densities, in standard deviations of the target
_MIN_WIDTH = 0.005  # prevents tied targets from collapsing that width
_MIN_DENSITY = 0.006  # bounds the loss of a row that no neighbour explains


def learn_metric(
    embedding: Embedding,
    X: np.ndarray,
    y: np.ndarray,
    n_neighbors: int,
    rng: np.random.Generator,
) -> None:
    """Replace `embedding.matrix` with the learned one."""
    basis = embedding.expand_basis(embedding.normalize_features(X))
    targets = ((y - y.mean()) / (y.std() or 1)).astype(np.float32)
    weights = {
        "matrix": embedding.matrix,
        "tail": np.float32(_INITIAL_LOG_TAIL),
        "width": np.float32(_INITIAL_LOG_WIDTH),
    }
    rate = _LEARNING_RATE * min(1, len(y) / (_ROWS_PER_PARAMETER * embedding.matrix.size))
    trainer = AdamWTrainer(
        _compute_loss, weights, _ROUNDS * _STEPS_PER_ROUND, rate, weight_decay=0.0
    )
    for _ in range(_ROUNDS):
        rows = rng.permutation(len(y))[:_MAX_QUERIES]
        neighbors = find_other_neighbors(basis @ trainer.weights["matrix"], rows, n_neighbors)
        batches = rng.integers(len(rows), size=(_STEPS_PER_ROUND, min(_BATCH_SIZE, len(rows))))
        trainer.run_batches(
            (
                basis[neighbor_rows] - basis[queries, None],
                targets[neighbor_rows] - targets[queries, None],
            )
            for queries, neighbor_rows in zip(rows[batches], neighbors[batches], strict=True)
        )
    embedding.matrix = trainer.weights["matrix"]


def _compute_loss(weights: Weights, batch: tuple[Array, Array]) -> Array:
    offsets, target_differences = batch
    projected = offsets.reshape(-1, offsets.shape[2]) @ weights["matrix"]
    squared_distances = jnp.square(projected).sum(axis=1).reshape(target_differences.shape)
    kernel_weights = jax.nn.softmax(
        -jnp.exp(weights["tail"]) * jnp.log1p(squared_distances / _KERNEL_SQUARED_WIDTH)
    )
    width = jnp.exp(weights["width"]) + _MIN_WIDTH
    densities = 1 / (jnp.pi * width * (1 + jnp.square(target_differences / width)))
    return -jnp.log((kernel_weights * densities).sum(axis=1) + _MIN_DENSITY).mean()
