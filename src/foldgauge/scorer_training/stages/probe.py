"""Fits a probe that predicts backbone torsions and burial from a language model's embedding."""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np

from foldgauge.networks.layers import Array, Weights, initialize_layers
from foldgauge.networks.training import AdamWTrainer
from foldgauge.parallel import parallel_map
from foldgauge.scorer_training import params as workspace
from foldgauge.scoring.features.backbone import BURIAL_COUNT, REGION_COUNT, describe_backbone
from foldgauge.scoring.features.esm import embed_chains, predict_backbone
from foldgauge.scoring.features.language_model import LanguageModel
from foldgauge.scoring.storage import write_arrays
from foldgauge.structures.structure import Structure

_COMPONENT_COUNT = 12
_WIDTH, _BATCH_SIZE, _EPOCHS = 48, 256, 8
_NOISE = 1.0  # standard deviations added to the embedding, to prevent memorization


def main() -> None:
    """Write the probe, which is empty without a language model."""
    params, probe = workspace.load_scorer_params(), {}
    if source := params.language.model:
        rng = np.random.default_rng(params.seed)
        natives = joblib.load(workspace.NATIVES)
        sample = [
            natives[index] for index in rng.permutation(len(natives))[: params.language.chains]
        ]
        probe = fit_probe(LanguageModel.open(source), sample, rng)
    write_arrays(workspace.PROBE, probe)


def fit_probe(
    language: LanguageModel, natives: Sequence[Structure], rng: np.random.Generator
) -> dict[str, Any]:
    """Return the probe's weights, with the embedding's scaling and principal axes."""

    def describe_native(native: Structure) -> tuple[np.ndarray, ...]:
        backbone = describe_backbone(native)
        return embed_chains(language, native).embedding, backbone.regions, backbone.burial

    embedding, regions, burial = (
        np.concatenate(parts, dtype=np.float32)
        for parts in zip(
            *parallel_map(describe_native, natives, label="Language model"), strict=True
        )
    )
    scaling = {"mean": embedding.mean(axis=0), "scale": embedding.std(axis=0) + 1e-3}
    standardized = (embedding - scaling["mean"]) / scaling["scale"]

    def sample_batches() -> Iterator[tuple[np.ndarray, ...]]:
        while True:
            rows = rng.integers(len(embedding), size=_BATCH_SIZE)
            noise = rng.standard_normal((_BATCH_SIZE, embedding.shape[1]), np.float32)
            yield standardized[rows] + _NOISE * noise, regions[rows], burial[rows]

    shapes = {
        "inner": (embedding.shape[1], _WIDTH),
        "region": (_WIDTH, REGION_COUNT),
        "burial": (_WIDTH, BURIAL_COUNT),
    }
    steps = 1 + _EPOCHS * len(embedding) // _BATCH_SIZE
    training = AdamWTrainer(
        _compute_loss, initialize_layers(shapes, rng), steps, learning_rate=2e-3, weight_decay=0.5
    )
    training.run_batches(sample_batches())
    axes = (
        np.linalg.eigh(np.cov(standardized.T))
        .eigenvectors[:, -_COMPONENT_COUNT:]
        .astype(np.float32)
    )
    return scaling | training.weights | {"axes": axes, "fingerprint": language.fingerprint}


def _compute_loss(weights: Weights, batch: tuple[Array, ...]) -> Array:
    embedding, regions, burial = batch
    log_region, log_burial = predict_backbone(weights, embedding)
    return -((log_region * regions).sum() + (log_burial * burial).sum()) / _BATCH_SIZE
