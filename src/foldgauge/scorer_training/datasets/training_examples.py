"""Extracts the features and the labels of each training model."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from foldgauge.errors import InputError
from foldgauge.networks.layers import Weights
from foldgauge.scorer_training.datasets.decoy_sets import DecoySet
from foldgauge.scorer_training.datasets.distortions import distort_model
from foldgauge.scoring.confidence.plddt import find_plddt
from foldgauge.scoring.ensemble import stack_features
from foldgauge.scoring.features.esm import SequenceEmbedding, embed_chains, extract_esm_features
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.heads.residues import (
    ERROR_THRESHOLDS,
    ESM,
    GEOMETRY,
    LDDT,
    OUTPUT_COUNT,
    PLDDT,
    RESOLVED,
    WITHIN,
    extract_plddt_features,
)
from foldgauge.structures.compare import Comparison, compare
from foldgauge.structures.native import Native
from foldgauge.structures.residues import CA
from foldgauge.structures.structure import Structure

if TYPE_CHECKING:
    from foldgauge.scoring.features.language_model import LanguageModel

OVERCONFIDENT_PLDDT = "overconfident"
"""The key of `PLDDT` features from a synthetic pLDDT that overestimates the model."""
_MAX_CROP_FRACTION = 0.95  # Below this coverage by the native, a cropped copy is added.
_MIN_GDT_TO_DISTORT = 0.7


class LabeledModel(NamedTuple):
    """One model's features and true quality."""

    types: np.ndarray
    points: np.ndarray
    """(n, 3) Cα atoms."""
    true_points: np.ndarray
    """(n, 3) the native's Cα atoms; NaN for unresolved residues."""
    features: dict[str, np.ndarray]
    """At all scales, by evidence type."""
    penalty: np.ndarray
    labels: np.ndarray
    """(n, `OUTPUT_COUNT`); NaN where unknown."""
    rmsd: float
    gdt_ts: float


class LabeledSet(NamedTuple):
    """All models of one protein."""

    names: dict[str, list[str]]
    """The feature names, by evidence type."""
    native: LabeledModel
    decoys: list[LabeledModel]
    cropped: list[LabeledModel]
    """Decoys cropped to the native's residues, as CASP's assessors crop models to domains."""
    distorted: list[LabeledModel]


@dataclass(frozen=True)
class DecoyLabeler:
    """A picklable function that labels one decoy set."""

    potentials: Weights
    probe: Weights
    language: LanguageModel | None

    def __call__(self, task: tuple[DecoySet, np.random.Generator]) -> LabeledSet:
        """Label the decoys, their cropped copies, one distorted decoy and the native."""
        decoy_set, rng = task
        native, names = Native(decoy_set.native, nucleic_acids=False), {}

        def label_model(
            model: Structure, esm_output: SequenceEmbedding | None, plddt: np.ndarray | None
        ) -> LabeledModel:
            geometry = ModelGeometry(self.potentials, model)
            evidence = {GEOMETRY: geometry.features}
            evidence[OVERCONFIDENT_PLDDT] = extract_plddt_features(
                _sample_overconfident_plddt(geometry, plddt, rng)
            )
            if plddt is not None:
                evidence[PLDDT] = extract_plddt_features(plddt)
            if esm_output:
                evidence[ESM] = extract_esm_features(
                    self.potentials, self.probe, geometry, esm_output
                )
            names.update({source: list(values) for source, values in evidence.items()})
            features = {
                source: geometry.expand_scales(stack_features(values, names[source])).astype(
                    np.float16
                )
                for source, values in evidence.items()
            }
            comparison = compare(model, native)
            rows = comparison.native_rows
            true_points = np.where(rows[:, None] >= 0, decoy_set.native.ca[rows], np.nan)
            labels = _build_residue_labels(comparison)
            return LabeledModel(
                model.types,
                model.ca,
                true_points,
                features,
                geometry.penalty,
                labels,
                comparison.rmsd,
                comparison.gdt_ts,
            )

        decoys, cropped = [], []
        distorted: list[LabeledModel] = []
        for decoy in decoy_set.decoys:
            model, plddt = decoy.structure, find_plddt(decoy.structure)
            esm_output = embed_chains(self.language, model) if self.language else None
            decoys.append(label_model(model, esm_output, plddt))
            if (selected := decoy.comparison.native_rows >= 0).mean() < _MAX_CROP_FRACTION:
                model, plddt = model[selected], None if plddt is None else plddt[selected]
                esm_output = esm_output and _crop_embedding(esm_output, selected)
                cropped.append(label_model(model, esm_output, plddt))
            if decoy.comparison.gdt_ts > _MIN_GDT_TO_DISTORT and not distorted:
                with suppress(InputError):  # The distorted geometry may be impossible.
                    # Keep the original pLDDT, which overestimates the distorted model.
                    distorted.append(label_model(distort_model(model, rng), esm_output, plddt))
        return LabeledSet(
            names, label_model(decoy_set.native, None, None), decoys, cropped, distorted
        )


def _build_residue_labels(comparison: Comparison) -> np.ndarray:
    resolved = np.isfinite(comparison.residue_distance)
    labels = np.empty((len(resolved), OUTPUT_COUNT), dtype=np.float32)
    labels[:, LDDT], labels[:, RESOLVED] = comparison.residue_lddt, resolved
    within = comparison.residue_distance[:, None] <= ERROR_THRESHOLDS
    labels[:, WITHIN] = np.where(resolved[:, None], within, np.nan)
    return labels


def _crop_embedding(esm_output: SequenceEmbedding, selected: np.ndarray) -> SequenceEmbedding:
    """Approximate the output for the cropped sequence, without running the language model."""
    inside = selected[esm_output.pairs].all(axis=1)
    rows = np.cumsum(selected) - 1
    return SequenceEmbedding(
        esm_output.embedding[selected],
        rows[esm_output.pairs[inside]],
        esm_output.probabilities[inside],
    )


def _sample_overconfident_plddt(
    geometry: ModelGeometry, plddt: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Sample pLDDT of about 80 to 98, from the model's own pLDDT or from its burial."""
    if plddt is not None and rng.random() < 0.5:
        uncertainty = np.log(1.01 - plddt[:, CA])
    else:
        exposure = -geometry.features["cover"] / geometry.features["cover"].std()
        noise = rng.normal(0, rng.uniform(0.2, 3), len(exposure))
        uncertainty = gaussian_filter1d(exposure + noise, rng.uniform(0.3, 3))
        uncertainty += 2 * geometry.features["near_end"] ** 2
    uncertainty = (
        (uncertainty - np.median(uncertainty)) / (uncertainty.std() + 1e-6) * rng.uniform(0.1, 0.8)
    )
    values = np.clip(1.01 - np.exp(uncertainty + rng.uniform(np.log(0.03), np.log(0.2))), 0.3, 0.99)
    return np.where(geometry.structure.present, values[:, None], np.nan)
