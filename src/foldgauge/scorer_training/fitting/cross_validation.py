"""Trains the final scorer, and for each fold a scorer that uses none of that fold's labels."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from foldgauge.networks.layers import Weights
from foldgauge.parallel import parallel_map, track_progress
from foldgauge.scorer_training.datasets.consensus_examples import build_consensus_examples
from foldgauge.scorer_training.datasets.decoy_sets import DecoySet
from foldgauge.scorer_training.datasets.out_of_fold import ALL_FOLDS, summarize_out_of_fold
from foldgauge.scorer_training.datasets.training_examples import DecoyLabeler, LabeledSet
from foldgauge.scorer_training.fitting.residues import fit_residue_networks, standardize_features
from foldgauge.scorer_training.fitting.rmsd import fit_rmsd
from foldgauge.scoring.ensemble import NetworkEnsemble
from foldgauge.scoring.scorer import Scorer


def train_chains(
    labeler: DecoyLabeler,
    sets: Sequence[DecoySet],
    fold_by_group: Mapping[str, int],
    eras: Mapping[str, str],
    *,
    networks: int,
    steps: int,
    rng: np.random.Generator,
) -> dict[int, Scorer]:
    """Return a single-chain scorer for each test fold, and the final one under `ALL_FOLDS`.

    Each network excludes two folds. To calibrate the scorer for fold A, fold B is predicted by the
    network that excluded both, so no label of A leaks into that scorer.

    `eras` maps each target ID to its predictor generation.
    """
    folds = [fold_by_group[decoy_set.group] for decoy_set in sets]
    labeled_sets = parallel_map(
        labeler, zip(sets, rng.spawn(len(sets)), strict=True), label="Features"
    )
    scalers = standardize_features(labeled_sets)
    pairs = list(combinations(sorted(set(folds)), 2))

    def fit_fold_pair(task: tuple[tuple[int, int], np.random.Generator]) -> list[Weights]:
        excluded_folds, task_rng = task
        training_sets = [
            protein
            for protein, fold in zip(labeled_sets, folds, strict=True)
            if fold not in excluded_folds
        ]
        return [
            fit_residue_networks(training_sets, scalers, steps, task_rng) for _ in range(networks)
        ]

    # Sequential without a cluster, since JAX already uses every core.
    fitted = parallel_map(
        fit_fold_pair, zip(pairs, rng.spawn(len(pairs)), strict=True), workers=1, label="Networks"
    )
    members = dict(zip(pairs, fitted, strict=True))
    table, consensus_tables = _build_out_of_fold_tables(
        sets, labeled_sets, folds, members, eras, rng
    )

    scorers = {}
    for view in track_progress([*sorted(set(folds)), ALL_FOLDS], "Calibration"):
        selected = [
            member for pair in pairs if view in (*pair, ALL_FOLDS) for member in members[pair]
        ]
        calibrate = partial(_fit_rmsd_head, view=view, steps=steps // 2, rng=rng)
        scorers[view] = Scorer(
            labeler.potentials,
            NetworkEnsemble(scalers, selected, {}),
            calibrate(table),
            calibrate(consensus_tables),
            probe=labeler.probe,
        )
    return scorers


def _build_out_of_fold_tables(
    sets: Sequence[DecoySet],
    labeled_sets: Sequence[LabeledSet],
    folds: Sequence[int],
    members: Mapping[tuple[int, int], list[Weights]],
    eras: Mapping[str, str],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the summaries of single models, and the summaries with agreement features."""
    tables = []
    consensus_tables: list[pd.DataFrame] = []
    for decoy_set, models, fold in track_progress(
        zip(sets, labeled_sets, folds, strict=True), "Held out", len(sets)
    ):
        out_of_fold_members = {sum(pair) - fold: members[pair] for pair in members if fold in pair}
        table = pd.DataFrame(
            summarize_out_of_fold(models, out_of_fold_members, eras[decoy_set.target_id], rng)
        ).assign(fold=fold)
        tables.append(table)
        consensus_tables += build_consensus_examples(
            table, [decoy.structure for decoy in decoy_set.decoys], rng
        )
    return pd.concat(tables, ignore_index=True), pd.concat(consensus_tables, ignore_index=True)


def _fit_rmsd_head(
    table: pd.DataFrame, view: int, steps: int, rng: np.random.Generator
) -> NetworkEnsemble:
    labels = ["decoy", "evidence", "weight", "era", "view", "fold", "rmsd", "gdt_ts"]
    names = [name for name in table if name not in labels]
    return fit_rmsd(table[table["view"] == view], names, steps, rng)
