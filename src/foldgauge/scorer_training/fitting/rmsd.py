"""Fits the networks that map a chain's summary to a distribution of RMSD."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foldgauge.networks.layers import Array, Weights, initialize_layers
from foldgauge.networks.training import AdamWTrainer
from foldgauge.scoring.assessment import LEVELS, evaluate_mixture_cdf, to_log_rmsd
from foldgauge.scoring.ensemble import FeatureScaler, NetworkEnsemble, stack_features
from foldgauge.scoring.heads.chains import (
    ANCHOR,
    COMPONENT_COUNT,
    EVIDENCE_SET_COUNT,
    SUMMARY,
    get_evidence_index,
    predict_ensemble_mixture,
    predict_mixture,
)

# These were chosen by cross-validation.
_WIDTH, _BATCH_SIZE = 16, 256
_NOISE = 0.15  # standard deviations
_RIDGE = 8e-3
_BANDS = np.array([2.0, 8.0, 16.0])  # Å of predicted RMSD
_MIN_CALIBRATION_ROWS = 100  # Fewer rows estimate a 5% tail poorly.


def fit_rmsd(
    examples: pd.DataFrame, names: list[str], steps: int, rng: np.random.Generator
) -> NetworkEnsemble:
    """Fit and recalibrate the RMSD networks.

    `examples` has the columns `names`, `fold`, `era`, `weight`, `rmsd` and `gdt_ts`. Each network
    excludes one fold. The out-of-fold CDF values of the true RMSD determine the quantile levels to
    report for each evidence set (Kuleshov, Fenner & Ermon 2018).
    """
    scaler = FeatureScaler.fit(names, stack_features(examples, names))
    members, ranks, predicted = (
        [],
        pd.Series(np.nan, examples.index),
        pd.Series(np.nan, examples.index),
    )
    for _, held_out in examples.groupby("fold"):
        members.append(_fit_network(examples.drop(held_out.index), scaler, steps, rng))
        single_member = NetworkEnsemble({SUMMARY: scaler}, members[-1:], {})
        proportions, centers, scales = predict_ensemble_mixture(single_member, held_out)
        y_true = to_log_rmsd(held_out["rmsd"].to_numpy())
        ranks[held_out.index] = evaluate_mixture_cdf(proportions, centers, scales, y_true)
        predicted[held_out.index] = (proportions * centers).sum(axis=1)
    real = examples.assign(band=np.digitize(predicted, to_log_rmsd(_BANDS)))[
        examples["era"].notna()
    ]
    gdt_coefficients = np.polyfit(real["gdt"], real["gdt_ts"], 1, w=real["weight"] ** 0.5)
    levels = np.tile(_calibrate_levels(real, ranks, ["era"]), (EVIDENCE_SET_COUNT, 1))
    for evidence_index, part in real.groupby(get_evidence_index(real)):
        if len(part) >= _MIN_CALIBRATION_ROWS:
            # With geometry alone, coverage varies more by band than by era.
            levels[evidence_index] = _calibrate_levels(
                part, ranks, ["era"] if evidence_index else ["era", "band"]
            )
    return NetworkEnsemble({SUMMARY: scaler}, members, {"levels": levels, "gdt": gdt_coefficients})


def _calibrate_levels(examples: pd.DataFrame, ranks: pd.Series, by: list[str]) -> np.ndarray:
    """Return levels that are calibrated overall at the median, and for every group in the tails."""

    def compute_quantiles(part: pd.DataFrame) -> np.ndarray:
        return np.quantile(ranks[part.index], LEVELS, weights=part["weight"], method="inverted_cdf")

    groups = [
        part
        for key in by
        for _, part in examples.groupby(key)
        if len(part) >= _MIN_CALIBRATION_ROWS
    ]
    by_group = np.array([compute_quantiles(part) for part in (examples, *groups)])
    widest = np.where(LEVELS < 0.5, by_group.min(axis=0), by_group.max(axis=0))
    levels = (
        compute_quantiles(examples) + (widest - compute_quantiles(examples)) * (2 * LEVELS - 1) ** 2
    )
    return np.sort(levels).clip(1e-4, 1 - 1e-4)


def _fit_network(
    examples: pd.DataFrame, scaler: FeatureScaler, steps: int, rng: np.random.Generator
) -> Weights:
    values = scaler.standardize(stack_features(examples, scaler.names))
    anchors, y_true = (
        examples[ANCHOR].to_numpy(np.float32),
        to_log_rmsd(examples["rmsd"].to_numpy(np.float32)),
    )
    cumulative_weights = examples["weight"].to_numpy().cumsum()

    def sample_batches() -> Iterator[tuple[np.ndarray, ...]]:
        while True:
            rows = cumulative_weights.searchsorted(rng.random(_BATCH_SIZE) * cumulative_weights[-1])
            noise = rng.standard_normal((_BATCH_SIZE, values.shape[1]), np.float32)
            yield values[rows] + _NOISE * noise, anchors[rows], y_true[rows]

    outputs = 3 * COMPONENT_COUNT
    shapes = {
        "inner": (values.shape[1], _WIDTH),
        "mixture": (_WIDTH, outputs),
        "direct": (values.shape[1], outputs),
    }
    weights = initialize_layers(shapes, rng, {"mixture": 0.1, "direct": 0})
    weights["direct.bias"][COMPONENT_COUNT : 2 * COMPONENT_COUNT] = np.linspace(
        -0.5, 1, COMPONENT_COUNT
    )
    training = AdamWTrainer(_compute_loss, weights, steps, learning_rate=1e-2, weight_decay=0)
    training.run_batches(sample_batches())
    return training.weights


def _compute_loss(weights: Weights, batch: tuple[Array, ...]) -> Array:
    """Return the negative log likelihood, with an L2 penalty."""
    values, anchors, y_true = batch
    xp = values.__array_namespace__()
    proportions, centers, scales = predict_mixture(weights, values, anchors)
    densities = proportions / (
        4 * scales * xp.cosh(((y_true[:, None] - centers) / scales / 2).clip(-15, 15)) ** 2
    )
    ridge = sum((weight**2).sum() for weight in weights.values() if weight.ndim == 2)
    return -xp.log(densities.sum(axis=1) + 1e-9).mean() + _RIDGE * ridge
