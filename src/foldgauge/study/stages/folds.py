"""Creates the cross-validation splits, and selects the features within each."""

import json
from functools import partial

from foldgauge.atomic_io import write_text
from foldgauge.study.layout import Study, read_derived_file


def main() -> None:
    """Write each fold's split and selection. Without `evaluation.folds`, there are none."""
    study = Study()
    params, evaluation = study.params, study.params.evaluation
    write_text(study.get_fold_path(0).with_name("count"), f"{evaluation.n_splits}\n")
    if not evaluation.folds:
        return
    # These imports are slow, and only cross-validation needs them.
    from foldgauge.parallel import on_cluster
    from foldgauge.study.checkpoints import Checkpoints
    from foldgauge.study.feature_selection.selection import select_features
    from foldgauge.tables.dataset import Dataset
    from foldgauge.tables.split import split_folds

    dataset = read_derived_file(Dataset.load, study.dataset)
    splits = split_folds(
        dataset,
        params.split.protocol,
        params.seed,
        evaluation.folds,
        evaluation.repeats,
        params.split.validation_fraction,
    )
    settings = [
        params.seed,
        dataset.compute_digest(),
        dataset.features,
        params.weighting.model_dump(),
    ]
    checkpoints = Checkpoints(study.checkpoints / "folds", __name__, settings)
    with on_cluster(params.dask):
        select_in_fold = partial(
            select_features, dataset, params.weighting, study.get_tasks(), params.seed
        )
        selections = checkpoints.map(select_in_fold, splits, "folds")
    for index, (split, selection) in enumerate(zip(splits, selections, strict=True)):
        split.save(study.get_fold_path(index))
        write_text(study.get_fold_selection_path(index), json.dumps(selection, indent=1))
    checkpoints.discard_others()
