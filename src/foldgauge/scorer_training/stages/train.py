"""Trains the scorer, and predicts each training decoy out of fold."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd

from foldgauge.parallel import on_cluster, parallel_map
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.datasets.decoy_sets import DecoySet, assign_folds
from foldgauge.scorer_training.datasets.out_of_fold import ALL_FOLDS
from foldgauge.scorer_training.datasets.training_examples import DecoyLabeler
from foldgauge.scorer_training.fitting.cross_validation import train_chains
from foldgauge.scorer_training.fitting.interfaces import fit_confidence, fit_interfaces
from foldgauge.scorer_training.report.predictions import predict_decoys, write_predictions
from foldgauge.scoring.features.language_model import LanguageModel
from foldgauge.scoring.scorer import Scorer


def main() -> None:
    """Write the scorer and its cross-validation predictions."""
    params, start_time = workspace.load_scorer_params(), time.perf_counter()
    sets, settings = joblib.load(workspace.TRAIN_SETS), params.quality
    language = LanguageModel.open(params.language.model) if params.language.model else None
    labeler = DecoyLabeler(
        dict(np.load(workspace.POTENTIALS)), dict(np.load(workspace.PROBE)), language
    )
    era_by_source = {source: era for era, sources in settings.eras.items() for source in sources}
    eras = {
        decoy_set.target_id: era_by_source.get(decoy_set.source, "servers") for decoy_set in sets
    }
    chains = [decoy_set for decoy_set in sets if not decoy_set.is_complex]
    complexes = [decoy_set for decoy_set in sets if decoy_set.is_complex]
    fold_by_group = assign_folds(chains, settings.folds)
    rng = np.random.default_rng(params.seed)
    with on_cluster(params.dask):
        scorers = train_chains(
            labeler,
            chains,
            fold_by_group,
            eras,
            networks=settings.networks,
            steps=settings.steps,
            rng=rng,
        )
        if complexes:
            fold_by_group |= assign_folds(complexes, settings.folds)
            scorers = _add_interface_heads(scorers, complexes, fold_by_group, params, rng)
        scorers[ALL_FOLDS].save(workspace.SCORER)

        def predict_fold(fold: int) -> list[dict[str, object]]:
            held_out = [
                decoy_set
                for decoy_set in sets
                if decoy_set.decoys and fold_by_group[decoy_set.group] == fold
            ]
            return [
                row
                for decoy_set in held_out
                for row in predict_decoys(scorers[fold], language, decoy_set)
            ]

        by_fold = parallel_map(predict_fold, range(settings.folds), label="Cross-validation")
    rows = [row | {"era": eras[row["target"]]} for rows in by_fold for row in rows]
    write_predictions(rows, "cross_validation", time.perf_counter() - start_time)


def _add_interface_heads(
    scorers: Mapping[int, Scorer],
    complexes: Sequence[DecoySet],
    fold_by_group: Mapping[str, int],
    params: workspace.ScorerParams,
    rng: np.random.Generator,
) -> dict[int, Scorer]:
    poses = pd.read_parquet(workspace.POSES)
    folds = poses["target"].map(
        {decoy_set.target_id: fold_by_group[decoy_set.group] for decoy_set in complexes}
    )
    test_ids = [decoy_set.target_id for decoy_set in joblib.load(workspace.TEST_SETS)]
    excluded_ids = [*test_ids, *params.interfaces.confidence_without]
    confidence = fit_confidence(params.interfaces.confidence, excluded_ids)
    return {
        fold: replace(
            scorer,
            interfaces=fit_interfaces(
                poses[folds != fold], confidence, params.interfaces.steps, rng
            ),
        )
        for fold, scorer in scorers.items()
    }
