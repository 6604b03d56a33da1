"""The M5′ model tree (Quinlan 1992; Wang & Witten 1997)."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils._param_validation import Interval

from foldgauge.jit import compile_kernel
from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.models.trees import find_leaves

_MIN_STD_FRACTION = 0.05  # A node whose SD is under this fraction of the root's is not split.


@dataclass
class _Node:
    rows: np.ndarray
    feature: int = -1  # at a leaf
    threshold: float = 0.0
    left: int = 0  # The right child follows the left one.
    split_features: set[int] = field(default_factory=set)  # in this subtree, before pruning
    model: np.ndarray = field(default_factory=lambda: np.empty(0))  # the intercept comes last
    squared_error: float = 0.0  # of the pruned subtree, summed over its rows
    n_parameters: int = 0


class M5PRegressor(RegressorMixin, Stateful, BaseEstimator):
    """An M5′ tree, which has a linear model in each leaf.

    It splits where the standard deviation falls most, fits a linear model at every node, prunes,
    and smooths.

    Parameters
    ----------
    min_samples_split
        A node with fewer rows is not split.
    smoothing
        Quinlan's k, in rows: the weight of a parent's model relative to its child's. 0 disables it.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> model = M5PRegressor(smoothing=0).fit(X, np.abs(X[:, 0] - 5))
    >>> model.predict([[1.0], [8.0]]).round(1).tolist()
    [4.0, 3.0]
    """

    state_keys = declare_keys(
        *("min_samples_split", "smoothing", "n_features_in_", "feature_names_in_"),
        *("left_", "feature_", "threshold_", "models_"),
    )
    _parameter_constraints: ClassVar = {
        "min_samples_split": [Interval(Integral, 2, None, closed="left")],
        "smoothing": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, min_samples_split: int = 4, smoothing: float = 15.0) -> None:
        self.min_samples_split = min_samples_split
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float64, y_numeric=True)
        y = y.astype(float)
        nodes = self._grow_tree(X, y)
        for node in reversed(nodes):  # Children come after their parents.
            _fit_and_prune(node, nodes, X, y)
        self._flatten_tree(nodes)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the target of each row."""
        X = validate_features(self, X, dtype=np.float64)
        leaves = find_leaves(X, self.feature_, self.threshold_, np.add.outer(self.left_, (0, 1)))
        return np.einsum("ij,ij->i", X, self.models_[leaves, :-1]) + self.models_[leaves, -1]

    def _grow_tree(self, X: np.ndarray, y: np.ndarray) -> list[_Node]:
        nodes = [_Node(np.arange(len(y)))]
        min_std = _MIN_STD_FRACTION * y.std()
        for node in nodes:
            rows = node.rows
            if len(rows) < self.min_samples_split or y[rows].std() <= min_std:
                continue
            node.feature, node.threshold = _find_best_split(X[rows], y[rows] - y[rows].mean())
            if node.feature >= 0:
                goes_left = X[rows, node.feature] <= node.threshold
                node.left = len(nodes)
                nodes += [_Node(rows[goes_left]), _Node(rows[~goes_left])]
        return nodes

    def _flatten_tree(self, nodes: list[_Node]) -> None:
        """Store the pruned tree as arrays, with the smoothing folded into each leaf's model."""
        # A node's prediction p reaches the root as weight · p + offset, which is also linear.
        retained = [(nodes[0], 1.0, np.zeros_like(nodes[0].model))]
        left_children = []
        for node, weight, offset in retained:
            left_children.append(len(retained))
            for child in nodes[node.left : node.left + 2] if node.feature >= 0 else []:
                child_weight = len(child.rows) / (len(child.rows) + self.smoothing)
                retained.append(
                    (
                        child,
                        weight * child_weight,
                        offset + weight * (1 - child_weight) * node.model,
                    )
                )
        self.left_ = np.array(left_children)
        self.feature_ = np.array([node.feature for node, _, _ in retained])
        self.threshold_ = np.array([node.threshold for node, _, _ in retained])
        self.models_ = np.array([weight * node.model + offset for node, weight, offset in retained])


def _fit_and_prune(node: _Node, nodes: list[_Node], X: np.ndarray, y: np.ndarray) -> None:
    children = nodes[node.left : node.left + 2] if node.feature >= 0 else []
    if children:
        node.split_features = {node.feature}.union(*(child.split_features for child in children))
    node.model, node.squared_error = _fit_linear_model(
        X[node.rows], y[node.rows], sorted(node.split_features)
    )
    node.n_parameters = 1 + int(np.count_nonzero(node.model[:-1]))
    if not children:
        return
    squared_error = sum(child.squared_error for child in children)
    n_parameters = 1 + sum(child.n_parameters for child in children)
    leaf_error = _estimate_error(node.squared_error, len(node.rows), node.n_parameters)
    if leaf_error <= _estimate_error(squared_error, len(node.rows), n_parameters):
        node.feature = -1
    else:
        node.squared_error, node.n_parameters = squared_error, n_parameters


def _estimate_error(squared_error: float, n_rows: int, n_parameters: int) -> float:
    """Return the training RMSE, inflated by Weka's factor for the number of parameters."""
    factor = (n_rows + 2 * n_parameters) / (n_rows - n_parameters) if n_rows > n_parameters else 10
    return float(factor * np.sqrt(squared_error / n_rows))


def _fit_linear_model(X: np.ndarray, y: np.ndarray, terms: list[int]) -> tuple[np.ndarray, float]:
    """Fit least squares on `terms`, eliminating them one by one while the expected error falls."""
    x_mean, y_mean = X.mean(axis=0), y.mean()
    X, y = X - x_mean, y - y_mean
    gram, moments, total = X.T @ X, X.T @ y, float(y @ y)
    terms = [term for term in terms if np.ptp(X[:, term]) > 0]
    gram[np.diag_indices_from(gram)] *= 1 + 1e-8  # Collinear terms stay solvable.
    slopes, squared_error = np.zeros(X.shape[1]), total
    while terms:
        inverse = np.linalg.inv(gram[np.ix_(terms, terms)])
        fitted = inverse @ moments[terms]
        error = max(total - fitted @ moments[terms], 0.0)
        costs = fitted**2 / np.diag(inverse)  # the error increase on dropping each term
        full_error = _estimate_error(error, len(y), len(terms) + 1)
        reduced_error = _estimate_error(error + costs.min(), len(y), len(terms))
        if len(terms) + 1 < len(y) and full_error < reduced_error:
            slopes[terms], squared_error = fitted, error
            break
        terms.pop(int(costs.argmin()))
    return np.append(slopes, y_mean - x_mean @ slopes), squared_error


@compile_kernel()
def _find_best_split(X: np.ndarray, y: np.ndarray) -> tuple[int, float]:
    """Return the feature and threshold that minimise the size-weighted SD; −1 if none splits."""
    n = len(y)
    total, square_sum = y.sum(), (y * y).sum()
    best_impurity, best_feature, best_threshold = np.inf, -1, 0.0
    # No side gets under a fifth of the rows, or SD reduction would isolate single outliers.
    min_count = max(1, n // 5)
    for feature in range(X.shape[1]):
        order = np.argsort(X[:, feature])
        left_sum, left_square_sum = 0.0, 0.0
        for count in range(1, n - min_count + 1):
            left_sum += y[order[count - 1]]
            left_square_sum += y[order[count - 1]] ** 2
            low, high = X[order[count - 1], feature], X[order[count], feature]
            if count < min_count or low == high:
                continue
            left_scatter = count * left_square_sum - left_sum**2
            right_scatter = (n - count) * (square_sum - left_square_sum) - (total - left_sum) ** 2
            impurity = np.sqrt(max(left_scatter, 0.0)) + np.sqrt(max(right_scatter, 0.0))
            if impurity < best_impurity:
                midpoint = low / 2 + high / 2
                best_impurity, best_feature = impurity, feature
                best_threshold = midpoint if midpoint < high else low
    return best_feature, best_threshold
