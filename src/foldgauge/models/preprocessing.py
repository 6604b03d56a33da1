"""Scales columns, imputes missing values and encodes categories."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.models.state import Stateful, declare_keys

_MAX_INDICATORS = 50  # A feature with more categories in the training rows is target-encoded.
_ENCODING_FOLDS = 5
_RESERVED_CHARACTERS = str.maketrans("[]<", "()\N{FULLWIDTH LESS-THAN SIGN}")


def escape_column_name(name: str) -> str:
    """Replace the characters that XGBoost rejects in a feature name.

    >>> escape_column_name("area [m2]")
    'area (m2)'
    """
    return name.translate(_RESERVED_CHARACTERS)


class Scaling(NamedTuple):
    """(value − center) × factor for each column. The default is the identity."""

    center: np.ndarray | float = 0.0
    factor: np.ndarray | float = 1.0

    @classmethod
    def fit(cls, values: np.ndarray) -> Scaling:
        """Return the scaling to zero mean and unit variance. A constant column becomes 0."""
        varies = np.ptp(values, axis=0) > 0
        return cls(values.mean(axis=0), varies / np.where(varies, values.std(axis=0), 1))

    def transform(self, values: np.ndarray) -> NDArray[np.float64]:
        """Convert from the table's units."""
        return (values - self.center) * self.factor

    def inverse_transform(self, values: np.ndarray) -> NDArray[np.float64]:
        """Convert to the table's units."""
        return values / np.where(self.factor == 0, np.inf, self.factor) + self.center


class FeatureEncoder(Stateful):
    """Encodes features in which a missing value is NaN, and a category indexes `categories`.

    A missing value is imputed with the median, and gets an indicator column if the training rows
    had one in that feature. A categorical feature is one-hot encoded, or with over 50 categories
    target-encoded by `fit_transform`.

    Examples
    --------
    >>> X = np.array([[1.0, 0], [np.nan, 1], [5, 0]])
    >>> encoder = FeatureEncoder(X, ["size", "fold"], {"fold": ["alpha", "beta"]})
    >>> encoder.transform(X).tolist()
    [[1.0, 1.0, 0.0, 0.0], [3.0, 0.0, 1.0, 1.0], [5.0, 1.0, 0.0, 0.0]]
    """

    state_keys = declare_keys(
        *("is_categorical", "categories", "medians", "target_encodings"),
        gap_shares="missing_fractions",
        counts="category_counts",
        indicated="indicators",
    )
    # A feature's index, and its encodings: by category, then for a missing and an unseen value.
    target_encodings: Sequence[tuple[int, np.ndarray]] = ()

    def __init__(
        self, X: np.ndarray, features: Sequence[str], categories: Mapping[str, Sequence[str]]
    ) -> None:
        self.is_categorical = np.array([name in categories for name in features])
        self.categories = {name: list(categories[name]) for name in features if name in categories}
        observed = [column[~np.isnan(column)] for column in X.T]
        self.medians = np.array([np.median(values) if len(values) else 0 for values in observed])
        self.missing_fractions = np.isnan(X).mean(axis=0)
        self.category_counts = [  # empty for a numeric feature
            np.bincount(values.astype(int), minlength=len(categories[name]))
            if name in categories
            else np.zeros(0, int)
            for name, values in zip(features, observed, strict=True)
        ]
        indicators = [
            (feature, category)
            for feature, counts in enumerate(self.category_counts)
            for category in np.argsort(-counts, kind="stable")
            if counts[category] and np.count_nonzero(counts) <= _MAX_INDICATORS
        ]
        self.indicators = np.array(indicators, int).reshape(-1, 2)

    @property
    def feature_indices(self) -> NDArray[np.intp]:
        """The input feature of each column of `transform`."""
        numeric, missing = map(np.flatnonzero, (~self.is_categorical, self.missing_fractions))
        encoded = [np.full(table.shape[1], feature) for feature, table in self.target_encodings]
        return np.concatenate([numeric, self.indicators[:, 0], missing, *encoded])

    def list_column_names(self, features: Sequence[str]) -> list[str]:
        """Name the columns of `transform`. A feature with a single column keeps its name."""
        names = list(compress(features, ~self.is_categorical))
        names += [
            f"{features[feature]}={self.categories[features[feature]][category]}"
            for feature, category in self.indicators
        ]
        names += [f"{name} is missing" for name in compress(features, self.missing_fractions)]
        for feature, table in self.target_encodings:
            by_class = [f"{features[feature]}, class {index}" for index in range(table.shape[1])]
            names += by_class if len(by_class) > 1 else [features[feature]]
        return names

    def fit_transform(
        self,
        X: np.ndarray,
        y: np.ndarray,
        is_nominal: bool = False,
        groups: np.ndarray | None = None,
        seed: int = 0,
    ) -> NDArray[np.float64]:
        """Fit the target encodings, and transform the training rows `X`.

        Their encodings are cross-fitted, so that none depends on a target of the row's own group.
        """
        features = [
            feature
            for feature, counts in enumerate(self.category_counts)
            if np.count_nonzero(counts) > _MAX_INDICATORS
        ]
        self.target_encodings = ()
        columns = [self.transform(X)]
        for feature in features:
            category_count = len(self.category_counts[feature])
            encoded, table = _fit_target_encoding(
                X[:, feature], category_count, y, is_nominal, groups, seed
            )
            columns.append(encoded)
            self.target_encodings = [*self.target_encodings, (feature, table)]
        return np.column_stack(columns)

    def impute_numeric(self, X: np.ndarray) -> NDArray[np.float64]:
        """Impute the numeric features, and set the categorical ones to 0."""
        return np.where(self.is_categorical, 0, np.where(np.isnan(X), self.medians, X))

    def transform(self, X: np.ndarray) -> NDArray[np.float64]:
        """Return the numeric features, the two kinds of indicators, and the target encodings."""
        features, categories = self.indicators.T
        is_missing = np.isnan(X[:, self.missing_fractions > 0])
        numeric = self.impute_numeric(X)[:, ~self.is_categorical]
        encoded = [
            table[_to_table_indices(X[:, feature], len(table) - 2)]
            for feature, table in self.target_encodings
        ]
        return np.column_stack([numeric, X[:, features] == categories, is_missing, *encoded])

    def describe_unseen(self, X: np.ndarray, names: Sequence[str]) -> NDArray[np.object_]:
        """Describe each row's missing value or category that training did not have, or give ''."""
        reasons = np.full(len(X), "", dtype=object)
        for feature, (name, column) in enumerate(zip(names, X.T, strict=True)):
            if not self.missing_fractions[feature]:
                reasons[np.isnan(column)] = f"{name} is missing (never in training)"
            if self.is_categorical[feature]:
                is_known = np.isin(column, np.flatnonzero(self.category_counts[feature]))
                is_unseen = ~is_known & ~np.isnan(column)
                reasons[is_unseen] = f"{name} has a value that no training row had"
        return reasons

    def sample_categories(self, X: np.ndarray) -> NDArray[np.float64]:
        """Return `X` with its categorical columns sampled at the training frequencies."""
        X, rng = X.copy(), np.random.default_rng(0)
        for feature, counts in enumerate(self.category_counts):
            if counts.sum():
                quantiles = (rng.permutation(len(X)) + 0.5) / len(X)
                X[:, feature] = np.searchsorted(np.cumsum(counts) / counts.sum(), quantiles)
        return X


def _to_table_indices(codes: np.ndarray, category_count: int) -> NDArray[np.intp]:
    """Map a missing value to the row after the categories. An unknown code, -1, is the last row."""
    return np.nan_to_num(codes, nan=category_count).astype(np.intp)


def _fit_target_encoding(
    codes: np.ndarray,
    category_count: int,
    y: np.ndarray,
    is_nominal: bool,
    groups: np.ndarray | None,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' cross-fitted encodings, and a table for `_to_table_indices`."""
    from sklearn.model_selection import GroupKFold
    from sklearn.preprocessing import TargetEncoder

    if groups is None or len(np.unique(groups)) < _ENCODING_FOLDS:
        groups = np.arange(len(y))
    folds = GroupKFold(_ENCODING_FOLDS, shuffle=True, random_state=seed).split(codes, y, groups)
    is_multiclass = is_nominal and len(np.unique(y)) > 2
    encoder = TargetEncoder(
        target_type="multiclass" if is_multiclass else "continuous", cv=list(folds)
    )
    encoded = encoder.fit_transform(_to_table_indices(codes, category_count)[:, None], y)
    return encoded, encoder.transform(np.arange(category_count + 2)[:, None])
