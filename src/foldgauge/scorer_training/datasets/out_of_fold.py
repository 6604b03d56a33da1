"""Summarizes training models with residue networks that excluded their homology group."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldgauge.networks.layers import Weights
from foldgauge.scorer_training.datasets.training_examples import (
    OVERCONFIDENT_PLDDT,
    LabeledModel,
    LabeledSet,
)
from foldgauge.scoring.domain_selection import select_reliable_residues
from foldgauge.scoring.heads.chains import summarize_chain
from foldgauge.scoring.heads.residues import (
    ESM,
    GEOMETRY,
    PLDDT,
    average_with_penalty,
    estimate_residue_error,
    predict_residue_logits,
)
from foldgauge.structures.metrics.superposition import compute_rmsd

ALL_FOLDS = -1
"""A pseudo-fold: the ensemble of all networks that excluded the protein."""

# Relative to 1 for a real decoy. Synthetic examples are used for fitting, not for calibration.
_NATIVE_WEIGHT, _DISTORTED_WEIGHT, _OVERCONFIDENT_WEIGHT, _PART_WEIGHT = 0.15, 0.05, 0.05, 0.3
_PART_ERROR_RANGE = (0.7, 4.0)  # Å: the range of `max_error` for trimmed parts
_MIN_PART_SIZE = 20  # residues


def _predict_logits(
    model: LabeledModel, members: Sequence[Weights], evidence: Sequence[str]
) -> np.ndarray:
    """Return (members, n, OUTPUT_COUNT) logits. Overconfident pLDDT is passed as pLDDT."""
    inputs = {
        PLDDT if source == OVERCONFIDENT_PLDDT else source: model.features[source].astype(
            np.float32
        )
        for source in evidence
    }
    return predict_residue_logits(members, model.types, inputs)


def _list_evidence_sets(model: LabeledModel) -> list[tuple[str, ...]]:
    """List the combinations of evidence that are available for `model`."""
    choices: list[tuple[str, ...]] = [(GEOMETRY,)]
    for source in (PLDDT, ESM):
        choices += [(*choice, source) for choice in choices if source in model.features]
    return choices


def summarize_out_of_fold(
    labeled_set: LabeledSet,
    members: Mapping[int, list[Weights]],
    era: str,
    rng: np.random.Generator,
) -> Iterator[dict[str, object]]:
    """Yield a row for each model, evidence set and `view`.

    `members` is keyed by the second fold that each network excluded, which is its `view`.
    """
    networks = [network for fold_members in members.values() for network in fold_members]
    # Decoys of one protein are correlated, so their total weight is the square root of their count.
    decoy_weight = len(labeled_set.decoys) ** 0.5 / (
        len(labeled_set.decoys) + len(labeled_set.cropped)
    )
    models: list[tuple[LabeledModel, int | None, float, str | None]]
    models = [(decoy, index, decoy_weight, era) for index, decoy in enumerate(labeled_set.decoys)]
    models += [(decoy, None, decoy_weight, era) for decoy in labeled_set.cropped]
    models += [(decoy, None, _DISTORTED_WEIGHT, None) for decoy in labeled_set.distorted]
    for model, index, weight, model_era in [
        *models,
        (labeled_set.native, None, _NATIVE_WEIGHT, None),
    ]:
        choices = _list_evidence_sets(model)
        trimmed = choices[rng.integers(len(choices))]
        if PLDDT in networks[0] and model_era and rng.random() < 0.25:
            choices.append(
                (*(source for source in trimmed if source != PLDDT), OVERCONFIDENT_PLDDT)
            )
        max_error = np.exp(rng.uniform(*np.log(_PART_ERROR_RANGE)))
        for evidence in choices:
            logits = _predict_logits(model, networks, evidence)
            visible = [PLDDT if source == OVERCONFIDENT_PLDDT else source for source in evidence]
            row: dict[str, object] = {
                "decoy": index,
                "evidence": "+".join(evidence),
                "gdt_ts": model.gdt_ts,
            }
            row |= {"weight": weight, "era": model_era}
            if OVERCONFIDENT_PLDDT in evidence:
                row |= {"decoy": None, "weight": 4 * _OVERCONFIDENT_WEIGHT * weight, "era": None}
            for view, view_logits in [
                (ALL_FOLDS, logits),
                *zip(members, np.split(logits, len(members)), strict=True),
            ]:
                quality = average_with_penalty(view_logits, model.penalty)
                summary = summarize_chain(model.points, quality, visible)
                yield row | summary | {"view": view, "rmsd": model.rmsd}
                if evidence == trimmed and (
                    part := _summarize_trimmed_part(model, quality, visible, max_error)
                ):
                    part_weight = _PART_WEIGHT * len(choices) * weight
                    yield (
                        row
                        | part
                        | {"view": view, "decoy": None, "era": None, "weight": part_weight}
                    )


def _summarize_trimmed_part(
    model: LabeledModel, quality: np.ndarray, evidence: Sequence[str], max_error: float
) -> dict[str, float] | None:
    """Summarize the residues that `trim` selects, unless they are all or too few."""
    selected = select_reliable_residues(
        estimate_residue_error(quality), np.zeros(len(quality)), max_error
    )
    resolved = selected & np.isfinite(model.true_points[:, 0])
    if selected.all() or resolved.sum() < _MIN_PART_SIZE:
        return None
    summary = summarize_chain(model.points[selected], quality[selected], evidence, selected.mean())
    return summary | {"rmsd": compute_rmsd(model.points[resolved], model.true_points[resolved])}
