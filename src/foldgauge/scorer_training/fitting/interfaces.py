"""Fits the interface classifiers, and the effect of each DockQ class on a complex's scores."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from foldgauge.errors import InputError
from foldgauge.networks.layers import Array, Weights, initialize_layers
from foldgauge.networks.training import AdamWTrainer
from foldgauge.scorer_training.datasets.poses import SUM_PREFIX
from foldgauge.scoring.assessment import to_log_rmsd
from foldgauge.scoring.ensemble import FeatureScaler, NetworkEnsemble, stack_features
from foldgauge.scoring.features.interfaces import extract_interface_features
from foldgauge.scoring.heads.complexes import IPTM, MEDIUM_CLASS
from foldgauge.scoring.heads.interfaces import DOCKQ_THRESHOLDS, INTERFACE, predict_class_logits
from foldgauge.scoring.heads.residues import PLDDT
from foldgauge.tables.read import read_file

# These were chosen by cross-validation.
_MEMBER_COUNT, _WIDTH, _BATCH_SIZE = 3, 32, 256
_NOISE, _RIDGE = 0.1, 3e-3
# Half of the generated poses are near-native, against a fifth for docking programs.
_NEAR_WEIGHT = 0.4
_MIN_EXTERNAL_POSES = 20  # external poses on each side of each threshold, for calibration
_CORRECT_TM_SCORE = 0.8  # A higher TM-score is a proxy for interfaces of medium quality.
_LOGISTIC_IQR = 2 * np.log(3)  # the interquartile range of a logistic of width 1


def _extract_pose_features(poses: pd.DataFrame) -> dict[str, np.ndarray]:
    sums = poses.filter(regex=f"^{SUM_PREFIX}")
    return extract_interface_features(
        [name.removeprefix(SUM_PREFIX) for name in sums], sums.to_numpy()
    )


def fit_interfaces(
    poses: pd.DataFrame, confidence: Weights, steps: int, rng: np.random.Generator
) -> NetworkEnsemble:
    """Fit the classifiers to the `dock` stage's table. `confidence` is from `fit_confidence`."""
    features = _extract_pose_features(poses)
    scaler = FeatureScaler.fit(list(features), stack_features(features, list(features)))
    values = scaler.standardize(stack_features(features, scaler.names))
    labels = (poses["dockq"].to_numpy()[:, None] >= DOCKQ_THRESHOLDS).astype(np.float32)
    is_external = (poses["maker"] == "given").to_numpy()
    cumulative_weights = np.where(~is_external & (labels[:, 0] > 0), _NEAR_WEIGHT, 1).cumsum()

    def sample_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while True:
            rows = cumulative_weights.searchsorted(rng.random(_BATCH_SIZE) * cumulative_weights[-1])
            noise = rng.standard_normal((_BATCH_SIZE, values.shape[1]), np.float32)
            yield values[rows] + _NOISE * noise, labels[rows]

    classes, width = len(DOCKQ_THRESHOLDS), values.shape[1]
    shapes = {"inner": (width, _WIDTH), "classes": (_WIDTH, classes), "direct": (width, classes)}
    members = []
    for _ in range(_MEMBER_COUNT):
        training = AdamWTrainer(
            _compute_loss,
            initialize_layers(shapes, rng, {"direct": 0}),
            steps,
            learning_rate=1e-2,
            weight_decay=0,
        )
        training.run_batches(sample_batches())
        members.append(
            _apply_platt_scaling(training.weights, values[is_external], labels[is_external])
        )
    return NetworkEnsemble(
        {INTERFACE: scaler}, members, _estimate_class_effects(poses) | dict(confidence)
    )


def _apply_platt_scaling(weights: Weights, values: np.ndarray, labels: np.ndarray) -> Weights:
    """Scale and shift the logits to fit the poses of external programs (Platt 1999).

    Their incorrect poses are harder than the generated ones, and some are another true interface of
    the oligomer. They are too few to train on, but enough for calibration.
    """
    if min(*labels.sum(axis=0), *(1 - labels).sum(axis=0)) < _MIN_EXTERNAL_POSES:
        return weights
    classes = np.tile(np.eye(len(DOCKQ_THRESHOLDS)), (len(values), 1))
    scaled_features = np.c_[predict_class_logits(weights, values).ravel(), classes]
    regression = LogisticRegression(alpha=1e-2, fit_intercept=False).fit(
        scaled_features, labels.ravel()
    )
    coefficients = regression.coef_[0].astype(np.float32)
    output_layers = ("classes", "classes.bias", "direct", "direct.bias")
    scaled = {name: coefficients[0] * weights[name] for name in output_layers}
    return {**weights, **scaled, "direct.bias": scaled["direct.bias"] + coefficients[1:]}


def _compute_loss(weights: Weights, batch: tuple[Array, Array]) -> Array:
    values, labels = batch
    logits = predict_class_logits(weights, values)
    entropy = values.__array_namespace__().logaddexp(0, logits) - labels * logits
    return entropy.mean() + _RIDGE * sum(
        (weight**2).sum() for weight in weights.values() if weight.ndim == 2
    )


def _estimate_class_effects(poses: pd.DataFrame) -> dict[str, np.ndarray]:
    """Estimate DockQ, displacement and score losses for each of the four DockQ classes."""
    classes = DOCKQ_THRESHOLDS.searchsorted(poses["dockq"], side="right")
    ratios = to_log_rmsd(poses["displacement"]) - to_log_rmsd(poses["leverage"])
    # External incorrect poses have smaller displacements than generated ones. In external correct
    # poses, errors within the chains would be counted as displacement.
    is_external = (poses["maker"] == "given").to_numpy()
    use_external = (classes == 0) & ((is_external & (classes == 0)).sum() >= _MIN_EXTERNAL_POSES)
    by_class = poses.assign(ratio=ratios.where(is_external == use_external)).groupby(classes)
    losses = by_class[["gdt_loss", "lddt_loss"]].mean().dropna()
    if len(losses) <= len(DOCKQ_THRESHOLDS):
        raise InputError(
            "too few complexes to generate poses of every DockQ class; increase docking.poses"
        )
    lower, middle, upper = (
        by_class["ratio"].quantile(level).to_numpy() for level in (0.25, 0.5, 0.75)
    )
    labels = (poses["dockq"].to_numpy()[:, None] >= DOCKQ_THRESHOLDS).mean(axis=0)
    logits = np.log(labels / (1 - labels))
    return {
        "dockq": by_class["dockq"].mean().to_numpy(),
        "centers": middle,
        "widths": np.maximum((upper - lower) / _LOGISTIC_IQR, 0.05),
        "losses": losses.to_numpy(),
        "steps": logits - logits[MEDIUM_CLASS],
    }


def fit_confidence(path: Path | None, excluded_ids: Collection[str]) -> dict[str, np.ndarray]:
    """Fit logistic regressions from ipTM, and from pLDDT, to the correctness of an assembly."""
    if path is None:
        return {}
    table = read_file(path, ["target", "true_tm_score", IPTM, PLDDT])
    target_ids = table.cells.rename(columns=str.casefold)["target"]
    included = ~target_ids.isin([name.rpartition(".")[2] for name in excluded_ids]).to_numpy()
    tm_score, *confidences = table.parse_numbers(["true_tm_score", IPTM, PLDDT])[included].T
    weights = 1 / target_ids[included].map(target_ids.value_counts())
    coefficients = {}
    for name, values in zip((IPTM, PLDDT), confidences, strict=True):
        regression = LogisticRegression(alpha=1e-4).fit(
            values[:, None], tm_score > _CORRECT_TM_SCORE, weights / weights.mean()
        )
        coefficients[name] = np.r_[regression.coef_[0], regression.intercept_]
    return coefficients
