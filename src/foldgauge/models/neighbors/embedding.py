"""Maps rows to a space in which nearby rows have similar targets."""

import numpy as np

from foldgauge.models.state import Stateful, declare_keys

# Beyond these quantiles a column is compressed, so that outliers don't set its scale.
_TAIL_FRACTION = 0.002
_EXCESS_GAIN, _EXCESS_SCALE = 5, 2  # An excess of x ranges adds arcsinh(5x) / 2 deviations.
_KNOT_QUANTILES = (0.1, 0.35, 0.65, 0.9, 0.98)  # of the piecewise-linear metric
_ROWS_PER_PARAMETER = 10  # With fewer rows, the metric is linear.
_MAX_DIMENSIONS = 12  # A k-d tree slows down quickly beyond about this many.
_INITIAL_SCALE = 3.0  # distance units per standard deviation, before the metric is learned
_MIN_RIDGE, _RIDGE_GAIN = 1e-4, 30  # Whitening adds 30 (features / rows)² to each variance.


class Embedding(Stateful):
    """Normalises rows, expands them to a basis, and projects that with the learned `matrix`."""

    state_keys = declare_keys(
        *("low", "high", "span", "center", "scale", "whitening", "knots", "matrix"),
        rooted="is_sqrt_scaled",
        logged="is_log_scaled",
    )

    def __init__(self, X: np.ndarray) -> None:
        low, high = np.quantile(X, [_TAIL_FRACTION, 1 - _TAIL_FRACTION], axis=0)
        self.low = np.where(low < high, low, X.min(axis=0))
        self.high = np.where(low < high, high, X.max(axis=0))
        self.span = np.where(self.low < self.high, self.high - self.low, np.inf)
        # Logarithms turn ratios of features into differences, which a linear map can find.
        self.is_sqrt_scaled = (self.low == 0) | ((self.low > 0) & (np.round(X) == X).all(axis=0))
        self.is_log_scaled = (self.low > 0) & ~self.is_sqrt_scaled
        transformed = self._transform_features(X)
        self.center = transformed.mean(axis=0)
        self.scale = np.where(np.isfinite(self.span), transformed.std(axis=0), np.inf)

        normalized = self.normalize_features(X)
        n_rows, n_features = X.shape
        variances, axes = np.linalg.eigh(normalized.T @ normalized / n_rows)
        # The ridge limits the stretching of low-variance directions in a small table.
        ridge = max(_MIN_RIDGE, (n_features / n_rows) ** 2 * _RIDGE_GAIN)
        self.whitening = (axes / np.sqrt(variances.clip(0) + ridge)) @ axes.T
        n_dimensions = min(n_features, _MAX_DIMENSIONS)
        has_knots = n_rows >= _ROWS_PER_PARAMETER * len(_KNOT_QUANTILES) * n_features * n_dimensions
        self.knots = np.quantile(normalized, _KNOT_QUANTILES if has_knots else [], axis=0)
        self.matrix = np.zeros((n_features * (1 + len(self.knots)), n_dimensions), np.float32)
        initial_axes = np.eye(n_features) if n_features == n_dimensions else axes[:, -n_dimensions:]
        self.matrix[:n_features] = _INITIAL_SCALE * initial_axes

    def normalize_features(self, X: np.ndarray) -> np.ndarray:
        """Transform and standardise each feature. A constant feature is always zero."""
        excess = (X - X.clip(self.low, self.high)) / self.span
        compressed = np.arcsinh(_EXCESS_GAIN * excess) / _EXCESS_SCALE
        return (self._transform_features(X) - self.center) / self.scale + compressed

    def expand_basis(self, normalized: np.ndarray) -> np.ndarray:
        """Return the whitened features, and a hinge function at each knot."""
        hinges = [np.maximum(normalized - knot, 0) for knot in self.knots]
        return np.concatenate([normalized @ self.whitening, *hinges], axis=1, dtype=np.float32)

    def project_rows(self, normalized: np.ndarray) -> np.ndarray:
        """Return the rows' coordinates in the learned Euclidean space."""
        return self.expand_basis(normalized) @ self.matrix

    def select_top_features(self) -> np.ndarray:
        """Return the indices of the features with the largest weight in the metric."""
        importance = np.linalg.norm(self.whitening @ self.matrix[: len(self.whitening)], axis=1)
        return np.sort(np.argsort(-importance * np.isfinite(self.span))[:_MAX_DIMENSIONS])

    def _transform_features(self, X: np.ndarray) -> np.ndarray:
        transformed = X.clip(self.low, self.high)
        transformed[:, self.is_log_scaled] = np.log(transformed[:, self.is_log_scaled])
        transformed[:, self.is_sqrt_scaled] = np.sqrt(transformed[:, self.is_sqrt_scaled])
        return transformed
