"""Tabulates each decoy's predicted and true quality, with the pLDDT baselines."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foldgauge.records import Record
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.datasets.decoy_sets import Decoy, DecoySet
from foldgauge.scoring.assessment import Assessment
from foldgauge.scoring.confidence.plddt import ConfidenceMode
from foldgauge.scoring.domain_selection import MAX_ERROR, select_reliable_residues
from foldgauge.scoring.features.backbone import get_chain_indices
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.heads.consensus import add_consensus
from foldgauge.scoring.scorer import Scorer
from foldgauge.structures.geometry import compute_gyration_radius
from foldgauge.structures.metrics.superposition import compute_rmsd
from foldgauge.structures.residues import CA

if TYPE_CHECKING:
    from foldgauge.scoring.features.language_model import LanguageModel

DEFAULT, NO_CONFIDENCE = "default", "--confidence none"
ESM_ONLY, CONSENSUS = "--confidence none --esm", "--consensus"
_SETTINGS: dict[str, tuple[ConfidenceMode, bool]] = {
    DEFAULT: ("auto", False),
    NO_CONFIDENCE: ("none", False),
    "--esm": ("auto", True),
    ESM_ONLY: ("none", True),
}
_MIN_TRIMMED_RESIDUES = 20  # resolved residues; the RMSD of fewer is uninformative


def predict_decoys(
    scorer: Scorer, language: LanguageModel | None, decoy_set: DecoySet
) -> Iterator[dict[str, Any]]:
    """Yield a row for each decoy and setting. Complexes are scored without the language model."""
    language = None if decoy_set.is_complex else language
    settings = {name: options for name, options in _SETTINGS.items() if language or not options[1]}
    results: dict[str, list[Assessment]] = {name: [] for name in settings}
    plddts = []
    for decoy in decoy_set.decoys:
        geometry = ModelGeometry(scorer.potentials, decoy.structure)
        for name, (confidence, esm) in settings.items():
            residues = scorer.predict_residues(geometry, confidence, language if esm else None)
            results[name].append(scorer.assess_model(residues, confidence))
            if name == DEFAULT:
                plddts.append(residues.plddt)
    models = [decoy.structure for decoy in decoy_set.decoys]
    if len(models) > 1:
        results[CONSENSUS] = add_consensus(scorer.consensus, models, results[DEFAULT], workers=1)
    labels = {"target": decoy_set.target_id, "group": decoy_set.group, "source": decoy_set.source}
    for setting, assessments in results.items():
        for decoy, assessment, plddt in zip(decoy_set.decoys, assessments, plddts, strict=True):
            row = labels | {"decoy": decoy.name, "setting": setting} | _get_reference_columns(decoy)
            row |= _get_prediction_columns(assessment) | _evaluate_residue_lddt(
                decoy, assessment.residue_lddt, "residue"
            )
            if plddt is not None:
                row |= _evaluate_plddt(decoy, plddt)
                row |= (
                    _evaluate_trimmed_part(decoy, decoy_set, assessment, plddt)
                    if setting == DEFAULT
                    else {}
                )
            yield row


def _get_reference_columns(decoy: Decoy) -> dict[str, float]:
    comparison = decoy.comparison
    return {
        **{name: getattr(comparison, name) for name in ("rmsd", "gdt_ts", "lddt")},
        "dockq": comparison.docking.dockq if comparison.docking else np.nan,
        "chains": len(decoy.structure.chain_rows),
        "radius": compute_gyration_radius(decoy.structure.ca),
    }


def _get_prediction_columns(assessment: Assessment) -> dict[str, Any]:
    return assessment.get_scores() | {
        "probability_below": assessment.probability_below(),
        "evidence": "+".join(assessment.evidence),
        **{name: getattr(assessment, name) for name in ("consensus", "predicted_dockq", "iptm")},
    }


def _evaluate_residue_lddt(decoy: Decoy, predicted: np.ndarray, name: str) -> dict[str, float]:
    true_lddt, values = pd.Series(decoy.comparison.residue_lddt), pd.Series(predicted)
    varies = values[true_lddt.notna()].nunique() > 1 and true_lddt.nunique() > 1
    return {
        f"{name}_pearson": true_lddt.corr(values) if varies else np.nan,
        f"{name}_error": (true_lddt - values).abs().mean(),
    }


def _evaluate_plddt(decoy: Decoy, plddt: np.ndarray) -> dict[str, float]:
    """Evaluate both the residue's mean pLDDT and its Cα pLDDT as baselines."""
    by_residue = np.nanmean(plddt, axis=1)
    return (
        {"plddt": by_residue.mean()}
        | _evaluate_residue_lddt(decoy, by_residue, "plddt")
        | _evaluate_residue_lddt(decoy, plddt[:, CA], "ca_plddt")
    )


def _evaluate_trimmed_part(
    decoy: Decoy, decoy_set: DecoySet, assessment: Assessment, plddt: np.ndarray
) -> dict[str, float]:
    """Measure the true RMSD of `trim`'s selection, and of equally many residues by pLDDT.

    Both selections are restricted to resolved residues, so that their sizes are equal.
    """
    model, native_rows = decoy.structure, decoy.comparison.native_rows
    resolved = np.flatnonzero(native_rows >= 0)
    selected = resolved[
        select_reliable_residues(assessment.residue_error, get_chain_indices(model), MAX_ERROR)[
            resolved
        ]
    ]
    if len(selected) < _MIN_TRIMMED_RESIDUES:
        return {}

    def measure_rmsd(rows: np.ndarray) -> float:
        return compute_rmsd(model.ca[rows], decoy_set.native.ca[native_rows[rows]])

    return {
        "trimmed_share": len(selected) / len(resolved),
        "trimmed_rmsd": measure_rmsd(selected),
        "plddt_trimmed_rmsd": measure_rmsd(
            resolved[np.argsort(-plddt[resolved, CA])[: len(selected)]]
        ),
    }


def write_predictions(rows: Iterable[dict[str, Any]], split: str, seconds: float) -> None:
    """Write the rows of one split as a record."""
    table = pd.DataFrame(rows).round(4)
    details = table.astype(object).where(table.notna(), None).to_dict("list")
    record = Record(kind="predictions", name=split, seconds={"all": seconds}, details=details)
    record.write(workspace.PREDICTIONS / f"{split}.json")
