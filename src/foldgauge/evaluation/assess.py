"""Evaluates a trained model on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldgauge.evaluation.binary import (
    BinaryPredictions,
    apply_platt_scaling,
    compute_binary_curves,
)
from foldgauge.evaluation.custom_metrics import resolve_metric
from foldgauge.evaluation.diagnostics import (
    compute_joint_histogram,
    compute_reliability_curve,
    compute_tolerance_curve,
)
from foldgauge.evaluation.metrics import METRICS, EvaluationData, compute_metrics
from foldgauge.models.trained import Point, RowPredictions, TrainedModel

_MAX_TOLERANCE_FACTOR = 3  # the extent of the accuracy curve, in multiples of the tolerance
_MIN_DECOYS = 3  # per protein; two points always correlate perfectly


class MetricOptions(NamedTuple):
    """The settings that add metrics to the default ones."""

    threshold: float | None = None  # in the target's units
    lower_is_better: bool = True  # whether the positive class is below the threshold
    metrics: Sequence[str] = ()  # for `resolve_metric`


DEFAULT_OPTIONS = MetricOptions()


def score_model(
    model: TrainedModel, X: np.ndarray, y: np.ndarray, points: Sequence[Point]
) -> dict[Point, dict[str, float]]:
    """Compute the default metrics for each point estimate of one prediction."""
    prediction = model.predict(X)
    return {
        point: compute_metrics(build_evaluation_data(replace(model, point=point), prediction, y))
        for point in points
    }


def build_evaluation_data(
    model: TrainedModel,
    prediction: RowPredictions,
    y: np.ndarray,
    options: MetricOptions = DEFAULT_OPTIONS,
    protein_ids: np.ndarray | None = None,
) -> EvaluationData:
    """Pair `y` with the model's point estimates, intervals and probabilities."""
    values, distribution, *_ = prediction
    if distribution is not None:
        values = model.select_point(distribution)
    prediction = prediction._replace(values=values)
    interval, by_class = model.compute_interval(prediction), model.point == "class"
    probabilities = None
    if model.class_names and (weights := model.get_class_probabilities(prediction)) is not None:
        probabilities = np.zeros((len(y), len(model.class_names)))  # Training may lack a class.
        probabilities[:, model.classes.astype(int)] = weights / weights.sum(axis=1, keepdims=True)
    per_protein = None
    if protein_ids is not None and not model.class_names:
        per_protein = compute_per_protein_metrics(protein_ids, y, values, options.lower_is_better)
    return EvaluationData(
        np.floor(y) if by_class else y,
        values,
        model.tolerance,
        by_class,
        interval,
        None if interval is None else distribution,
        model.class_names,
        probabilities,
        _build_binary_predictions(model, prediction, y, options),
        per_protein,
        y if by_class and not model.whole else None,
    )


def _build_binary_predictions(
    model: TrainedModel, prediction: RowPredictions, y: np.ndarray, options: MetricOptions
) -> BinaryPredictions | None:
    if (threshold := options.threshold) is None:
        return None
    values, distribution, probabilities, margins = prediction
    values, probability_below = model.to_target_units(values), None
    if distribution is not None:
        probability_below = distribution.probability_below(
            np.ceil(threshold) - 0.5 if model.whole else threshold
        )
    elif probabilities is not None:
        class_fractions = model.classes < threshold if model.whole else threshold - model.classes
        probability_below = probabilities @ np.clip(class_fractions.astype(float), 0, 1)
    lower_is_better = options.lower_is_better
    y_true = (y < threshold) == lower_is_better
    if probability_below is None:
        scores = values if margins is None else margins
        return BinaryPredictions(
            y_true,
            (values < threshold) == lower_is_better,
            -scores if lower_is_better else scores,
            None,
        )
    probability = np.clip(probability_below if lower_is_better else 1 - probability_below, 0, 1)
    return BinaryPredictions(y_true, probability > 0.5, probability, probability)


def calibrate_probabilities(
    data: EvaluationData, validation: BinaryPredictions | None
) -> EvaluationData:
    """Add Platt-scaled probabilities to `data` if the model has only scores."""
    if data.binary is None or validation is None or data.binary.probability is not None:
        return data
    probability = apply_platt_scaling(data.binary.y_score, validation)
    return data._replace(binary=data.binary._replace(probability=probability))


def compute_all_metrics(data: EvaluationData, options: MetricOptions) -> dict[str, float]:
    """Compute the default metrics, then those of `options.metrics`."""
    custom = {name: resolve_metric(name)(data) for name in options.metrics if name not in METRICS}
    return compute_metrics(data) | {
        name: value for name, value in custom.items() if value is not None
    }


def summarize_errors(data: EvaluationData) -> dict[str, Any]:
    """Return the histograms and curves that a record stores for the report's figures."""
    y_true, y_pred = data.y_true, data.y_pred
    max_tolerance = _MAX_TOLERANCE_FACTOR * data.tolerance
    details = {"joint": compute_joint_histogram(y_true, y_pred, data.by_class)}
    if not data.class_names:
        steps = (
            np.arange(np.ceil(max_tolerance) + 1)
            if data.by_class and data.y_continuous is None
            else np.linspace(0, max_tolerance, 25)
        )
        details["tolerance"] = compute_tolerance_curve(*data.in_target_units, steps)
    if data.distribution is not None:
        details["reliability"] = compute_reliability_curve(y_true, data.distribution)
    if data.binary is not None and data.binary.has_both_classes:
        details["near"] = compute_binary_curves(data.binary)
    return details


def compute_per_protein_metrics(
    protein_ids: np.ndarray, y_true: np.ndarray, y_pred: np.ndarray, lower_is_better: bool = True
) -> dict[str, float]:
    """Compute CASP's ranking metrics, averaged over proteins with 3+ rows and a varying target.

    `top1_loss` is the true value of the top-ranked row minus the best true value. Tied rows are
    averaged, and a constant prediction has correlation 0.

    >>> y_true, y_pred = np.array([1.0, 4, 7]), np.array([3.0, 2, 9])
    >>> metrics = compute_per_protein_metrics(np.zeros(3), y_true, y_pred)
    >>> metrics["top1_loss"], metrics["target_spearman"]
    (3.0, 0.5)
    """
    sign = 1 if lower_is_better else -1
    rows = pd.DataFrame({"y_true": sign * y_true, "y_pred": sign * y_pred}, dtype=float)
    per_protein = rows.groupby(protein_ids)["y_true"]
    is_eligible = (per_protein.transform("size") >= _MIN_DECOYS) & (
        per_protein.transform("nunique") > 1
    )
    if not is_eligible.any():
        return {}
    rows, protein_ids = rows[is_eligible], protein_ids[is_eligible.to_numpy()]
    grouped = rows.groupby(protein_ids)
    top_ranked = rows["y_true"].where(rows["y_pred"] == grouped["y_pred"].transform("min"))
    return {
        "target_pearson": _compute_mean_correlation(rows, protein_ids),
        "target_spearman": _compute_mean_correlation(grouped.rank(), protein_ids),
        "top1_loss": float(
            (top_ranked.groupby(protein_ids).mean() - grouped["y_true"].min()).mean()
        ),
    }


def _compute_mean_correlation(rows: pd.DataFrame, protein_ids: np.ndarray) -> float:
    grouped = rows.groupby(protein_ids)
    centered = rows - grouped.transform("mean")
    products = centered.prod(axis="columns").groupby(protein_ids).sum()
    squares = (centered**2).groupby(protein_ids).sum().prod(axis="columns")
    return float((products / np.sqrt(squares)).where(grouped["y_pred"].nunique() > 1, 0).mean())
