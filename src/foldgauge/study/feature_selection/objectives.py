"""Objectives of the weight search. Each maps (candidates, features) to one value per candidate."""

import numpy as np
from scipy.optimize import linprog
from sklearn.utils.class_weight import compute_sample_weight

from foldgauge.study.feature_selection.encoding import compute_class_scores, encode_target


def _scale_to_unit_range(values: np.ndarray) -> np.ndarray:
    span = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(span > 0, span, 1)


class AbsoluteError:
    """Σᵢ |αᵢ − Σⱼ wⱼ Fᵢⱼ|, equation 6 of Kumar & Rana (2016), with F and α scaled to [0, 1].

    For nominal classes α is the class score, and each class contributes equally: otherwise the
    minimum would fit the majority class alone.
    """

    evaluations_per_feature = 5000
    _ROWS_PER_BLOCK = 1024  # The residuals of a block stay in the processor's cache.

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int, is_nominal: bool) -> None:
        self.features = _scale_to_unit_range(X)
        self.target = _scale_to_unit_range(compute_class_scores(X, y) if is_nominal else y)
        if is_nominal:
            row_weights = compute_sample_weight("balanced", y)
            self.features *= row_weights[:, None]
            self.target *= row_weights

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return each candidate's sum of absolute errors."""
        totals = np.zeros(len(weights))
        for start in range(0, len(self.target), self._ROWS_PER_BLOCK):
            block = slice(start, start + self._ROWS_PER_BLOCK)
            residuals = weights @ self.features[block].T
            residuals -= self.target[block]
            totals += np.abs(residuals, out=residuals).sum(axis=1)
        return totals

    def compute_optimum(self) -> float | None:
        """Solve the dual exactly: max αᵀu − Σ sⱼ with |u| ≤ 1, s ≥ 0 and Fᵀu ≤ s."""
        n_rows, n_features = self.features.shape
        dual = linprog(
            np.concatenate([-self.target, np.ones(n_features)]),
            A_ub=np.hstack([self.features.T, -np.eye(n_features)]),
            b_ub=np.zeros(n_features),
            bounds=[(-1, 1)] * n_rows + [(0, None)] * n_features,
            method="highs-ipm",
        )
        return -float(dual.fun)


class NeighborError:
    """The leave-one-out RMSE of the nearest rows' mean, on weighted, standardised features.

    For nominal classes it is the square root of the Brier score.
    """

    evaluations_per_feature = 200
    _REFERENCE_ROWS, _QUERY_ROWS, _NEIGHBORS = 4000, 1000, 5

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int, is_nominal: bool) -> None:
        rows = np.random.default_rng(seed).permutation(len(y))[: self._REFERENCE_ROWS]
        features = (X[rows] - X.mean(axis=0)) / np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
        self.columns = np.ascontiguousarray(features.T, np.float32)
        self.target = encode_target(y[rows], is_nominal)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return each candidate's error."""
        return np.array([self._compute_error(row) for row in weights.astype(np.float32)])

    def _compute_error(self, weights: np.ndarray) -> float:
        # Numba is slow to load, and equation 6 doesn't need it.
        from foldgauge.study.feature_selection.nearest import find_nearest_rows

        y_true = self.target[: self._QUERY_ROWS]
        neighbor_count = min(self._NEIGHBORS, len(self.target) - 1)
        nearest = find_nearest_rows(self.columns * weights[:, None], len(y_true), neighbor_count)
        residuals = self.target[nearest].mean(axis=1) - y_true
        return float(np.sqrt(np.square(residuals).sum(axis=1).mean()))

    def compute_optimum(self) -> float | None:
        """Return None, since no exact method is known."""
        return None


WEIGHT_OBJECTIVES: dict[str, type[AbsoluteError | NeighborError]] = {
    "absolute": AbsoluteError,
    "neighbors": NeighborError,
}
OBJECTIVES = (*WEIGHT_OBJECTIVES, "forest")
"""`forest` searches subsets, whose weights are 0 or 1; see `ForestError`."""


_FITTING_ROWS, _VALIDATION_ROWS, _TREE_COUNT = 4000, 4000, 16


class ForestError:
    """The "binary random forest" that Kumar & Rana (2016) name but do not define.

    Weights above 0.5 select a subset. Its value is a small forest's validation RMSE or, for
    nominal classes, the square root of the Brier score.
    """

    evaluations_per_feature = 50
    population = 20  # A larger one would spend this budget on its first few generations.

    def __init__(
        self, X: np.ndarray, y: np.ndarray, seed: int, validation_mask: np.ndarray, is_nominal: bool
    ) -> None:
        order = np.random.default_rng(seed).permutation(len(y))
        fitting = order[~validation_mask[order]][:_FITTING_ROWS]
        validation = order[validation_mask[order]][:_VALIDATION_ROWS]
        self._fit_data = (X[fitting], y[fitting])
        self._validation_data = (X[validation], y[validation])
        self._seed, self._is_nominal = seed, is_nominal
        self._errors: dict[bytes, float] = {}

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return each candidate's error, cached by subset."""
        for subset in weights > 0.5:
            if subset.tobytes() not in self._errors:
                self._errors[subset.tobytes()] = self._compute_error(subset)
        return np.array([self._errors[subset.tobytes()] for subset in weights > 0.5])

    def _compute_error(self, subset: np.ndarray) -> float:
        # Numba is slow to load, and equation 6 doesn't need it.
        from foldgauge.models.forest import ForestClassifier, ForestRegressor

        (X, y), (X_validation, y_validation) = self._fit_data, self._validation_data
        # The empty subset becomes one constant column, which gives the baseline error.
        X, X_validation = (
            matrix[:, subset] if subset.any() else np.zeros((len(matrix), 1))
            for matrix in (X, X_validation)
        )
        if self._is_nominal:
            forest = ForestClassifier(_TREE_COUNT, node_size=5, random_state=self._seed).fit(X, y)
            residuals = forest.predict_proba(X_validation) - (
                y_validation[:, None] == forest.classes_
            )
            return float(np.sqrt(np.square(residuals).sum(axis=1).mean()))
        predicted = (
            ForestRegressor(_TREE_COUNT, random_state=self._seed).fit(X, y).predict(X_validation)
        )
        return float(np.sqrt(np.mean((predicted - y_validation) ** 2)))
