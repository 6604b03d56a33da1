"""Encodes features and nominal classes as the numbers that weighting and ablation need."""

import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler, TargetEncoder

from foldgauge.tables.dataset import Dataset
from foldgauge.tables.features import impute_median

_ENCODER_FOLDS = 5


def encode_target(y: np.ndarray, is_nominal: bool) -> np.ndarray:
    """Return shape (rows, outputs), so that a row's summed squared error is its loss.

    For nominal classes that loss is the Brier score, scaled to [0, 1].
    """
    return (y[:, None] == np.unique(y)) / np.sqrt(2) if is_nominal else y[:, None]


def encode_features(dataset: Dataset, y: np.ndarray, rows: np.ndarray, seed: int) -> np.ndarray:
    """Return one finite column per feature. Medians and encodings are fitted to `rows`.

    A category becomes its cross-fitted mean target, or for nominal classes the first principal
    component of its class frequencies.
    """
    X, outputs = dataset.X.copy(), encode_target(y, bool(dataset.classes))
    folds = KFold(min(_ENCODER_FOLDS, len(rows)), shuffle=True, random_state=seed)
    for name in dataset.categories:
        index = dataset.features.index(name)
        codes, means = X[:, [index]], np.empty_like(outputs, float)
        for output, encoded in zip(outputs.T, means.T, strict=True):
            encoder = TargetEncoder(target_type="continuous", cv=folds)
            cross_fitted = encoder.fit_transform(codes[rows], output[rows])
            encoded[:] = encoder.transform(codes)[:, 0]
            encoded[rows] = cross_fitted[:, 0]
        X[:, index] = means @ _find_principal_axis(means[rows])
    return impute_median(X, rows)


def compute_class_scores(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each row's class position along the principal axis of the class centroids.

    This orders nominal classes by the data, and not by their names.

    >>> X, y = np.array([[5.0], [9], [1]]), np.array([0, 1, 2])
    >>> compute_class_scores(X, y).argsort().tolist()
    [2, 0, 1]
    """
    classes, indices = np.unique(y, return_inverse=True)
    standardized = StandardScaler().fit_transform(X)
    centroids = np.array([standardized[y == label].mean(axis=0) for label in classes])
    return np.asarray(centroids @ _find_principal_axis(centroids))[indices]


def _find_principal_axis(points: np.ndarray) -> np.ndarray:
    """Return the direction of largest variance, signed so that its largest entry is positive."""
    axis = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).Vh[0]
    return np.asarray(axis * np.sign(axis[np.abs(axis).round(12).argmax()]))
