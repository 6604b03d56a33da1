"""Resolves the entries of `evaluation.metrics`: scikit-learn's metrics and user functions."""

import inspect
import logging
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics

from foldgauge.errors import InputError
from foldgauge.evaluation.metrics import EvaluationData, Metric

logger = logging.getLogger(__name__)


def resolve_metric(name: str) -> Metric:
    """Resolve a function name of `sklearn.metrics`, a scoring name, or an import path.

    >>> data = EvaluationData(np.array([1.0, 5.0]), np.array([2.0, 8.0]), tolerance=2)
    >>> resolve_metric("max_error")(data), resolve_metric("neg_mean_absolute_error")(data)
    (3.0, -2.0)
    """
    short_name = name.removeprefix("sklearn.metrics.")
    if inspect.isfunction(function := getattr(sklearn.metrics, short_name, None)):
        return partial(_call_sklearn_metric, name, function, {}, 1)
    if short_name in sklearn.metrics.get_scorer_names():
        # A scorer requires an estimator, and has no public access to its score function.
        scorer = sklearn.metrics.get_scorer(short_name)
        return partial(_call_sklearn_metric, name, scorer._score_func, scorer._kwargs, scorer._sign)
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"evaluation.metrics: {name} is not in sklearn.metrics, and can't be imported ({error})"
        ) from None
    return partial(_call_user_metric, name, function)


def _call_user_metric(
    name: str, function: Callable[..., float], data: EvaluationData
) -> float | None:
    arrays = [data.y_true.copy(), data.y_pred.copy()]
    if data.class_names:
        arrays = [np.array(data.class_names)[values.astype(int)] for values in arrays]
    try:
        value = function(*arrays)
        return None if value is None else float(value)
    except Exception as error:  # noqa: BLE001  # A user's function can raise anything.
        raise InputError(
            f"evaluation.metrics: {name}(y_true, y_pred) must return one number, but "
            f"raised {type(error).__name__}: {_get_first_line(error)}"
        ) from None


def _call_sklearn_metric(
    name: str,
    function: Callable[..., float],
    options: dict[str, Any],
    sign: int,
    data: EvaluationData,
) -> float | None:
    parameters = list(inspect.signature(function).parameters)
    needs_scores = not {"y_score", "y_proba", "y_prob", "pred_decision"}.isdisjoint(parameters)
    y_true, y_pred = data.y_true, None
    if function.__module__.endswith("_regression"):
        y_pred = None if data.class_names else data.y_pred
    elif (binary := data.binary) is not None:
        scores = binary.y_score if "y_score" in parameters else binary.probability
        y_true = binary.y_true.astype(int)
        y_pred = scores if needs_scores else binary.y_pred.astype(int)
    elif data.by_class and not needs_scores:
        y_pred = data.y_pred
    elif data.probabilities is not None:
        y_pred = data.probabilities
        if "labels" in parameters:
            options = options | {"labels": np.arange(y_pred.shape[1])}
    if y_pred is None:
        return None
    try:
        return sign * float(function(y_true, y_pred, **options))
    except (ValueError, TypeError) as error:  # The metric may apply to another model or fold.
        logger.warning("The metric %s is undefined: %s", name, _get_first_line(error))
        return None


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
