"""Describes and labels a set of decoys, and groups its targets by homology."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.scoring.scorer import shipped_scorer
from foldgauge.structures.batch import build_table, map_models_by_file
from foldgauge.structures.compare import compute_matched_rmsd
from foldgauge.structures.describe import describe
from foldgauge.structures.matching.homology import (
    assign_homology_groups,
    find_homologous_structures,
)
from foldgauge.structures.native import Native
from foldgauge.structures.sources import LIMITS
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import find_natives, is_native

_MAX_LOGGED_PROBLEMS = 20

logger = logging.getLogger(__name__)


def describe_decoys(source: Path) -> pd.DataFrame:
    """Return one row per decoy, with its descriptors and `layout.LABEL_COLUMNS`."""
    natives = find_natives(source)
    if not any(is_native(file.name) for file in natives.files):
        raise InputError(
            f"data.source: {source} should hold TARGET/native.pdb beside each target's decoys, "
            "for several targets"
        )

    def select_function(file: str) -> Callable[[Structure], dict[str, Any]] | None:
        if (target_id := natives.find_target_id(file)) is None:
            return None
        return partial(_describe_decoy, target_id, Native(natives.by_target[target_id]))

    rows, problems = map_models_by_file(select_function, source, LIMITS)
    if not rows:
        cause = problems[0] if problems else f"{source} holds natives, but no decoys"
        raise InputError(f"data.source: {cause}")
    for problem in problems[:_MAX_LOGGED_PROBLEMS]:
        logger.warning("Skipped %s", problem)
    if problems:
        logger.warning("Skipped %d of %d decoys", len(problems), len(rows) + len(problems))

    table = build_table(rows, rows[0].value).sort_values(["file", "model"])
    target_ids = sorted(natives.by_target)
    structures = [natives.by_target[target_id] for target_id in target_ids]
    groups = assign_homology_groups(
        find_homologous_structures(structures, structures), target_ids, {}
    )
    group = table["target"].map(dict(zip(target_ids, groups, strict=True)))
    table["file"] = [file.removeprefix(f"{source}/") for file in table["file"]]
    # The shipped scorer was trained on the directories named `train`.
    in_train = table["file"].map(lambda file: "train" in (source.name, *PurePath(file).parts))
    table.insert(3, "homology_group", group)
    return table.assign(related_to_train=in_train.groupby(group).transform("any").astype(int))


def _describe_decoy(target_id: str, native: Native, structure: Structure) -> dict[str, Any]:
    row = {
        "target": target_id,
        "RMSD": compute_matched_rmsd(structure, native),
        **describe(structure),
    }
    with suppress(InputError):  # A decoy that the scorer rejects is still a training row.
        return row | {"scorer_rmsd": shipped_scorer().predict(structure).predicted_rmsd}
    return row | {"scorer_rmsd": np.nan}
