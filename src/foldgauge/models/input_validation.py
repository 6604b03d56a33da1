"""Typed forms of scikit-learn's input validation, for foldgauge's own estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data


def validate_training_data(
    estimator: object, X: ArrayLike, y: ArrayLike, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Convert `X` and `y` to arrays, and record the features on `estimator`."""
    X_array, y_array = validate_data(estimator, X, y, **options)
    return X_array, y_array


def validate_features(estimator: object, X: ArrayLike, **options: Any) -> np.ndarray:
    """Convert `X` to an array with the features that `estimator` was fitted to."""
    check_is_fitted(estimator)
    return np.asarray(validate_data(estimator, X, reset=False, **options))
