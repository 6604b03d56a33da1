"""RBF support vector machines, solved exactly by SMO (Fan, Chen & Lin, JMLR 6, 2005).

The problem and the stopping rule are LIBSVM's. Kernel rows are recomputed with SIMD instructions
rather than cached, which is faster for a few features and needs no memory.
"""

from collections.abc import Callable
from itertools import combinations
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets

from foldgauge.jit import compile_kernel
from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.state import Stateful, declare_keys
from foldgauge.parallel import parallel_map

_TOLERANCE = 1e-3
_INFINITY = 1e30  # Replaces infinity, which is undefined under fastmath.
_ROWS_PER_CHUNK = 64
_MAX_ROWS = 60_000  # Time grows with the square of the rows.


class _SupportVectorMachine(Stateful, BaseEstimator):
    state_keys = declare_keys(
        *("C", "epsilon", "gamma", "max_rows", "random_state"),
        *("n_features_in_", "feature_names_in_", "classes_", "approximation_"),
        *("gamma_", "center_", "support_", "weights_", "intercept_", "intercepts_"),
    )
    _parameter_constraints: ClassVar = {
        "C": [Interval(Real, 0, None, closed="neither")],
        "gamma": [Interval(Real, 0, None, closed="neither"), None],
        "max_rows": [Interval(Integral, 2, None, closed="left")],
        "random_state": ["random_state"],
    }

    def _scale_points(self, X: np.ndarray) -> np.ndarray:
        """Transpose to float32 columns, scaled so that the kernel is exp(−|a − b|²)."""
        return np.ascontiguousarray(((X - self.center_) * np.sqrt(self.gamma_)).T, np.float32)

    def _subsample_rows(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Sample at most `max_rows` rows, and scale `C` by the inverse sampling fraction."""
        self.approximation_ = None
        if len(y) <= self.max_rows:
            return X, y, float(self.C)
        self.approximation_ = f"fitted on a random {self.max_rows:,} of {len(y):,} rows"
        rows = check_random_state(self.random_state).permutation(len(y))[: self.max_rows]
        return X[rows], y[rows], self.C * len(y) / self.max_rows

    def _fit_scaling(self, X: np.ndarray, gamma: float) -> np.ndarray:
        self.gamma_ = gamma
        self.center_ = X.mean(axis=0)
        return self._scale_points(X)

    def _predict_from_kernel(self, kernel: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the target or class of each row."""
        return self._map_kernel_chunks(self._predict_from_kernel, X)

    def _map_kernel_chunks(
        self, function: Callable[[np.ndarray], np.ndarray], X: ArrayLike
    ) -> np.ndarray:
        points = self._scale_points(validate_features(self, X, dtype=np.float64)).T.copy()
        chunks = np.split(points, range(_ROWS_PER_CHUNK, len(points), _ROWS_PER_CHUNK))
        return np.concatenate([function(_compute_kernel(self.support_, chunk)) for chunk in chunks])


class SupportVectorRegressor(RegressorMixin, _SupportVectorMachine):
    """ε-support vector regression. It expects standardised features.

    Parameters
    ----------
    C
        The penalty on errors. A larger value regularises less.
    epsilon
        The largest error that is not penalised, in the target's units.
    gamma
        γ of the kernel exp(−γ|a − b|²). By default one over the number of features, as in e1071.
    max_rows
        A larger table is subsampled to this size, with `C` scaled up; see `approximation_`.
    random_state
        The seed of that sample.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> SupportVectorRegressor(C=10).fit(X, X[:, 0]).predict([[3.0]]).round().tolist()
    [3.0]
    """

    _parameter_constraints: ClassVar = _SupportVectorMachine._parameter_constraints | {
        "epsilon": [Interval(Real, 0, None, closed="left")]
    }

    def __init__(
        self,
        C: float = 1.0,
        epsilon: float = 0.1,
        gamma: float | None = None,
        max_rows: int = _MAX_ROWS,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.gamma = gamma
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float64, y_numeric=True)
        X, y, cost = self._subsample_rows(X, y)
        points = self._fit_scaling(X, 1 / X.shape[1] if self.gamma is None else self.gamma)
        bound = np.full(len(y), cost)
        weights, self.intercept_ = _solve_dual(
            points, y.astype(float), -bound, bound, float(self.epsilon)
        )
        self.support_ = np.ascontiguousarray(points[:, weights != 0])
        self.weights_ = weights[weights != 0]
        return self

    def _predict_from_kernel(self, kernel: np.ndarray) -> np.ndarray:
        return kernel @ self.weights_ + self.intercept_


class SupportVectorClassifier(ClassifierMixin, _SupportVectorMachine):
    """One-versus-one support vector classification. It expects standardised features.

    Parameters
    ----------
    C
        The penalty on errors. A larger value regularises less.
    gamma
        γ of the kernel exp(−γ|a − b|²). By default kernlab's estimate: the mean of the inverse
        10% and 90% quantiles of the squared distances between rows.
    max_rows
        A larger table is subsampled to this size, with `C` scaled up; see `approximation_`.
    random_state
        The seed of that sample, and of the rows that estimate `gamma`.

    Examples
    --------
    >>> X = np.linspace(0, 10, 101)[:, None]
    >>> SupportVectorClassifier().fit(X, X[:, 0] > 5).predict([[2.0], [8.0]]).tolist()
    [False, True]
    """

    def __init__(
        self,
        C: float = 1.0,
        gamma: float | None = None,
        max_rows: int = _MAX_ROWS,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        X, y, cost = self._subsample_rows(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        points = self._fit_scaling(X, self._estimate_gamma(X) if self.gamma is None else self.gamma)

        def fit_class_pair(pair: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
            rows = np.flatnonzero(np.isin(codes, pair))
            signs = np.where(codes[rows] == pair[0], 1.0, -1.0)
            low, high = np.minimum(signs * cost, 0), np.maximum(signs * cost, 0)
            return rows, *_solve_dual(np.ascontiguousarray(points[:, rows]), signs, low, high, 0.0)

        n_classes = len(self.classes_)
        pairs = list(combinations(range(n_classes), 2))
        weights = np.zeros((len(y), n_classes))  # of each row, against each other class
        self.intercepts_ = np.zeros((n_classes, n_classes))
        solutions = parallel_map(fit_class_pair, pairs, threads=True, label="pairs of classes")
        for (a, b), (rows, solution, intercept) in zip(pairs, solutions, strict=True):
            weights[rows, a + b - codes[rows]] = solution
            self.intercepts_[a, b] = intercept
        support = [np.flatnonzero((codes == c) & weights.any(axis=1)) for c in range(n_classes)]
        self.support_ = np.ascontiguousarray(points[:, np.concatenate(support)])
        self.weights_ = [weights[rows].astype(np.float32) for rows in support]
        return self

    def _estimate_gamma(self, X: np.ndarray) -> float:
        rows = check_random_state(self.random_state).permutation(len(X))[:2000]
        squared_distances = pdist(X[rows], "sqeuclidean")
        squared_distances = squared_distances[squared_distances > 0]
        return (
            float(np.mean(1 / np.quantile(squared_distances, [0.1, 0.9])))
            if len(squared_distances)
            else 1.0
        )

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the margin of the second of two classes, or otherwise each class's votes."""
        return self._map_kernel_chunks(self._compute_decisions, X)

    def _predict_from_kernel(self, kernel: np.ndarray) -> np.ndarray:
        decisions = self._compute_decisions(kernel)
        is_binary = len(self.classes_) == 2
        return self.classes_[1 * (decisions >= 0) if is_binary else decisions.argmax(axis=1)]

    def _compute_decisions(self, kernel: np.ndarray) -> np.ndarray:
        blocks = np.split(kernel, np.cumsum([len(w) for w in self.weights_])[:-1], axis=1)
        partial_margins = np.stack(
            [k @ w for k, w in zip(blocks, self.weights_, strict=True)], axis=1
        )
        margins = partial_margins + partial_margins.transpose(0, 2, 1) + self.intercepts_
        if len(self.classes_) == 2:
            return -margins[:, 0, 1]
        return np.triu(margins > 0, 1).sum(axis=2) + np.triu(margins <= 0, 1).sum(axis=1)


@compile_kernel(fastmath=True, nogil=True, error_model="numpy")
def _solve_dual(
    points: np.ndarray, target: np.ndarray, low: np.ndarray, high: np.ndarray, epsilon: float
) -> tuple[np.ndarray, float]:
    """Minimise ½ βᵀKβ − targetᵀβ + ε|β|₁ with Σβ = 0 and low ≤ β ≤ high. Return β, intercept.

    Each step raises one weight and lowers another by the same amount.
    """
    n = len(target)
    weights, residual = np.zeros(n), target.copy()
    # Added to a residual, these give the objective's slope on raising or on lowering that weight.
    increase_offset = np.where(high > 0, -epsilon, -_INFINITY)
    decrease_offset = np.where(low < 0, epsilon, _INFINITY)
    kernel_i, kernel_j = np.empty(n, np.float32), np.empty(n, np.float32)
    score = np.empty(n, np.float32)
    while True:
        for k in range(n):
            score[k] = residual[k] + increase_offset[k]
        i = _find_argmax(score)
        max_slope = residual[i] + increase_offset[i]
        for k in range(n):
            score[k] = max_slope - residual[k] - decrease_offset[k]
        violation = score[_find_argmax(score)]
        if violation < _TOLERANCE:
            return weights, max_slope - violation / 2

        _fill_kernel_row(points, points[:, i], kernel_i)
        for k in range(n):
            slope = max(score[k], np.float32(0))
            score[k] = slope * slope / _compute_curvature(kernel_i[k])
        j = _find_argmax(score)
        _fill_kernel_row(points, points[:, j], kernel_j)

        # |β| is not differentiable at zero, so a weight stops there before it changes sign.
        upper_limit = 0.0 if weights[i] < 0 else high[i]
        lower_limit = 0.0 if weights[j] > 0 else low[j]
        step = (max_slope - residual[j] - decrease_offset[j]) / _compute_curvature(kernel_i[j])
        slack_i, slack_j = upper_limit - weights[i], weights[j] - lower_limit
        step = min(step, slack_i, slack_j)
        weights[i] = upper_limit if step == slack_i else weights[i] + step
        weights[j] = lower_limit if step == slack_j else weights[j] - step
        for k in range(n):
            residual[k] -= step * (kernel_i[k] - kernel_j[k])
        for k in (i, j):
            increase_penalty = epsilon if weights[k] < 0 else -epsilon
            decrease_penalty = -epsilon if weights[k] > 0 else epsilon
            increase_offset[k] = increase_penalty if weights[k] < high[k] else -_INFINITY
            decrease_offset[k] = decrease_penalty if weights[k] > low[k] else _INFINITY


@compile_kernel(fastmath=True, inline="always")
def _compute_curvature(kernel: np.float32) -> np.float32:
    return max(np.float32(2) - kernel - kernel, np.float32(1e-6))


@compile_kernel(fastmath=True)
def _find_argmax(values: np.ndarray) -> int:
    """Compare floats by their bits, with the index in the low half, so that the loop vectorises."""
    bits = values.view(np.int32)
    best = np.int64(-(2**63))
    for index in range(len(bits)):
        ordered = bits[index] ^ ((bits[index] >> 31) & 0x7FFFFFFF)
        best = max(best, (np.int64(ordered) << 32) | index)
    return int(best & 0xFFFFFFFF)


@compile_kernel(fastmath=True)
def _fill_kernel_row(points: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for feature in range(len(points)):
        column, coordinate = points[feature], point[feature]
        for k in range(len(out)):
            out[k] += (column[k] - coordinate) * (column[k] - coordinate)
    # exp(−x) is exp(−x/64) squared six times. Unlike a call to exp, a series vectorises.
    # Its absolute error is under 1e-5.
    for k in range(len(out)):
        x = min(out[k], np.float32(32)) * np.float32(-1 / 64)
        power = np.float32(1)
        for term in range(5, 0, -1):
            power = np.float32(1) + power * x * np.float32(1 / term)
        for _ in range(6):
            power *= power
        out[k] = power


@compile_kernel(nogil=True)
def _compute_kernel(support: np.ndarray, points: np.ndarray) -> np.ndarray:
    out = np.empty((len(points), support.shape[1]), np.float32)
    for row in range(len(points)):
        _fill_kernel_row(support, points[row], out[row])
    return out
