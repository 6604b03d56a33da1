"""Ranks the scored models of one target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from foldgauge.scoring import samples
from foldgauge.scoring.assessment import Assessment
from foldgauge.scoring.scorer import AnyScorer
from foldgauge.structures.batch import ModelResult
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import is_native


class ScoredModel(NamedTuple):
    """A model's coordinates, with its assessment."""

    trace: Structure
    prediction: Assessment


type IdentifiedModel = tuple[ModelResult[ScoredModel], samples.SampleIdentity]


def rank_target(
    models: Sequence[IdentifiedModel], consensus_scorer: AnyScorer | None, workers: int | None
) -> list[IdentifiedModel]:
    """Return one model per sample, best first, with the consensus if its scorer is given.

    Low confidence lowers a score, so a model that lacks its peers' confidence ranks after them.
    """
    results, identities = zip(*_drop_copies(models), strict=True)
    traces, predictions = zip(*(result.value for result in results), strict=True)
    is_experimental = [
        is_native(result.file) or bool(trace.origin and trace.origin.experimental)
        for result, trace in zip(results, traces, strict=True)
    ]
    missing = samples.find_missing_confidence(predictions, is_experimental)
    scores = samples.get_comparable_scores(predictions)

    def sort_indices() -> list[int]:
        return sorted(range(len(results)), key=lambda index: (len(missing[index]), -scores[index]))

    if consensus_scorer:
        from foldgauge.scoring.heads import consensus  # Importing Numba is slow.

        is_eligible = [not is_native(result.file) for result in results]
        is_complete = [flag and not names for flag, names in zip(is_eligible, missing, strict=True)]
        best_by_fingerprint: dict[bytes, int] = {}
        for index in sort_indices():
            best_by_fingerprint.setdefault(identities[index].fingerprint, index)
        revised = consensus.add_consensus(
            consensus_scorer.consensus,
            traces,
            predictions,
            is_complete if sum(is_complete) > 1 else is_eligible,
            workers,
            [best_by_fingerprint[identity.fingerprint] for identity in identities],
        )
        predictions = tuple(revised)
        scores = [
            entry.consensus + (1 - consensus.AGREEMENT_WEIGHT) * (score - entry.rank_score)
            for entry, score in zip(predictions, scores, strict=True)
        ]
    ranked = []
    for index in sort_indices():
        notes = []
        # Detached chains have no interface to which confidence could apply.
        if missing[index] and predictions[index].rank_score > 0:
            notes = [f"no {' or '.join(missing[index])}: ranked after the models that have it"]
        ranked.append(
            (_revise_result(results[index], predictions[index], notes), identities[index])
        )
    return ranked


def _drop_copies(models: Sequence[IdentifiedModel]) -> list[IdentifiedModel]:
    identities = [identity for _, identity in models]
    copies = samples.find_copies(identities, [result.value.prediction for result, _ in models])
    copies = {index: copies[index] for index in copies if not is_native(models[index][0].file)}
    notes = samples.describe_copies(identities, copies)
    return [
        (_revise_result(result, result.value.prediction, notes.get(index, [])), identity)
        for index, (result, identity) in enumerate(models)
        if index not in copies
    ]


def _revise_result(
    result: ModelResult[ScoredModel], prediction: Assessment, notes: Sequence[str]
) -> ModelResult[ScoredModel]:
    if notes:
        prediction = replace(prediction, notes=(*prediction.notes, *notes))
    return result._replace(value=result.value._replace(prediction=prediction))
