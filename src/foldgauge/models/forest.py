"""Random forests (Breiman 2001) with the defaults of R's randomForest, grown on presorted rows.

Each feature is sorted once, and every split preserves the orders, which makes 500 trees fast. A
node takes nine bytes, whereas scikit-learn's stores a count for every class.
"""

from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from foldgauge.jit import compile_kernel
from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.models.trees import LEAF, Tree, map_row_chunks, traverse_tree, validate_trees
from foldgauge.parallel import parallel_map


class _Forest(Stateful, BaseEstimator):
    state_keys = declare_keys(
        *("n_estimators", "max_features", "node_size", "random_state"),
        *("n_features_in_", "feature_names_in_", "trees_", "offset_", "classes_"),
    )
    _parameter_constraints: ClassVar = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "node_size": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    n_estimators: int
    max_features: int | None
    node_size: int
    random_state: int | None

    def validate_state(self) -> None:
        """Raise ValueError if a tree has an out-of-range index."""
        if hasattr(self, "trees_"):
            validate_trees(self.trees_, self.n_features_in_, len(getattr(self, "classes_", [])))

    def _grow_trees(
        self, X: np.ndarray, output: np.ndarray, value: np.ndarray, n_candidates: int
    ) -> None:
        n_candidates = n_candidates if self.max_features is None else int(self.max_features)
        node_size = int(self.node_size)
        is_classification = is_classifier(self)
        columns = np.ascontiguousarray(X.T)
        orders = np.argsort(columns, axis=1, kind="stable").astype(np.uint32)

        def grow_from_seed(seed: int) -> Tree:
            rng = np.random.default_rng(seed)
            tree = _grow_tree(
                columns, orders, output, value, n_candidates, node_size, is_classification, rng
            )
            return tree._replace(feature=tree.feature.astype(np.min_scalar_type(-X.shape[1])))

        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        self.trees_ = parallel_map(grow_from_seed, seeds, threads=True, label="trees")

    def _average_trees(self, X: ArrayLike, n_classes: int = 0) -> np.ndarray:
        """Return the mean prediction as one column, or the fraction of votes for each class."""
        X = validate_features(self, X, dtype=np.float32, order="C")

        def average_chunk(rows: np.ndarray) -> np.ndarray:
            # Rows in adjacent leaves of one tree take similar paths in the others.
            order = np.argsort(traverse_tree(self.trees_[0], rows))
            rows, totals = rows[order], np.zeros((len(rows), max(n_classes, 1)))
            for tree in self.trees_:
                _add_votes(tree, rows, totals, n_classes > 0)
            return totals[np.argsort(order)] / len(self.trees_)

        return map_row_chunks(average_chunk, X)


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest that predicts the mean of its trees, in the target's units.

    Parameters
    ----------
    n_estimators
        The number of trees.
    max_features
        The number of candidate features at a split. By default a third of the features.
    node_size
        Only a node with more bootstrap samples than this is split.
    random_state
        The seed. The same seed gives the same model on any number of cores.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> ForestRegressor(20, random_state=0).fit(X, X[:, 0] ** 2).predict([[3.0]]).round().tolist()
    [9.0]
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: int | None = None,
        node_size: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.node_size = node_size
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float32, y_numeric=True)
        self.offset_ = float(y.mean())  # Leaves are float32, so they store the residual.
        self._grow_trees(
            X, np.zeros(len(y), np.uint32), y.astype(float) - self.offset_, max(X.shape[1] // 3, 1)
        )
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the target of each row."""
        check_is_fitted(self)
        return self._average_trees(X)[:, 0] + self.offset_


class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest whose trees vote. `predict_proba` gives the fractions of the votes.

    Parameters
    ----------
    n_estimators
        The number of trees.
    max_features
        The number of candidate features at a split. By default the square root of the total.
    node_size
        Only a node with more bootstrap samples than this is split.
    random_state
        The seed. The same seed gives the same model on any number of cores.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> ForestClassifier(20, random_state=0).fit(X, X[:, 0] > 5).predict([[2.0], [8.0]]).tolist()
    [False, True]
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: int | None = None,
        node_size: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.node_size = node_size
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._grow_trees(X, codes.astype(np.uint32), np.ones(len(y)), int(X.shape[1] ** 0.5))
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the fraction of votes for each of `classes_`, shape (rows, classes)."""
        check_is_fitted(self)
        return self._average_trees(X, len(self.classes_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the majority class of each row."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]


class _BootstrapSample(NamedTuple):
    """A bootstrap sample. Each row adds its `weighted_value` to one `output` of a vector of sums.

    Regression has one output, which sums the targets. Classification has one for each class, which
    counts rows. Variance and Gini impurity then both fall as |sums|² / count rises.
    """

    counts: np.ndarray
    output: np.ndarray
    weighted_value: np.ndarray


@compile_kernel(nogil=True)
def _grow_tree(
    columns: np.ndarray,
    all_orders: np.ndarray,
    output: np.ndarray,
    value: np.ndarray,
    n_candidates: int,
    node_size: int,
    is_classification: bool,
    rng: np.random.Generator,
) -> Tree:
    n_features, n_rows = columns.shape
    counts = np.bincount(rng.integers(0, n_rows, n_rows), minlength=n_rows).astype(np.float64)
    sample = _BootstrapSample(counts, output, counts * value)
    goes_left, buffer = (counts > 0).astype(np.uint8), np.empty(n_rows, np.uint32)
    orders = all_orders.copy()
    _partition_orders(orders, 0, n_rows, goes_left, buffer)
    n_sampled = int(np.count_nonzero(counts))

    feature = np.full(2 * n_sampled, LEAF, np.int32)
    node_value, left = np.zeros(2 * n_sampled, np.float32), np.zeros(2 * n_sampled, np.uint32)
    sums, left_sums = np.zeros(output.max() + 1), np.zeros(output.max() + 1)
    candidates = np.arange(n_features)
    n_nodes, pending = 1, [(0, 0, n_sampled)]
    while pending:
        node, start, stop = pending.pop()
        sums[:] = 0
        total, is_impure, first_row = 0.0, False, orders[0, start]
        for row in orders[0, start:stop]:
            sums[output[row]] += sample.weighted_value[row]
            total += float(counts[row])
            is_impure |= output[row] != output[first_row] or value[row] != value[first_row]

        best_score, best_cut = -1.0, 0
        for attempt in range(n_features if is_impure and total > node_size else 0):
            if attempt >= n_candidates and best_cut > 0:
                break
            swap_index = attempt + int(rng.random() * (n_features - attempt))
            candidates[attempt], candidates[swap_index] = (
                candidates[swap_index],
                candidates[attempt],
            )
            f = candidates[attempt]
            score, cut = _find_best_cut(
                columns[f], orders[f, start:stop], sample, sums, total, left_sums
            )
            if score > best_score:
                best_score, best_cut, feature[node] = score, cut, f
        if best_cut == 0:
            node_value[node] = sums.argmax() if is_classification else sums[0] / total
            continue

        rows, column = orders[feature[node], start:stop], columns[feature[node]]
        low, high = column[rows[best_cut - 1]], column[rows[best_cut]]
        midpoint = np.float32(low / 2 + high / 2)
        node_value[node], left[node] = midpoint if midpoint < high else low, n_nodes
        for index, row in enumerate(rows):
            goes_left[row] = index < best_cut
        _partition_orders(orders, start, stop, goes_left, buffer)
        pending.append((n_nodes + 1, start + best_cut, stop))
        pending.append((n_nodes, start, start + best_cut))
        n_nodes += 2
    return Tree(feature[:n_nodes].copy(), node_value[:n_nodes].copy(), left[:n_nodes].copy())


@compile_kernel(error_model="numpy", inline="always")
def _find_best_cut(
    column: np.ndarray,
    rows: np.ndarray,
    sample: _BootstrapSample,
    sums: np.ndarray,
    total: float,
    left_sums: np.ndarray,
) -> tuple[float, int]:
    """Return the best score along one feature, and the number of sorted rows that go left."""
    left_squared_norm, right_squared_norm, count = 0.0, 0.0, 0.0
    for output in range(len(sums)):
        left_sums[output] = 0
        right_squared_norm += sums[output] ** 2
    best_score, best_cut = -1.0, 0
    for index in range(len(rows) - 1):
        row = rows[index]
        output, weighted_value = sample.output[row], sample.weighted_value[row]
        left_squared_norm += weighted_value * (2 * left_sums[output] + weighted_value)
        right_squared_norm -= weighted_value * (
            2 * (sums[output] - left_sums[output]) - weighted_value
        )
        left_sums[output] += weighted_value
        count += sample.counts[row]
        score = left_squared_norm / count + right_squared_norm / (total - count)
        if score > best_score and column[row] < column[rows[index + 1]]:
            best_score, best_cut = score, index + 1
    return best_score, best_cut


@compile_kernel(inline="always")
def _partition_orders(
    orders: np.ndarray, start: int, stop: int, goes_left: np.ndarray, buffer: np.ndarray
) -> None:
    """Move the left rows to the front of every order, keeping both sides sorted."""
    # Unsigned counters avoid Numba's check for negative indices, so the loop has no branch.
    one = np.uint64(1)
    for feature in range(len(orders)):
        n_left, n_right = np.uint64(start), np.uint64(0)
        for index in range(np.uint64(start), np.uint64(stop)):
            row = orders[feature, index]
            orders[feature, n_left] = buffer[n_right] = row
            side = np.uint64(goes_left[row])
            n_left += side
            n_right += one - side
        for index in range(n_right):
            orders[feature, n_left + index] = buffer[index]


@compile_kernel(nogil=True)
def _add_votes(tree: Tree, rows: np.ndarray, totals: np.ndarray, is_classification: bool) -> None:
    for row, leaf in enumerate(traverse_tree(tree, rows)):
        if is_classification:
            totals[row, int(tree.value[leaf])] += 1
        else:
            totals[row, 0] += tree.value[leaf]
