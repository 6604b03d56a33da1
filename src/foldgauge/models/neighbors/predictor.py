"""Inference with a fitted neighbours model."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from foldgauge.models.distribution import Distribution
from foldgauge.models.neighbors.context import Reference
from foldgauge.models.neighbors.network import apply_network
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.networks.layers import Weights
from foldgauge.parallel import parallel_map

_NEIGHBORS_PER_TASK = 4096  # summed over its rows; keeps a task's arrays in the CPU cache


def split_into_tasks(neighbors: np.ndarray) -> list[slice]:
    """Split the rows of a neighbour table into chunks for threads."""
    size = _NEIGHBORS_PER_TASK // neighbors.shape[1]
    return [slice(start, start + size) for start in range(0, len(neighbors), size)]


@dataclass
class Predictor(Stateful):
    """The training rows, an ensemble of networks, and the calibration of their mean."""

    state_keys = declare_keys(
        "reference",
        "n_neighbors",
        "networks",
        "edges",
        "calibration",
        fading="fallback_range",
    )

    reference: Reference
    n_neighbors: int
    networks: list[Weights]
    edges: np.ndarray
    calibration: np.ndarray  # two rows: nominal quantile levels, and their empirical levels
    fallback_range: tuple[float, float]  # the log distances over which the prior takes over

    def predict_distribution(self, X: np.ndarray) -> Distribution:
        """Predict the distributions of rows of unscaled features."""
        # Finding the BLAS libraries takes longer than predicting a few rows.
        is_small = len(X) * self.n_neighbors <= _NEIGHBORS_PER_TASK
        with nullcontext() if is_small else threadpool_limits(1, "blas"):
            neighbors = self.reference.find_neighbors(X, self.n_neighbors)
            probabilities = np.empty((len(X), len(self.edges) - 1))

            def predict_chunk(rows: slice) -> None:
                probabilities[rows] = self._calibrate_tails(
                    self._average_networks(X[rows], neighbors[rows])
                )

            parallel_map(predict_chunk, split_into_tasks(neighbors), threads=True)
        return Distribution(self.edges, probabilities)

    def _calibrate_tails(self, probabilities: np.ndarray) -> np.ndarray:
        cdf = np.interp(np.cumsum(probabilities, axis=1, dtype=float), *self.calibration)
        return np.diff(cdf, axis=1, prepend=0) / cdf[:, -1:]

    def _average_networks(self, X: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        query, tokens, _, log_distance = self.reference.build_context(X, neighbors)
        histograms = self.reference.histograms.take(neighbors, axis=0)
        probabilities = np.mean(
            [apply_network(network, query, tokens, histograms) for network in self.networks], axis=0
        )
        if not np.diff(self.edges).all():  # No training target lies between two point masses.
            probabilities *= self.reference.prior > 0
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        # Few training rows are this far from their neighbours, so fall back to the prior.
        prior_weight = np.interp(log_distance, self.fallback_range, (0, 1))[:, None]
        return (1 - prior_weight) * probabilities + prior_weight * self.reference.prior
