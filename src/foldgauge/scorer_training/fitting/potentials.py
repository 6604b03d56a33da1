"""Fits the statistical potentials to experimental structures. No decoy is used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldgauge.networks.layers import Array, Weights, initialize_layers
from foldgauge.networks.training import AdamWTrainer
from foldgauge.scoring.features import packing
from foldgauge.scoring.features.backbone import Backbone, describe_backbone
from foldgauge.scoring.features.environment import LAYER_SHAPES, predict_environment
from foldgauge.structures.residues import LETTERS
from foldgauge.structures.structure import Structure

_BATCH_SIZE = 128  # residues
_SHUFFLE_BUFFER_CHAINS = 48
# Å. Without noise, the networks would infer residue types from fine detail that only crystal
# structures have, and could not separate approximate models from incorrect ones.
_NOISE_RANGE = (0.05, 0.4)
_PRIOR_COUNTS = 10.0
_MOTIF_COUNT = 20


def fit_potentials(
    natives: Sequence[Structure], epochs: float, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the potentials that `ModelGeometry` takes, and the loss at each training step."""
    rng = np.random.default_rng(seed)
    steps = max(1, round(epochs * sum(map(len, natives)) / _BATCH_SIZE))
    training = AdamWTrainer(
        _compute_loss,
        initialize_layers(LAYER_SHAPES, rng),
        steps,
        learning_rate=5e-3,
        weight_decay=0.03,
    )
    losses = training.run_batches(_sample_batches(natives, rng), label="Potentials")
    weights = training.weights
    tables = _estimate_log_priors(natives) | _fit_atom_potentials(natives, rng)
    tables["motif_axes"] = _fit_motif_axes(weights, natives[:: 1 + len(natives) // 200])
    return weights | {name: table.astype(np.float32) for name, table in tables.items()}, losses


def _add_noise(native: Structure, noise: float, rng: np.random.Generator) -> Structure:
    perturbed = replace(native, atoms=native.atoms + rng.normal(0, noise, native.atoms.shape))
    vars(perturbed)["linked"] = native.linked  # Noise must not break the chain.
    return perturbed


def _sample_batches(natives: Sequence[Structure], rng: np.random.Generator) -> Iterator[Backbone]:
    groups = max(1, len(natives) // _SHUFFLE_BUFFER_CHAINS)
    while True:
        for group in np.array_split(rng.permutation(len(natives)), groups):
            perturbed = [_add_noise(natives[i], rng.uniform(*_NOISE_RANGE), rng) for i in group]
            buffer = [
                np.concatenate(parts)
                for parts in zip(*map(describe_backbone, perturbed), strict=True)
            ]
            size = len(buffer[0])
            for rows in np.resize(
                rng.permutation(size), (max(1, size // _BATCH_SIZE), _BATCH_SIZE)
            ):
                yield Backbone(*(array[rows] for array in buffer))


def _compute_loss(weights: Weights, batch: Backbone) -> Array:
    outputs = predict_environment(weights, batch)
    one_hot_types = batch.types[:, None] == np.arange(len(LETTERS))
    pairs = (outputs.pair_type * one_hot_types[:, None] * batch.neighbor_weights[:, :, None]).sum()
    site = (outputs.site_type * one_hot_types).sum()
    window = (outputs.region * batch.regions).sum() + (outputs.burial * batch.burial).sum()
    return -(site + pairs / 12 + window) / _BATCH_SIZE


def _estimate_log_priors(natives: Sequence[Structure]) -> dict[str, np.ndarray]:
    """Return the log frequencies of the amino acids, Ramachandran regions and burial levels."""
    totals = [
        (
            np.bincount(backbone.types, minlength=len(LETTERS)),
            backbone.regions.sum(0),
            backbone.burial.sum(0),
        )
        for backbone in map(describe_backbone, natives)
    ]
    counts = [1 + np.sum(column, axis=0) for column in zip(*totals, strict=True)]
    names = ("chance_type", "chance_region", "chance_burial")
    return {name: np.log(count / count.sum()) for name, count in zip(names, counts, strict=True)}


def _fit_motif_axes(weights: Weights, natives: Sequence[Structure]) -> np.ndarray:
    """Return the principal axes of the network's embedding of tertiary contacts."""
    contacts = np.concatenate(
        [predict_environment(weights, describe_backbone(native)).contacts for native in natives]
    )
    return np.linalg.eigh(np.cov(contacts.T)).eigenvectors[:, -_MOTIF_COUNT:]


def _fit_atom_potentials(
    natives: Sequence[Structure], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return log odds against a reference state of untyped atoms (Samudrala & Moult 1998)."""
    pairs = np.zeros((packing.ATOM_TYPE_COUNT, packing.ATOM_TYPE_COUNT, packing.DISTANCE_KNOTS))
    occlusion = np.zeros((packing.ATOM_TYPE_COUNT, packing.OCCLUSION_KNOTS))
    angles = np.zeros(packing.ANGLE_SHAPE)
    for native in natives:
        packed = packing.describe_packing(_add_noise(native, 0.1, rng))
        _, _, cells, distance_fractions, angle_fractions = packing.bin_angles(packed)
        _accumulate_counts(angles, cells, angle_fractions, 1 - distance_fractions)
        _accumulate_counts(angles, cells + angles.shape[-1], angle_fractions, distance_fractions)
        _accumulate_counts(pairs, *packing.bin_distances(packed))
        _accumulate_counts(occlusion, *packing.bin_occlusion(packed))
    pairs += pairs.transpose(1, 0, 2)
    # The reference state preserves each type's neighbour count, which the burial potential models.
    by_type, by_distance = pairs.sum(axis=(1, 2)), pairs.sum(axis=(0, 1))
    reference_pairs = np.einsum("a,b,d->abd", by_type, by_type, by_distance) / pairs.sum() ** 2
    reference_occlusion = np.outer(occlusion.sum(axis=1), occlusion.sum(axis=0)) / occlusion.sum()
    # The reference is isotropic. The first and last knots have half the width.
    widths = np.r_[0.5, np.ones(angles.shape[-1] - 2), 0.5]
    reference_angles = angles.sum(axis=-1, keepdims=True) * widths / widths.sum()
    pair_odds, angle_odds = (
        _compute_log_odds(pairs, reference_pairs),
        _compute_log_odds(angles, reference_angles),
    )
    pair_odds[:, :, -1] = angle_odds[..., -1, :] = 0  # Continuous at the cutoff.
    return {
        "atom_pair_odds": pair_odds,
        "atom_angle_odds": angle_odds,
        "atom_cover_odds": _compute_log_odds(occlusion, reference_occlusion),
    }


def _compute_log_odds(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.log((counts + _PRIOR_COUNTS) / (reference + _PRIOR_COUNTS))


def _accumulate_counts(
    table: np.ndarray, cells: np.ndarray, fractions: np.ndarray, weight: np.ndarray | float = 1.0
) -> None:
    """Distribute each observation linearly between its two adjacent knots."""
    np.add.at(table.reshape(-1), cells, (weight * (1 - fractions)).astype(float))
    np.add.at(table.reshape(-1), cells + 1, (weight * fractions).astype(float))
