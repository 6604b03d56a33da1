"""Ranks models and trials by `evaluation.selection_metric`."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from foldgauge.errors import InputError

type Scores = Mapping[str, float]

# `auto` is the first of these that a candidate has. Only a nominal target has no RMSE. Log loss
# is a proper scoring rule, so unlike accuracy it separates models when one class is rare.
_AUTO_METRICS = ("rmse", "log_loss", "accuracy")
_MINIMIZED = ("rmse", "mae", "crps", "log_loss", "brier", "top1_loss")
_MAXIMIZED = (
    *("r2", "pearson", "accuracy", "exact_accuracy", "class_window_accuracy", "balanced_accuracy"),
    *("macro_f1", "auc", "average_precision", "target_pearson", "target_spearman"),
)
_PER_PROTEIN_METRICS = ("target_pearson", "target_spearman", "top1_loss")
_NUMERIC_METRICS = (
    *("rmse", "mae", "crps", "r2", "pearson", "exact_accuracy", "class_window_accuracy"),
    *_PER_PROTEIN_METRICS,
)
_MINIMIZED_SUFFIXES = ("_error", "_loss", "_deviance")  # scikit-learn's naming convention
_VALIDATION = "validation_"


class _HasTask(Protocol):
    @property
    def task(self) -> str: ...


def validate_selection_metric(metric: str, custom_metrics: Collection[str]) -> None:
    """Raise InputError unless `metric` is computed, and its direction is known."""
    if metric in ("auto", *_MINIMIZED, *_MAXIMIZED):
        return
    if metric not in custom_metrics:
        raise InputError(
            f"unknown selection_metric {metric!r}; choose from auto, "
            f"{', '.join(_MINIMIZED + _MAXIMIZED)}, or an entry of evaluation.metrics"
        )
    is_user_function = "." in metric.removeprefix("sklearn.metrics.")
    if is_user_function and not metric.endswith(("_score", *_MINIMIZED_SUFFIXES)):
        raise InputError(
            f"selection_metric {metric!r} has no direction; end the function's name with _score "
            "to maximise it, or with _error or _loss to minimise it"
        )


def require_applicable_metric(
    metric: str, *, is_nominal: bool, has_threshold: bool, has_proteins: bool
) -> None:
    """Raise InputError if no model can have a value of `metric` for this target."""
    requirements = [
        (_NUMERIC_METRICS, not is_nominal, "a continuous or ordinal target"),
        (("log_loss", "balanced_accuracy", "macro_f1"), is_nominal, "a nominal target"),
        (("auc",), is_nominal or has_threshold, "a nominal target or evaluation.threshold"),
        (("average_precision", "brier"), has_threshold, "two classes or evaluation.threshold"),
        (_PER_PROTEIN_METRICS, has_proteins, "data.group"),
    ]
    for names, is_met, requirement in requirements:
        if metric in names and not is_met:
            raise InputError(f"evaluation.selection_metric is {metric}, which needs {requirement}")


def is_higher_better(metric: str) -> bool:
    """Return whether `metric` is maximised.

    >>> [is_higher_better(name) for name in ("auc", "max_error", "neg_max_error")]
    [True, False, True]
    """
    name = metric.removeprefix("sklearn.metrics.")
    if name.startswith(("neg_", "d2_")) and "." not in name:
        return True
    return name not in _MINIMIZED and not name.endswith(_MINIMIZED_SUFFIXES)


def resolve_selection_metric(
    candidates: Iterable[Scores], metric: str = "auto", prefix: str = _VALIDATION
) -> str:
    """Return `metric` if a candidate has a value for it, and otherwise the metric of `auto`."""
    available = {name for scores in candidates for name in scores if not math.isnan(scores[name])}
    names = (name for name in (metric, *_AUTO_METRICS) if prefix + name in available)
    return next(names, _AUTO_METRICS[-1])


def compute_selection_loss(scores: Scores, metric: str, prefix: str = _VALIDATION) -> float:
    """Return the value of a resolved `metric` as a loss, which is infinite if it is undefined."""
    if math.isnan(value := scores.get(prefix + metric, math.nan)):
        return math.inf
    return -value if is_higher_better(metric) else value


def select_best[Key](candidates: Mapping[Key, Scores], metric: str = "auto") -> Key:
    """Return the first key with the best validation score.

    >>> select_best({
    ...     "majority": {"validation_accuracy": 94.0, "validation_log_loss": 0.23},
    ...     "logistic": {"validation_accuracy": 93.8, "validation_log_loss": 0.17},
    ... })
    'logistic'
    """
    metric = resolve_selection_metric(candidates.values(), metric)
    return min(candidates, key=lambda key: compute_selection_loss(candidates[key], metric))


def select_default_row[Row: _HasTask](
    candidates: Mapping[Row, Scores], task: str, metric: str = "auto"
) -> Row | None:
    """Select among the rows of `task`, or among the others if only they have `metric`."""
    eligible = {row: scores for row, scores in candidates.items() if _VALIDATION + metric in scores}
    eligible = eligible or {row: scores for row, scores in candidates.items() if row.task == task}
    of_task = {row: scores for row, scores in eligible.items() if row.task == task}
    return select_best(of_task or eligible, metric) if eligible else None
