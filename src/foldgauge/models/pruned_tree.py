"""An entropy tree with C4.5's error-based pruning (Quinlan 1993), a substitute for C5.0."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._param_validation import Interval

from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.models.trees import find_leaves


class PrunedTreeClassifier(ClassifierMixin, Stateful, BaseEstimator):
    """A decision tree that splits by entropy, and is pruned as in C4.5.

    A subtree becomes a leaf if that lowers the pessimistic count of errors.

    Parameters
    ----------
    confidence
        The level of that count's binomial upper bound, in (0, 1). A lower value prunes more.
    min_samples_leaf
        The minimum number of rows in a leaf.
    random_state
        The seed, which breaks ties between features.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> PrunedTreeClassifier().fit(X, X[:, 0] > 5).predict([[2.0], [8.0]]).tolist()
    [False, True]
    """

    state_keys = declare_keys(
        *("confidence", "min_samples_leaf", "random_state", "n_features_in_", "feature_names_in_"),
        *("classes_", "feature_", "threshold_", "children_"),
        shares_="probabilities_",
    )
    _parameter_constraints: ClassVar = {
        "confidence": [Interval(Real, 0, 1, closed="neither")],
        "min_samples_leaf": DecisionTreeClassifier._parameter_constraints["min_samples_leaf"],
        "random_state": ["random_state"],
    }

    def __init__(
        self, confidence: float = 0.25, min_samples_leaf: int = 2, random_state: int | None = None
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y)
        unpruned = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=self.min_samples_leaf,
            random_state=self.random_state,
        ).fit(X, y)
        self.classes_ = unpruned.classes_
        tree = unpruned.tree_
        self.keep_splits(tree)
        sizes = tree.n_node_samples
        correct_counts = np.round(tree.value[:, 0].max(axis=1) * sizes)
        errors = sizes * betaincinv(sizes - correct_counts + 1, correct_counts, 1 - self.confidence)

        children = self.children_
        splits = np.flatnonzero(children[:, 0] >= 0)  # Parents come before their children.
        is_pruned = np.zeros(tree.node_count, bool)
        for node in splits[::-1]:
            is_pruned[node] = errors[node] <= errors[children[node]].sum()
            errors[node] = min(errors[node], errors[children[node]].sum())
        # The parent's probabilities count as one more row, which breaks ties between classes.
        self.probabilities_ = tree.value[:, 0].copy()
        for node in splits:
            for child in children[node]:
                weight = 0 if is_pruned[node] else sizes[child] / (sizes[child] + 1)
                self.probabilities_[child] = (
                    weight * self.probabilities_[child] + (1 - weight) * self.probabilities_[node]
                )
                is_pruned[child] |= is_pruned[node]
        return self

    def keep_splits(self, tree: Any) -> None:
        """Copy the splits of scikit-learn's tree, whose layout changes between releases."""
        self.feature_, self.threshold_ = tree.feature.copy(), tree.threshold.copy()
        self.children_ = np.column_stack([tree.children_left, tree.children_right])

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the probability of each of `classes_`, shape (rows, classes)."""
        X = validate_features(self, X, dtype=np.float32)  # as in `fit`
        return self.probabilities_[find_leaves(X, self.feature_, self.threshold_, self.children_)]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the most probable class of each row."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]
