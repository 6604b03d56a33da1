"""The scikit-learn estimators of the neighbours model."""

from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from foldgauge.models.distribution import Distribution
from foldgauge.models.input_validation import validate_features, validate_training_data
from foldgauge.models.neighbors.bins import TargetBins, bin_classes, bin_targets
from foldgauge.models.state import Stateful, declare_keys

_MIN_ROWS = 4  # one to validate on, and three that have two neighbours each
_N_BINS = 48
_MAX_NEIGHBORS = 256  # Kriging takes time as the cube of this.
_SIZE_PARAMETERS = ("n_neighbors", "n_networks", "width", "epochs")


class _NeighborsEstimator(Stateful, BaseEstimator):
    state_keys = declare_keys(
        *("n_neighbors", "n_networks", "width", "epochs", "random_state"),
        *("n_features_in_", "feature_names_in_", "classes_", "predictor_"),
    )
    _parameter_constraints: ClassVar = {
        "n_neighbors": [Interval(Integral, 1, _MAX_NEIGHBORS, closed="both")],
        "n_networks": [Interval(Integral, 1, None, closed="left")],
        "width": [Interval(Integral, 1, None, closed="left")],
        "epochs": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }
    # `fit` is thread-safe, and a short one spends much of its time on one core.
    fits_in_pairs = True

    def __init__(
        self,
        n_neighbors: int = 64,
        n_networks: int = 4,
        width: int = 64,
        epochs: int = 16,
        random_state: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_networks = n_networks
        self.width = width
        self.epochs = epochs
        self.random_state = random_state

    def _fit_predictor(self, X: np.ndarray, y: np.ndarray, bins: TargetBins) -> Self:
        from foldgauge.models.neighbors.training import fit_predictor  # JAX is slow to import.

        settings = {name: int(getattr(self, name)) for name in _SIZE_PARAMETERS}
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.predictor_ = fit_predictor(X, y, bins, seed=seed, **settings)
        return self

    def _predict_distribution(self, X: ArrayLike) -> Distribution:
        check_is_fitted(self)
        return self.predictor_.predict_distribution(validate_features(self, X, dtype=np.float64))


class DecoyRegressor(RegressorMixin, _NeighborsEstimator):
    """Predicts a distribution of the target from the nearest training rows.

    It expects unscaled features, and takes the logarithms of positive ones itself. Predictions
    are in the target's units, and within the range of the training targets.

    Parameters
    ----------
    n_neighbors
        The number of neighbours of a row; at most 256, and at most half of the training rows.
    n_networks
        The number of attention networks that are averaged. The fit time is proportional to it.
    width
        The number of units in each hidden layer.
    epochs
        The number of passes over the training rows.
    random_state
        The seed. The same seed gives the same model on any number of cores.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 10, size=(200, 2))
    >>> model = DecoyRegressor(n_networks=1, width=16, random_state=0).fit(X, X.sum(axis=1))
    >>> model.predict([[4, 6]]).round().tolist()
    [10.0]
    >>> low, high = model.predict_interval([[4, 6]], level=0.9)[0]
    >>> bool(8 < low < 10 < high < 12)
    True
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and the targets `y`."""
        self._validate_params()
        X, y = validate_training_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=_MIN_ROWS
        )
        y = y.astype(float)
        return self._fit_predictor(X, y, bin_targets(y, _N_BINS))

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the mean, which minimises the RMSE."""
        return self._predict_distribution(X).mean()

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> NDArray[np.float64]:
        """Predict central intervals with the coverage `level`, shape (rows, 2)."""
        return self._predict_distribution(X).interval(level)

    def predict_distribution(self, X: ArrayLike) -> Distribution:
        """Predict distributions, which give quantiles, class probabilities and P(target < t)."""
        return self._predict_distribution(X)


class DecoyClassifier(ClassifierMixin, _NeighborsEstimator):
    """The counterpart of `DecoyRegressor` for ordinal classes, such as ⌊RMSD⌋.

    Parameters
    ----------
    n_neighbors
        The number of neighbours of a row; at most 256, and at most half of the training rows.
    n_networks
        The number of attention networks that are averaged. The fit time is proportional to it.
    width
        The number of units in each hidden layer.
    epochs
        The number of passes over the training rows.
    random_state
        The seed. The same seed gives the same model on any number of cores.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 10, size=(200, 2))
    >>> model = DecoyClassifier(n_networks=1, width=16, random_state=0).fit(X, X[:, 0] // 4)
    >>> model.predict([[2, 5], [6, 5]]).tolist()
    [0.0, 1.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, of shape (rows, features), and the labels `y`."""
        self._validate_params()
        X, y = validate_training_data(self, X, y, dtype=np.float64, ensure_min_samples=_MIN_ROWS)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit_predictor(X, codes + 0.5, bin_classes(codes, len(self.classes_)))

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the probability of each of `classes_`, shape (rows, classes)."""
        return self._predict_distribution(X).class_probabilities(np.arange(len(self.classes_)))

    def predict(self, X: ArrayLike, tolerance: int = 0) -> np.ndarray:
        """Predict the class most likely to be within `tolerance` ranks of the true one."""
        probabilities = self._predict_distribution(X).class_probabilities(
            np.arange(len(self.classes_)), tolerance
        )
        return self.classes_[probabilities.argmax(axis=1)]
