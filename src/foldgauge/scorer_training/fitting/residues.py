"""Fits the networks that predict residue quality."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foldgauge.networks.layers import Array, Weights, initialize_layers, linear, sigmoid
from foldgauge.networks.training import AdamWTrainer
from foldgauge.scorer_training.datasets.training_examples import (
    OVERCONFIDENT_PLDDT,
    LabeledModel,
    LabeledSet,
)
from foldgauge.scoring.ensemble import FeatureScaler
from foldgauge.scoring.features.geometry import SCALE_COUNT
from foldgauge.scoring.heads.residues import (
    ESM,
    GEOMETRY,
    GEOMETRY_ONLY_PREFIX,
    LDDT,
    OUTPUT_COUNT,
    PLDDT,
    apply_output_layers,
    estimate_residue_gdt,
)
from foldgauge.structures.residues import LETTERS

# These were all chosen by cross-validation.
_WIDTHS = (48, 32)
# A batch has a sample of residues from several models of each of several proteins.
_PROTEINS_PER_BATCH, _MODELS_PER_PROTEIN, _RESIDUES_PER_MODEL = 10, 3, 32
# A protein's sampling weight is its clipped decoy count to this power.
_SAMPLING_EXPONENT, _MAX_COUNTED_DECOYS = 0.7, 20
_NATIVE_WEIGHT, _DISTORTED_WEIGHT = 0.05, 0.05  # relative to 1 for a decoy
_EVIDENCE_PROBABILITY = {PLDDT: 0.65, ESM: 0.5}  # that a protein's models include it
_OVERCONFIDENCE_PROBABILITY = 0.03
# A few hundred proteins are easily memorized. Noise that a protein's models share, in standard
# deviations, hides its identity and preserves the differences among them.
_PROTEIN_NOISE = {GEOMETRY: 0.5, ESM: 0.5, PLDDT: 0.05}
_GEOMETRY_ONLY_NOISE = 0.8
_MODEL_NOISE_FRACTION = 0.3
_OUTPUT_WEIGHTS = np.array([3.0, 0.1, *[0.1] * (OUTPUT_COUNT - 2)], dtype=np.float32)
_WITHIN_MODEL_WEIGHT, _RANKING_WEIGHT = 0.3, 16.0
_MIN_VARIANCE = 0.03**2
_RIDGE = 2e-4


class ResidueBatch(NamedTuple):
    """Arrays of shape (proteins, models, residues, …)."""

    types: np.ndarray
    inputs: dict[str, np.ndarray]
    noise: dict[str, np.ndarray]
    masks: dict[str, np.ndarray]
    labels: np.ndarray


def standardize_features(sets: Sequence[LabeledSet]) -> dict[str, FeatureScaler]:
    """Standardize the features in place, and return a scaler for each available evidence type."""
    names = {
        source: names
        for labeled_set in sets
        for source, names in labeled_set.names.items()
        if source != OVERCONFIDENT_PLDDT
    }
    decoys = [decoy.features for labeled_set in sets for decoy in labeled_set.decoys]
    scalers = {
        source: FeatureScaler.fit(names[source], np.concatenate(sample))
        for source in sorted(names)
        if (sample := [decoy[source][::8] for decoy in decoys if source in decoy])
    }
    for labeled_set in sets:
        for model in (
            labeled_set.native,
            *labeled_set.decoys,
            *labeled_set.cropped,
            *labeled_set.distorted,
        ):
            for source, values in model.features.items():
                if scaler := scalers.get(PLDDT if source == OVERCONFIDENT_PLDDT else source):
                    values[:] = scaler.standardize(values)
    return scalers


def fit_residue_networks(
    sets: Sequence[LabeledSet],
    scalers: Mapping[str, FeatureScaler],
    steps: int,
    rng: np.random.Generator,
) -> Weights:
    """Fit one network to all evidence, and one to geometry alone, which improves its rankings."""
    all_evidence = _fit_network(sets, scalers, _PROTEIN_NOISE, steps, rng)
    geometry_only = _fit_network(
        sets, {GEOMETRY: scalers[GEOMETRY]}, {GEOMETRY: _GEOMETRY_ONLY_NOISE}, steps, rng
    )
    return {
        **all_evidence,
        **{GEOMETRY_ONLY_PREFIX + name: weight for name, weight in geometry_only.items()},
    }


def _fit_network(
    sets: Sequence[LabeledSet],
    scalers: Mapping[str, FeatureScaler],
    noise: Mapping[str, float],
    steps: int,
    rng: np.random.Generator,
) -> Weights:
    shapes = {source: (len(scaler.mean), _WIDTHS[0]) for source, scaler in scalers.items()}
    gains = dict.fromkeys(shapes, 0.4)  # Each feature appears at four correlated scales.
    weights = initialize_layers(
        shapes | {"inner": _WIDTHS, "quality": (_WIDTHS[1], OUTPUT_COUNT)}, rng, gains
    )
    weights["types"] = np.zeros((len(LETTERS), _WIDTHS[0]), dtype=np.float32)
    training = AdamWTrainer(_compute_loss, weights, steps, learning_rate=3e-3, weight_decay=0.1)
    training.run_batches(_sample_batches(sets, scalers, noise, rng))
    return training.weights


def _sample_batches(
    sets: Sequence[LabeledSet],
    scalers: Mapping[str, FeatureScaler],
    noise: Mapping[str, float],
    rng: np.random.Generator,
) -> Iterator[ResidueBatch]:
    weights = (
        np.minimum([len(protein.decoys) for protein in sets], _MAX_COUNTED_DECOYS)
        ** _SAMPLING_EXPONENT
    )
    shape = (_PROTEINS_PER_BATCH, _MODELS_PER_PROTEIN, _RESIDUES_PER_MODEL)
    while True:
        batch = ResidueBatch(
            np.zeros(shape, np.int32),
            {
                source: np.zeros((*shape, len(scaler.mean)), np.float16)
                for source, scaler in scalers.items()
            },
            {
                source: _sample_noise(noise[source], len(scaler.names), rng)
                for source, scaler in scalers.items()
            },
            {
                source: np.zeros((_PROTEINS_PER_BATCH, _MODELS_PER_PROTEIN, 1, 1), np.float32)
                for source in scalers
            },
            np.zeros((*shape, OUTPUT_COUNT), np.float32),
        )
        for batch_index, protein_index in enumerate(
            rng.choice(len(sets), _PROTEINS_PER_BATCH, p=weights / weights.sum())
        ):
            visible = [
                source for source in scalers if rng.random() < _EVIDENCE_PROBABILITY.get(source, 1)
            ]
            # The same stratified positions along each model's chain.
            positions = (
                np.arange(_RESIDUES_PER_MODEL) + rng.random(_RESIDUES_PER_MODEL)
            ) / _RESIDUES_PER_MODEL
            for index, model in enumerate(_sample_models(sets[protein_index], rng)):
                rows = (positions * len(model.types)).astype(np.intp)
                batch.types[batch_index, index], batch.labels[batch_index, index] = (
                    model.types[rows],
                    model.labels[rows],
                )
                for source in visible:
                    feature_key = (
                        OVERCONFIDENT_PLDDT
                        if source == PLDDT and rng.random() < _OVERCONFIDENCE_PROBABILITY
                        else source
                    )
                    if feature_key in model.features:
                        batch.inputs[source][batch_index, index] = model.features[feature_key][rows]
                        batch.masks[source][batch_index, index] = 1
        yield batch


def _sample_models(labeled_set: LabeledSet, rng: np.random.Generator) -> list[LabeledModel]:
    real = labeled_set.decoys + labeled_set.cropped
    models = [*real, labeled_set.native, *labeled_set.distorted]
    weights = [len(labeled_set.decoys) / len(real)] * len(real) + [_NATIVE_WEIGHT]
    cumulative_weights = np.cumsum(weights + [_DISTORTED_WEIGHT] * len(labeled_set.distorted))
    return [
        models[index]
        for index in cumulative_weights.searchsorted(
            rng.random(_MODELS_PER_PROTEIN) * cumulative_weights[-1]
        )
    ]


def _sample_noise(std: float, feature_count: int, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(
        0, _MODEL_NOISE_FRACTION, (_PROTEINS_PER_BATCH, _MODELS_PER_PROTEIN, 1, feature_count)
    )
    noise += rng.normal(size=(_PROTEINS_PER_BATCH, 1, 1, feature_count))
    return np.tile(std * noise, SCALE_COUNT).astype(np.float32)


def _compute_loss(weights: Weights, batch: ResidueBatch) -> Array:
    """Sum the cross-entropy and the squared errors of differences within a model and a protein."""
    xp = batch.labels.__array_namespace__()
    layers = [
        batch.masks[source] * linear(weights, source, values + batch.noise[source])
        for source, values in batch.inputs.items()
    ]
    logits = apply_output_layers(weights, batch.types, layers)
    is_labeled, labels = xp.isfinite(batch.labels), xp.nan_to_num(batch.labels)
    entropy = (xp.logaddexp(0, logits) - labels * logits) * is_labeled
    errors, resolved = (sigmoid(logits) - labels) * is_labeled, is_labeled[..., LDDT]
    count = resolved.sum(axis=2, keepdims=True) + 1e-3

    def square_deviations(values: Array) -> Array:
        return (values - values.sum(axis=2, keepdims=True) / count) ** 2 * resolved

    # Relative to the model's own variance; otherwise inaccurate models would dominate the loss.
    variance = square_deviations(labels[..., LDDT]).sum(axis=2, keepdims=True) / count
    unexplained = square_deviations(errors[..., LDDT]) / (variance + _MIN_VARIANCE)
    gdt_errors = estimate_residue_gdt(errors).sum(axis=2, keepdims=True) / count
    return (
        (entropy @ _OUTPUT_WEIGHTS).mean()
        + _WITHIN_MODEL_WEIGHT * unexplained.mean()
        + _RANKING_WEIGHT * gdt_errors.var(axis=1).mean()
        + _RIDGE * sum((weight**2).sum() for weight in weights.values() if weight.ndim == 2)
    )
