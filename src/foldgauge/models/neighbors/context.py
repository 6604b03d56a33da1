"""Finds a row's nearest training rows, and computes the network's input from them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foldgauge.models.neighbors.bins import TargetBins, to_bin_coordinates
from foldgauge.models.neighbors.embedding import Embedding
from foldgauge.models.neighbors.pairs import compute_relations
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.parallel import parallel_map

_LEAF_SIZE = 32  # of the k-d tree
_ROWS_PER_QUERY = 2048  # for one thread
_QUERY_EPS = 0.5  # The search misses about one of the farthest neighbours, and is 40% faster.
_DISTANCE_RANK = 4  # the neighbour whose distance gives a row's `log_distance`
_MAX_Z_SCORE = 6  # The row's own features are clipped to this many standard deviations.

# A neighbour's target is also given as Gaussian radial basis functions across the bins.
_RBF_COUNT = 8
_MAX_RBF_EXPONENT = 20  # keeps denormal numbers out

# Floors under logarithms: a smaller value counts as this one.
_MIN_SQUARED_DISTANCE = 0.05
_MIN_DIFFERENCE = 2e-4  # in one feature, as a fraction of its range
_MIN_SUPPORT = 1e-12
_MIN_SQUARED_RANK_DISTANCE = 1e-6

_KRIGING_GAIN = 20  # A weight of 1/20 is where arcsinh turns from linear to logarithmic.
_OFFSET_GAIN = 0.5

# (factor, shift), which bring each input near a mean of 0 and an SD of 1 on the CASP table
_INPUT_SCALES = {
    "rbf": (3, -0.7),
    "distance": (1, -3),
    "difference": (1 / 1.3, 3),
    "density": (1, -1.5),
    "agreement": (1.5, -1),
    "support": (1, 1.5),
    "kriging": (2, 0),
}


class NeighborContext(NamedTuple):
    """The network's input for some rows."""

    query: np.ndarray  # (rows, ·): the row itself
    tokens: np.ndarray  # (rows, neighbours, ·): each neighbour, relative to the row
    neighbors: np.ndarray  # (rows, neighbours): their training row indices
    log_distance: np.ndarray  # (rows,): to the neighbour of _DISTANCE_RANK


def find_other_neighbors(points: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` nearest rows of each of `rows`, excluding itself."""
    indices = _query_tree(KDTree(points, _LEAF_SIZE), points[rows], count + 1)
    # Among duplicates, a row need not be its own nearest, or be found at all.
    others_first = np.argsort(indices == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(indices, others_first[:, :count], axis=1)


def _query_tree(tree: KDTree, points: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` nearest rows, shape (points, count)."""
    indices = np.empty((len(points), count), np.int32)

    def query_chunk(rows: np.ndarray) -> None:
        indices[rows] = tree.query(points[rows], count, eps=_QUERY_EPS)[1].reshape(len(rows), count)

    # In k-d tree order, consecutive queries visit the same cached rows.
    order = KDTree(points, _LEAF_SIZE, balanced_tree=False).indices
    parallel_map(
        query_chunk,
        np.split(order, range(_ROWS_PER_QUERY, len(order), _ROWS_PER_QUERY)),
        threads=True,
    )
    return indices


class Reference(Stateful):
    """The training rows, indexed for neighbour search."""

    state_keys = declare_keys(
        *("embedding", "points", "histograms", "prior", "targets"),
        leading="top_features",
        exact="range_scaled",
        labels="target_features",
    )

    def __init__(
        self, embedding: Embedding, X: np.ndarray, y: np.ndarray, bins: TargetBins
    ) -> None:
        self.embedding = embedding
        self.points = embedding.project_rows(embedding.normalize_features(X))
        self.tree = KDTree(self.points, _LEAF_SIZE)
        self.top_features = embedding.select_top_features()
        self.range_scaled = self._scale_to_range(X)
        edges, self.histograms, _ = bins
        self.prior = self.histograms.mean(axis=0)
        self.targets = ((y.clip(edges[0], edges[-1]) - y.mean()) / (y.std() or 1)).astype("f4")
        positions = to_bin_coordinates(y, edges)[:, None] / (len(edges) - 1) * (_RBF_COUNT - 1)
        rbf_values = np.exp(
            -np.minimum((positions - np.arange(_RBF_COUNT)) ** 2, _MAX_RBF_EXPONENT)
        )
        self.target_features = np.column_stack(
            [self.targets, _scale_input("rbf", rbf_values)]
        ).astype("f4")

    def __getstate__(self) -> dict[str, Any]:
        """Omit the k-d tree, which is quick to build and has no stable format."""
        return {key: value for key, value in super().__getstate__().items() if key != "tree"}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        self.tree = KDTree(self.points, _LEAF_SIZE)

    def find_neighbors(self, X: np.ndarray, count: int) -> np.ndarray:
        """Return the indices of each row's `count` nearest training rows."""
        return _query_tree(
            self.tree, self.embedding.project_rows(self.embedding.normalize_features(X)), count
        )

    def build_context(self, X: np.ndarray, neighbors: np.ndarray) -> NeighborContext:
        """Compute the network's input for the rows `X` and their `neighbors`."""
        normalized = self.embedding.normalize_features(X)
        points = self.embedding.project_rows(normalized)
        # Each input is a (rows, neighbours) plane, since NumPy is slow along a short last axis.
        offsets = _gather_planes(self.points, neighbors) - points.T[..., None]
        squared_distances = np.einsum("drk,drk->rk", offsets, offsets)
        # An almost equal feature indicates a near duplicate, such as a shared backbone.
        differences = np.abs(
            _gather_planes(self.range_scaled, neighbors) - self._scale_to_range(X).T[..., None]
        )
        target_features = _gather_planes(self.target_features, neighbors)
        targets = target_features[0]
        density, agreement, support, kriging = compute_relations(
            offsets, squared_distances, targets
        )
        estimate = (kriging * targets).sum(axis=1, keepdims=True)
        tokens = [
            np.arcsinh(_OFFSET_GAIN * offsets),
            [_scale_input("distance", np.log(squared_distances + _MIN_SQUARED_DISTANCE))],
            _scale_input("difference", np.log(differences + _MIN_DIFFERENCE)),
            target_features,
            [
                _scale_input("density", np.log(density)),
                _scale_input("agreement", np.log(agreement)),
                _scale_input("support", np.log(support + _MIN_SUPPORT)),
                _scale_input("kriging", np.arcsinh(_KRIGING_GAIN * kriging)),
                np.broadcast_to(estimate, squared_distances.shape),
            ],
        ]
        query = np.concatenate(
            [normalized @ self.embedding.whitening, normalized], axis=1, dtype="f4"
        )
        query = query.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        farthest = squared_distances[:, :_DISTANCE_RANK].max(axis=1)
        log_distance = np.log(farthest + _MIN_SQUARED_RANK_DISTANCE) / 2
        return NeighborContext(
            query, np.concatenate(tokens).transpose(1, 2, 0), neighbors, log_distance
        )

    def _scale_to_range(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.embedding.low) / self.embedding.span)[:, self.top_features].astype(
            np.float32
        )


def _gather_planes(table: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return the neighbours' rows of `table`, with the shape (columns, rows, neighbours)."""
    return np.ascontiguousarray(table.take(neighbors, axis=0).transpose(2, 0, 1))


def _scale_input(name: str, values: np.ndarray) -> np.ndarray:
    factor, shift = _INPUT_SCALES[name]
    return factor * values + shift
