"""Adaptive forward-backward greedy selection with ridge (T. Zhang, NIPS 2008)."""

from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils._param_validation import Interval

from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.state import Stateful, declare_keys


class FoBaRegressor(RegressorMixin, Stateful, BaseEstimator):
    """Linear regression on features selected by greedy forward and backward steps.

    Parameters
    ----------
    nu
        A feature is dropped if that costs less than this fraction of the last gain, in [0, 1).
    alpha
        The ridge penalty on standardised coefficients.
    tol
        The search stops when the best gain is under this fraction of the target's variance.
    max_features
        The maximum number of selected features. None sets no limit.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> FoBaRegressor().fit(X, 2 * X[:, 1]).coef_.round(3).tolist()
    [0.0, 2.0, 0.0]
    """

    state_keys = declare_keys(
        *("nu", "alpha", "tol", "max_features", "n_features_in_", "feature_names_in_"),
        *("coef_", "intercept_"),
    )
    _parameter_constraints: ClassVar = {
        "nu": [Interval(Real, 0, 1, closed="left")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        nu: float = 0.5,
        alpha: float = 1e-10,
        tol: float = 1e-5,
        max_features: int | None = None,
    ) -> None:
        self.nu = nu
        self.alpha = alpha
        self.tol = tol
        self.max_features = max_features

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float64, y_numeric=True)
        n_rows, n_features = X.shape
        max_count = n_features if self.max_features is None else self.max_features

        scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        scaled = (X - X.mean(axis=0)) / scale
        gram = scaled.T @ scaled / n_rows + self.alpha * np.eye(n_features)
        moments = scaled.T @ (y - y.mean()) / n_rows

        def solve_ridge(features: list[int]) -> np.ndarray:
            return np.linalg.lstsq(gram[np.ix_(features, features)], moments[features])[0]

        def score_subset(features: list[int]) -> float:
            return float(solve_ridge(features) @ moments[features]) if features else 0.0

        selected: list[int] = []
        gains: list[float] = []
        while len(selected) < min(max_count, n_features):
            extended = max(
                ([*selected, f] for f in range(n_features) if f not in selected), key=score_subset
            )
            gain = score_subset(extended) - score_subset(selected)
            if gain <= self.tol * y.var():
                break
            selected = extended
            gains.append(gain)
            while len(selected) > 1:
                reduced = max(
                    ([f for f in selected if f != removed] for removed in selected),
                    key=score_subset,
                )
                if score_subset(selected) - score_subset(reduced) > self.nu * gains[-1]:
                    break
                selected = reduced
                gains.pop()

        self.coef_ = np.zeros(n_features)
        if selected:
            self.coef_[selected] = solve_ridge(selected) / scale[selected]
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.coef_
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the target of each row."""
        return validate_features(self, X) @ self.coef_ + self.intercept_
