"""Binary trees as plain arrays: their traversal, and the inference-only tree models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.jit import compile_kernel
from foldgauge.models.frozen import FrozenClassifier, convert_logits
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.parallel import parallel_map

LEAF = -1
_ROWS_PER_TASK = 16384  # These rows and one tree fit in the L2 cache.
# Traversal is bound by memory latency, so a group of rows descends together to overlap its loads.
# A larger group wastes more steps on its deepest row.
_ROWS_PER_GROUP, _STEPS_PER_CHECK = 12, 2
_NODES_PER_ROW = 100  # Packing this many nodes costs the time that grouping saves on one row.
_NODE_DTYPE = np.dtype([("left", np.uint32), ("feature", np.uint32), ("threshold", np.float32)])


class Tree(NamedTuple):
    """One tree of an ensemble. A row goes right if its feature is above the threshold."""

    feature: np.ndarray  # LEAF at a leaf
    value: np.ndarray  # a split's threshold, or a leaf's prediction
    left: np.ndarray  # the left child's index; the right child's is the next


@dataclass
class FrozenTree(Stateful):
    """A scikit-learn regression tree."""

    state_keys = declare_keys("feature", "threshold", "children", "values")

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    values: np.ndarray

    def predict(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the target of each row, which is compared in float32 as in scikit-learn."""
        X = X.astype(np.float32)
        return self.values[find_leaves(X, self.feature, self.threshold, self.children)]


@dataclass
class FrozenBoosting(Stateful):
    """XGBoost's trees, whose leaves add up in float32."""

    state_keys = declare_keys("trees", "outputs", "intercepts", "n_features")

    trees: list[Tree]
    outputs: np.ndarray  # the output index of each tree
    intercepts: np.ndarray
    n_features: int

    def validate_state(self) -> None:
        """Raise ValueError if a tree has an out-of-range index."""
        validate_trees(self.trees, self.n_features)

    def predict(self, X: np.ndarray) -> NDArray[np.float32]:
        """Predict the margins, shape (rows, outputs)."""
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features, expected {self.n_features}")

        def sum_leaves(rows: np.ndarray) -> np.ndarray:
            margins = np.repeat(self.intercepts[:, None], len(rows), axis=1)
            for tree, output in zip(self.trees, self.outputs, strict=True):
                margins[output] += tree.value[traverse_tree(tree, rows)]
            return margins.T

        return map_row_chunks(sum_leaves, np.ascontiguousarray(X, np.float32))


@dataclass
class FrozenBoostingClassifier(FrozenClassifier):
    """XGBoost's trees, whose margins are logits."""

    state_keys = declare_keys("classes", "boosting")

    boosting: FrozenBoosting

    def predict_proba(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the class probabilities, shape (rows, classes)."""
        return convert_logits(self.boosting.predict(X))


def map_row_chunks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """Apply `function` to cache-sized chunks of `X` in threads, and concatenate the results."""
    chunks = np.split(X, range(_ROWS_PER_TASK, len(X), _ROWS_PER_TASK))
    return np.concatenate(parallel_map(function, chunks, threads=True))


def validate_trees(trees: Sequence[Tree], n_features: int, n_classes: int = 0) -> None:
    """Raise ValueError for an out-of-range index, which the compiled traversal does not check."""
    for index, (feature, value, left) in enumerate(trees):
        if not 0 < len(feature) == len(value) == len(left):
            raise ValueError(f"tree {index}: its arrays are empty or differ in length")
        splits = np.flatnonzero(feature != LEAF)
        ranges = {
            "feature": (feature[splits], 0, n_features),
            "child": (left[splits], splits + 1, len(left) - 1),
        }
        if n_classes:
            ranges["class"] = value[feature == LEAF], 0, n_classes
        for name, (indices, start, stop) in ranges.items():
            if len(invalid := indices[~((indices >= start) & (indices < stop))]):
                raise ValueError(f"tree {index}: {name} index {invalid[0]} is out of range")


def find_leaves(
    X: np.ndarray, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray
) -> NDArray[np.intp]:
    """Return each row's leaf index. `feature` is negative at a leaf; `children` is (nodes, 2).

    A row goes to the second child if its value is above the threshold.
    """
    nodes = np.zeros(len(X), int)
    for _ in feature:
        if not len(rows := np.flatnonzero(feature[nodes] >= 0)):
            return nodes
        splits = nodes[rows]
        nodes[rows] = children[splits, (X[rows, feature[splits]] > threshold[splits]).astype(int)]
    raise ValueError("the tree's child indices form a cycle")


@compile_kernel(nogil=True)
def traverse_tree(tree: Tree, rows: np.ndarray) -> np.ndarray:
    """Return the leaf index of each float32 row."""
    leaves, grouped_count = np.zeros(len(rows), np.uint32), 0
    if len(rows) * _NODES_PER_ROW > len(tree.left):
        nodes, grouped_count = _pack_nodes(tree), len(rows) - len(rows) % _ROWS_PER_GROUP
        for start in range(0, grouped_count, _ROWS_PER_GROUP):
            _traverse_group(nodes, rows[start:], leaves[start:])
    for row in range(grouped_count, len(rows)):
        node = 0
        while tree.feature[node] != LEAF:
            node = tree.left[node] + (rows[row, tree.feature[node]] > tree.value[node])
        leaves[row] = node
    return leaves


@compile_kernel(inline="always")
def _pack_nodes(tree: Tree) -> np.ndarray:
    """Make each node contiguous. A leaf is its own child, so the traversal needs no branch."""
    nodes = np.empty(len(tree.left), _NODE_DTYPE)
    for index in range(len(nodes)):
        node, is_leaf = nodes[index], tree.feature[index] == LEAF
        node["left"] = index if is_leaf else tree.left[index]
        node["feature"] = max(tree.feature[index], 0)
        node["threshold"] = np.float32(np.inf) if is_leaf else tree.value[index]
    return nodes


@compile_kernel(inline="always")
def _traverse_group(nodes: np.ndarray, rows: np.ndarray, node_indices: np.ndarray) -> None:
    """Advance `node_indices` of the first `_ROWS_PER_GROUP` rows to their leaves."""
    changed = np.uint32(1)
    while changed:
        for _ in range(_STEPS_PER_CHECK):
            changed = np.uint32(0)
            for row in range(_ROWS_PER_GROUP):
                node = nodes[node_indices[row]]
                child = node["left"] + np.uint32(rows[row, node["feature"]] > node["threshold"])
                changed |= node_indices[row] ^ child
                node_indices[row] = child
