"""Compares ranked models with their native structures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.structures.batch import map_models_by_file
from foldgauge.structures.compare import compare
from foldgauge.structures.matching.chain_mapping import match_residues
from foldgauge.structures.native import Native
from foldgauge.structures.structure import Structure
from foldgauge.views.files import ModelFiles, ModelKey, ProgressCallback

_COLUMNS = ["true_rmsd", "true_gdt", "true_lddt", "true_dockq"]
_MIN_IDENTITY = 0.5  # Chains of equal length and fold are matched regardless of sequence.


class NativeComparison(NamedTuple):
    """The natives of a ranking, and its models' true metrics."""

    natives: Mapping[int, Native]
    """Keyed by target; a target without a matching native is omitted."""
    table: pd.DataFrame
    """One row per row of the ranking."""
    candidates: list[Structure]
    """All natives that were given, including the unused ones."""
    candidate_indices: Mapping[int, int]
    """By target, the index of its native in `candidates`."""


def compare_with_natives(
    files: ModelFiles,
    ranked: pd.DataFrame,
    natives: Sequence[Structure],
    progress_callback: ProgressCallback | None,
    workers: int | None = None,
) -> NativeComparison:
    """Compare each target's models with the native that has the most identical residues."""
    indices = {}
    for top_row in ranked[ranked["rank"] == 1].itertuples():
        model = files.load_structure(ModelKey(top_row.file, top_row.model))
        identical_counts = [_count_identical_residues(model, native) for native in natives]
        if any(identical_counts):
            indices[top_row.target] = identical_counts.index(max(identical_counts))
    by_target = {target: Native(natives[index]) for target, index in indices.items()}
    if not by_target:
        raise InputError("the native's sequence matches none of the models")
    # Sorted by file, so that a multi-model file is decompressed only once.
    rows = ranked.reset_index(drop=True).sort_values(["file", "model"])
    rows = rows[rows["target"].isin(list(by_target))]
    metric_functions = {
        target: partial(_compute_metrics, native) for target, native in by_target.items()
    }
    entries = (  # named by row index
        files.create_entry(ModelKey(row.file, row.model))._replace(name=str(row.Index))
        for row in rows.itertuples()
    )
    # A model that can't be matched to its native keeps NaN metrics.
    results, _ = map_models_by_file(
        lambda name: metric_functions[ranked["target"].iat[int(name)]],
        entries,
        files.limits,
        workers,
        progress_callback,
        Counter(),
    )
    metrics = np.full((len(ranked), len(_COLUMNS)), np.nan)
    for name, _number, values in results:
        metrics[int(name)] = values
    table = pd.DataFrame(metrics, ranked.index, _COLUMNS)
    table = table.dropna(axis="columns", how="all")
    return NativeComparison(by_target, table, list(natives), indices)


def _compute_metrics(native: Native, model: Structure) -> tuple[float, ...]:
    comparison = compare(model, native)
    return (
        comparison.rmsd,
        comparison.gdt_ts,
        comparison.lddt,
        comparison.docking.dockq if comparison.docking else np.nan,
    )


def _count_identical_residues(model: Structure, native: Structure) -> int:
    rows, native_rows = match_residues(model, native).T
    identical_count = int((model.types[rows] == native.types[native_rows]).sum())
    return identical_count if identical_count > _MIN_IDENTITY * len(rows) else 0
