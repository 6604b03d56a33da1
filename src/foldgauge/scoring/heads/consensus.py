"""Rescores the models of one protein by their agreement: incorrect models rarely agree."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from foldgauge.errors import InputError
from foldgauge.parallel import parallel_map
from foldgauge.scoring.assessment import Assessment, from_log_rmsd, to_log_rmsd
from foldgauge.scoring.ensemble import NetworkEnsemble
from foldgauge.scoring.heads.chains import predict_rmsd_quantiles
from foldgauge.structures.compare import compute_dockq, find_matched_rows
from foldgauge.structures.geometry import estimate_globular_radius
from foldgauge.structures.metrics.superposition import compute_gdt_and_tm, compute_rmsd
from foldgauge.structures.native import Native
from foldgauge.structures.structure import Structure

CONSENSUS = "consensus"
_MODELS_PER_TASK = 50
_MIN_PARALLEL_MODELS = 500  # For fewer, loading the kernels in each worker dominates the time.
_TEMPERATURE = 0.1  # A reference whose score is lower by this has 1/e of the weight.
AGREEMENT_WEIGHT = 0.75
_MAX_REFERENCES = 40  # Keeps the number of comparisons linear in the number of models.


def add_consensus(
    networks: NetworkEnsemble | None,
    models: Sequence[Structure],
    assessments: Sequence[Assessment],
    is_eligible: Sequence[bool] | None = None,
    workers: int | None = None,
    originals: Sequence[int] | None = None,
) -> list[Assessment]:
    """Return the assessments of one protein's models, with `consensus` set.

    With `networks`, a single chain's RMSD is predicted again too. With fewer than two models for
    which `is_eligible` is true, the scores are unchanged. `originals` maps each model to the index
    of the one that represents its coordinates, so that duplicates do not count as agreement.
    """
    predicted = np.array([assessment.rank_score for assessment in assessments])
    original_indices = np.arange(len(models)) if originals is None else np.array(originals)
    candidates = np.unique(
        original_indices if is_eligible is None else original_indices[np.array(is_eligible)]
    )
    best_indices = candidates[select_references(predicted[candidates])]
    if len(best_indices) < 2:
        return [replace(assessment, consensus=assessment.rank_score) for assessment in assessments]
    references = [models[index] for index in best_indices]
    changes: list[dict] = [
        {"evidence": (*assessment.evidence, CONSENSUS)} for assessment in assessments
    ]
    if assessments[0].interfaces:
        similarity = _compare_in_parallel(_compute_dockq_matrix, models, references, workers)
    else:
        similarity, distances = compare_chain_models(models, references, workers)
        if networks:
            gdt = np.array([assessment.summary["gdt"] for assessment in assessments])
            features = extract_agreement_features(
                similarity, distances, gdt, best_indices, original_indices
            )
            for index, assessment in enumerate(assessments):
                summary = assessment.summary | {
                    name: values[index] for name, values in features.items()
                }
                changes[index]["rmsd_quantiles"] = _blend_quantiles(
                    assessment, predict_rmsd_quantiles(networks, summary)
                )
    scores = blend_consensus_score(similarity, predicted, best_indices)
    return [
        replace(assessment, consensus=float(score), **change)
        for assessment, score, change in zip(assessments, scores, changes, strict=True)
    ]


def _blend_quantiles(initial: Assessment, revised: np.ndarray) -> np.ndarray:
    """Weight the initial quantiles by P(RMSD < 2 Å): agreement adds little for accurate models."""
    weight = initial.probability_below()
    return from_log_rmsd(
        weight * to_log_rmsd(initial.rmsd_quantiles) + (1 - weight) * to_log_rmsd(revised)
    )


def compare_chain_models(
    models: Sequence[Structure], references: Sequence[Structure], workers: int | None = None
) -> np.ndarray:
    """Return GDT_TS and RMSD in Å, with shape (2, models, references)."""
    return np.moveaxis(
        _compare_in_parallel(_compute_gdt_rmsd_matrix, models, references, workers), -1, 0
    )


def _compare_in_parallel(
    measure: Callable[[Sequence[Structure], Sequence[Structure]], np.ndarray],
    models: Sequence[Structure],
    references: Sequence[Structure],
    workers: int | None,
) -> np.ndarray:
    tasks = [
        models[start : start + _MODELS_PER_TASK]
        for start in range(0, len(models), _MODELS_PER_TASK)
    ]
    workers = 1 if len(models) < _MIN_PARALLEL_MODELS else workers
    return np.concatenate(
        parallel_map(partial(measure, references), tasks, workers=workers, label="Consensus")
    )


def _compute_gdt_rmsd_matrix(
    references: Sequence[Structure], models: Sequence[Structure]
) -> np.ndarray:
    return np.array(
        [[_compare_pair(model, reference) for reference in references] for model in models]
    )


def _compare_pair(model: Structure, reference: Structure) -> tuple[float, float]:
    moving, fixed = model.ca, reference.ca
    if model.sequence != reference.sequence:
        try:
            rows, reference_rows = find_matched_rows(model, reference)
        except InputError:  # Disjoint domains of one protein count as unrelated folds.
            return 0.0, 2 * estimate_globular_radius(len(model))
        moving, fixed = moving[rows], fixed[reference_rows]
    moving, fixed = np.ascontiguousarray(moving), np.ascontiguousarray(fixed)
    return compute_gdt_and_tm(moving, fixed, len(reference), seeds=4)[0], compute_rmsd(
        moving, fixed
    )


def _compute_dockq_matrix(
    references: Sequence[Structure], models: Sequence[Structure]
) -> np.ndarray:
    """Return the (models, references) DockQ, which is 0 for a reference without an interface."""
    scores = np.zeros((len(models), len(references)))
    for column, reference in enumerate(map(partial(Native, nucleic_acids=False), references)):
        for row, model in enumerate(models):
            with suppress(InputError):
                docking = compute_dockq(model, reference)
                scores[row, column] = docking.dockq if docking else 0
    return scores


def select_references(predicted: np.ndarray) -> np.ndarray:
    """Return the indices of the models with the highest `predicted` GDT_TS or DockQ."""
    return np.argsort(-predicted, kind="stable")[:_MAX_REFERENCES]


def blend_consensus_score(
    similarity: np.ndarray, predicted: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Blend `predicted` with the weighted mean of the (models, references) `similarity`."""
    expected = np.average(similarity, axis=1, weights=np.exp(predicted[references] / _TEMPERATURE))
    return predicted + AGREEMENT_WEIGHT * (expected - predicted)


def extract_agreement_features(
    gdt: np.ndarray,
    rmsd: np.ndarray,
    predicted: np.ndarray,
    references: np.ndarray,
    originals: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Summarize the (models, references) GDT_TS and RMSD matrices of two or more models."""
    others = (np.arange(len(predicted)) if originals is None else originals)[:, None] != references
    weights = others * np.exp(predicted[references] / _TEMPERATURE)
    weights /= weights.sum(axis=1, keepdims=True)
    distances = to_log_rmsd(rmsd)
    mean_distance = (weights * distances).sum(axis=1)
    return {
        "agreement": (weights * gdt).sum(axis=1),
        "distance": mean_distance,
        "distance_to_nearest": np.where(others, distances, np.inf).min(axis=1),
        "distance_to_best": np.take_along_axis(distances, weights.argmax(1)[:, None], 1)[:, 0],
        "distance_among_others": weights @ mean_distance[references],
        "gdt_of_others": weights @ predicted[references],
        "lead_of_others": weights @ predicted[references] - predicted,
        "others": np.log(others.sum(axis=1)),
    }
