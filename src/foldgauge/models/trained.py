"""A fitted estimator together with its preprocessing and postprocessing."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.models.build import is_xgboost, list_components
from foldgauge.models.distribution import Distribution
from foldgauge.models.domain import ApplicabilityDomain
from foldgauge.models.preprocessing import FeatureEncoder, Scaling, escape_column_name
from foldgauge.models.state import Stateful, declare_keys

_DERIVED_FROM_RMSD = re.compile(r"[<>≤≥]|below|under|within|log|class|^is[\W_]", re.IGNORECASE)

Point = Literal["mean", "window", "class"]
Standardize = Literal["features", "both", "none"]


class RowPredictions(NamedTuple):
    """A model's predictions for some rows, in the target's units."""

    values: NDArray[np.float64]
    distribution: Distribution | None
    probabilities: NDArray[np.float64] | None = None  # (rows, classes), if requested
    margins: NDArray[np.float64] | None = None  # instead, of the second of two classes


@dataclass(frozen=True)
class TrainedModel(Stateful):
    """The result of `train_model`, which `storage` saves and loads."""

    state_keys = declare_keys(
        *("estimator", "features", "classes", "domain", "point", "tolerance", "target_name"),
        *("whole", "encoding", "class_names", "source", "column_names"),
        inputs="input_scaling",
        target="target_scaling",
        lowest="lower_bound",
    )

    estimator: Any
    features: list[str]
    input_scaling: Scaling
    target_scaling: Scaling
    classes: np.ndarray  # the distinct ⌊target⌋ values; a classifier is fitted to their indices
    domain: ApplicabilityDomain
    point: Point  # the point estimate of a distribution; always "class" for a classifier
    tolerance: float
    target_name: str = "RMSD"
    lower_bound: float = -np.inf  # of the predictions
    whole: bool = False  # whether the target is integer-valued
    embedded_source: AbstractContextManager[object] | None = None  # makes user modules importable
    encoding: FeatureEncoder | None = None  # for a table with missing values or categories
    class_names: list[str] | None = None  # for a nominal target, indexed by class
    source: str = ""  # the name of the training data, such as casp or synthetic
    column_names: list[str] | None = None  # for an estimator that takes a data frame

    @property
    def categories(self) -> dict[str, list[str]]:
        """The values of each categorical feature."""
        return self.encoding.categories if self.encoding else {}

    @property
    def column(self) -> str:
        """The name of the output column: `predicted_rmsd`, or `predicted_TARGET`."""
        if is_rmsd(self.target_name) and not self.class_names:
            return "predicted_rmsd"
        return "_".join(["predicted", *re.findall(r"\w+", self.target_name.casefold())])

    def predict(self, X: np.ndarray, probabilities: bool = False) -> RowPredictions:
        """Predict `X`, whose columns are `features` in the table's units.

        With `probabilities`, a classifier that has `predict_proba` also returns those.
        """
        with self.embedded_source or nullcontext():
            encoded = self.encoding.transform(X) if self.encoding else X
            scaled = _name_columns(self.input_scaling.transform(encoded), self.column_names)
            return self._predict_scaled(scaled, probabilities)

    def to_target_units(self, values: np.ndarray) -> NDArray[np.float64]:
        """Convert the classes of a continuous target to their midpoints; keep other values."""
        return values + 0.5 if self.point == "class" and not self.whole else values

    def decode_labels(self, values: np.ndarray) -> np.ndarray:
        """Convert predicted classes to their names, or to integers if they have none."""
        indices = values.astype(int)
        return np.array(self.class_names, object)[indices] if self.class_names else indices

    def get_class_probabilities(self, prediction: RowPredictions) -> NDArray[np.float64] | None:
        """Return the probabilities of `classes`, shape (rows, classes), if the model has any."""
        if prediction.distribution is None:
            return prediction.probabilities
        probabilities = prediction.distribution.class_probabilities(self.classes).clip(0)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def check_domain(self, X: np.ndarray) -> NDArray[np.object_]:
        """Return why each row is outside the applicability domain, or '' if it is inside."""
        if not self.encoding:
            return self.domain.describe_outliers(X, self.features)
        # An imputed value may be inconsistent with the other features without being an outlier.
        is_complete = ~np.isnan(X[:, ~self.encoding.is_categorical]).any(axis=1)
        imputed = self.encoding.impute_numeric(X)
        reasons = self.domain.describe_outliers(imputed, self.features, is_complete)
        return np.where(reasons != "", reasons, self.encoding.describe_unseen(X, self.features))

    def sample_synthetic_rows(self, row_count: int) -> NDArray[np.float64]:
        """Sample rows that resemble the training rows but disclose none, from a fixed seed."""
        rows = self.domain.sample_rows(row_count)
        return self.encoding.sample_categories(rows) if self.encoding else rows

    def _predict_scaled(self, X: Any, with_probabilities: bool) -> RowPredictions:
        if hasattr(self.estimator, "predict_distribution"):
            scaled = self.estimator.predict_distribution(X)
            edges = self.target_scaling.inverse_transform(scaled.edges)
            distribution = Distribution(edges, scaled.probabilities, self.whole)
            return RowPredictions(self.select_point(distribution), distribution)
        with warnings.catch_warnings():
            # Cubist generates column names in `fit`, and then warns that an array has none.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            values = np.ravel(self.estimator.predict(X))
        if self.point == "class":
            prediction = RowPredictions(self.classes[values.astype(int)], None)
            return self._add_class_scores(prediction, X) if with_probabilities else prediction
        values = self.target_scaling.inverse_transform(values.astype(float))
        return RowPredictions(values.clip(self.lower_bound), None)

    def _add_class_scores(self, prediction: RowPredictions, X: Any) -> RowPredictions:
        if hasattr(self.estimator, "predict_proba"):
            return prediction._replace(probabilities=self.estimator.predict_proba(X))
        if len(self.classes) == 2 and hasattr(self.estimator, "decision_function"):
            return prediction._replace(margins=np.ravel(self.estimator.decision_function(X)))
        return prediction

    def select_point(self, distribution: Distribution) -> NDArray[np.float64]:
        """Return the point estimate that `point` names."""
        if self.point == "mean":
            return distribution.mean().clip(self.lower_bound)
        if self.point == "window":
            return distribution.window_point(self.tolerance).clip(self.lower_bound)
        probabilities = distribution.class_probabilities(self.classes, self.tolerance)
        return self.classes[probabilities.argmax(axis=1)]

    def compute_interval(
        self, prediction: RowPredictions, level: float = 0.9
    ) -> NDArray[np.float64] | None:
        """Return central intervals, shape (rows, 2), if the predictions are distribution means.

        The other point estimates optimise the tolerance, which a central interval does not
        describe. An interval is extended to contain a mean that a long tail moves outside it.
        """
        values, distribution, *_ = prediction
        if distribution is None or self.point != "mean":
            return None
        low, high = distribution.interval(level).clip(self.lower_bound).T
        return np.column_stack([np.minimum(low, values), np.maximum(high, values)])


def is_rmsd(target_name: str) -> bool:
    """Return whether a column name, such as `CA RMSD (Å)` but not `rmsd<2`, denotes an RMSD."""
    mentions_rmsd = re.search("rmsd", target_name, re.IGNORECASE)
    return bool(mentions_rmsd) and not _DERIVED_FROM_RMSD.search(target_name)


def train_model(
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    features: Sequence[str],
    *,
    classify: bool = False,
    standardize: Standardize = "features",
    weights: Sequence[float] | None = None,
    tolerance: float = 2.0,
    target_name: str = "RMSD",
    categories: Mapping[str, Sequence[str]] | None = None,
    is_nominal: bool = False,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> TrainedModel:
    """Fit `estimator` to `y`, or to the classes ⌊y⌋. `weights` multiply the scaled features.

    `tolerance` is in the target's units. If no `y` is negative, no prediction will be. With
    `categories`, even empty, `X` may have missing values and categories; see `FeatureEncoder`.
    The splits for target encoding and early stopping keep each of `groups` whole.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> x = np.array([[1.0], [2.0], [3.0]])
    >>> model = train_model(LinearRegression(), x, x[:, 0] - 1, ["F1"])
    >>> model.predict(np.array([[5.0], [-5.0]])).values.round(6).tolist()
    [4.0, 0.0]
    """
    encoding = None if categories is None else FeatureEncoder(X, features, categories)
    domain = ApplicabilityDomain(encoding.impute_numeric(X) if encoding else X)
    X = encoding.fit_transform(X, y, is_nominal, groups, seed) if encoding else X
    inputs = Scaling() if standardize == "none" else Scaling.fit(X)
    if weights is not None:
        column_weights = np.array(weights)[encoding.feature_indices if encoding else slice(None)]
        inputs = inputs._replace(factor=inputs.factor * column_weights)
    target = Scaling.fit(y) if standardize == "both" and not classify else Scaling()
    classes, codes = np.unique(np.floor(y), return_inverse=True)
    names = _select_column_names(
        estimator, encoding.list_column_names(features) if encoding else features
    )
    X_fit = _name_columns(inputs.transform(X), names)
    y_fit = codes if classify else target.transform(y)
    if is_xgboost(estimator) and estimator.early_stopping_rounds:
        from foldgauge.models.boosting import select_round_count

        select_round_count(estimator, X_fit, y_fit, groups)
    estimator.fit(X_fit, y_fit)
    return TrainedModel(
        estimator,
        list(features),
        inputs,
        target,
        classes,
        domain,
        "class" if classify else "mean",
        tolerance,
        target_name,
        lower_bound=0.0 if y.min() >= 0 else -np.inf,
        whole=bool((y == np.floor(y)).all()),
        encoding=encoding,
        column_names=names,
    )


def _select_column_names(estimator: Any, names: Sequence[str]) -> list[str] | None:
    """Return unique names if a component can refer to columns by name.

    Other estimators get an array: Cubist fails on some names, and users' code may index by number.
    """
    components = list_components(estimator).values()
    if any(map(is_xgboost, components)):
        names = list(map(escape_column_name, names))
    elif not any(type(component).__name__ == "ColumnTransformer" for component in components):
        return None
    unique_names: dict[str, None] = {}
    for name in names:
        while name in unique_names:
            name += "_"
        unique_names[name] = None
    return list(unique_names)


def _name_columns(X: np.ndarray, names: list[str] | None) -> Any:
    if names is None:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=names, copy=False)
