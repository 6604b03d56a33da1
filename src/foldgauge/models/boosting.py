"""XGBoost's parameter validation and early stopping."""

import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import xgboost
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils import _safe_indexing

from foldgauge.errors import InputError
from foldgauge.models.preprocessing import escape_column_name

_HOLDOUT_FRACTION = 0.2
_UNUSED_PARAMETERS = re.compile(r'Parameters: \{ "([^"]+)".* are not used')


def validate_parameters(estimator: xgboost.XGBModel) -> None:
    """Raise InputError for a keyword argument that the booster would ignore."""
    if not getattr(estimator, "kwargs", None):
        return
    params = estimator.get_xgb_params() | {"validate_parameters": True, "verbosity": 1}
    for name in ("monotone_constraints", "interaction_constraints"):  # These need the columns.
        params.pop(name, None)
    if callable(params["objective"]):
        del params["objective"]
    elif str(params["objective"]).startswith("multi:"):
        params.setdefault("num_class", 2)
    with warnings.catch_warnings(record=True) as records, xgboost.config_context(verbosity=1):
        warnings.simplefilter("always")
        xgboost.Booster(params | {"num_feature": 1}).save_config()
    for record in records:
        if match := _UNUSED_PARAMETERS.search(str(record.message)):
            raise InputError(
                f"unknown key params.{match[1]}; XGBoost does not use it with this booster and "
                "objective"
            )


def adapt_constraints(estimator: xgboost.XGBModel, dropped_features: Collection[str]) -> None:
    """Convert constraints to the columns' escaped names, and omit those on `dropped_features`."""
    monotone, interactions = estimator.monotone_constraints, estimator.interaction_constraints
    if isinstance(monotone, Mapping):
        estimator.monotone_constraints = {
            escape_column_name(str(name)): sign
            for name, sign in monotone.items()
            if name not in dropped_features
        } or None
    elif isinstance(monotone, list):
        estimator.monotone_constraints = tuple(monotone)
    if isinstance(interactions, list) and all(isinstance(item, list) for item in interactions):
        if all(isinstance(item, int) for group in interactions for item in group):
            estimator.interaction_constraints = str(interactions)
        else:
            estimator.interaction_constraints = [
                [escape_column_name(str(name)) for name in group if name not in dropped_features]
                for group in interactions
            ]


def select_round_count(
    estimator: xgboost.XGBModel, X: Any, y: np.ndarray, groups: np.ndarray | None = None
) -> None:
    """Replace `early_stopping_rounds` with the best `n_estimators` on a holdout of whole groups.

    The caller then fits to all rows.
    """
    if groups is None or len(np.unique(groups)) < 2:
        groups = np.arange(len(y))
    seed = estimator.random_state or 0
    splitter = GroupShuffleSplit(1, test_size=_HOLDOUT_FRACTION, random_state=seed)
    fitting, holdout = next(splitter.split(X, y, groups))
    if is_classifier(estimator):  # XGBoost rejects labels in which a class is absent.
        is_absent = ~np.isin(y[holdout], y[fitting])
        fitting = np.union1d(fitting, holdout[is_absent])
    probe = clone(estimator).fit(
        _safe_indexing(X, fitting),
        y[fitting],
        eval_set=[(_safe_indexing(X, holdout), y[holdout])],
        verbose=False,
    )
    estimator.set_params(n_estimators=probe.best_iteration + 1, early_stopping_rounds=None)


# Pickled pipelines contain the import paths of these two classes.
class EarlyStoppingXGBRegressor(xgboost.XGBRegressor):
    """Stops early inside a meta-estimator, which passes no `eval_set`."""

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Select the number of rounds unless there is an `eval_set`, and fit to all rows."""
        if self.early_stopping_rounds and "eval_set" not in options:
            select_round_count(self, X, np.asarray(y))
        super().fit(X, y, **options)
        return self


class EarlyStoppingXGBClassifier(xgboost.XGBClassifier):
    """Stops early inside a meta-estimator, which passes no `eval_set`."""

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Select the number of rounds unless there is an `eval_set`, and fit to all rows."""
        if self.early_stopping_rounds and "eval_set" not in options:
            select_round_count(self, X, np.asarray(y))
        super().fit(X, y, **options)
        return self


def enable_nested_early_stopping(estimator: xgboost.XGBModel) -> xgboost.XGBModel:
    """Return an equivalent of `estimator` that needs no `eval_set`."""
    cls = EarlyStoppingXGBClassifier if is_classifier(estimator) else EarlyStoppingXGBRegressor
    return cls(**estimator.get_params())
