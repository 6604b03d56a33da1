"""Estimates an entry's validation metrics, which select the default model, from training rows."""

import math
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.evaluation.assess import compute_all_metrics
from foldgauge.evaluation.binary import BinaryPredictions
from foldgauge.models.trained import Point
from foldgauge.study.checkpoints import Checkpoints
from foldgauge.study.params import SplitProtocol
from foldgauge.study.trainer import Selection, Trainer
from foldgauge.tables.dataset import Split
from foldgauge.tables.split import split_folds

_MIN_SCORED_ROWS = 1000  # Fewer rank the models too noisily, so folds replace the holdout.
_FOLD_COUNT = 5
# Below this, a full fit is cheap and a shortened one is not representative.
_QUICK_VALIDATION_MIN_ROWS = 10_000


class ValidationResult(NamedTuple):
    """The scores of an entry on rows that neither its fit nor its search saw."""

    scores: dict[Point, list[dict[str, float]]]  # for each fold
    binary: dict[Point, BinaryPredictions]  # pooled over the folds, for Platt scaling
    overrides: dict[str, Any]  # the entry's `validation`, if it applied


def validate_entry(
    trainer: Trainer, split: Split, selection: Selection, checkpoints: Checkpoints
) -> ValidationResult:
    """Score the entry on the validation rows, or on folds of a small table's training rows.

    A search is repeated without the scored rows, since the best of many trials is biased on them.
    """
    is_quick = not trainer.entry.search and len(split.fitting) >= _QUICK_VALIDATION_MIN_ROWS
    overrides = trainer.entry.validation if is_quick else {}
    jobs = [
        (fold, selection, trainer.tune(fold, selection, checkpoints.map).best_params | overrides)
        for fold in _create_folds(trainer, split) or [_create_holdout(trainer, split)]
    ]
    in_pairs = len(jobs) > 1 and trainer.fits_in_pairs and not trainer.params.dask
    results = checkpoints.map(partial(_evaluate_fold, trainer), jobs, "validation", in_pairs)
    scores, binary = {}, {}
    for point in trainer.points:
        scores[point] = [result[point]["metrics"] for result in results]
        if "y_score" in results[0][point]:
            y_true, y_pred, y_score = (
                np.concatenate([result[point][key] for result in results])
                for key in ("y_true", "y_pred", "y_score")
            )
            binary[point] = BinaryPredictions(y_true, y_pred, y_score, None)
    return ValidationResult(scores, binary, overrides)


def _create_folds(trainer: Trainer, split: Split) -> list[Split]:
    """Return enough folds of the training rows to score `_MIN_SCORED_ROWS`, if they are needed."""
    if len(split.validation) >= _MIN_SCORED_ROWS:
        return []
    try:
        folds = _split_subset(trainer, split.training, trainer.params.split.protocol)
    except InputError:  # There are too few rows or groups.
        return []
    return folds[: math.ceil(_MIN_SCORED_ROWS * _FOLD_COUNT / len(split.training))]


def _create_holdout(trainer: Trainer, split: Split) -> Split:
    """Return a split whose test rows are the validation rows, with other ones for a search."""
    fitting, validation = split.fitting, split.validation[:0]
    if trainer.entry.search:
        try:
            inner = _split_subset(trainer, split.fitting, trainer.params.split.protocol)[0]
        except InputError:  # There are too few groups.
            inner = _split_subset(trainer, split.fitting, "random", fold_count=2)[0]
        fitting, validation = inner.training, inner.test
    return Split(fitting, validation, split.validation, trainer.dataset.groups[split.validation])


def _split_subset(
    trainer: Trainer, rows: np.ndarray, protocol: SplitProtocol, fold_count: int = _FOLD_COUNT
) -> list[Split]:
    """Return the folds of `rows`, as indices into the whole dataset."""
    dataset, params = trainer.dataset, trainer.params
    arrays = {
        field.name: value[rows]
        for field in fields(dataset)
        if isinstance(value := getattr(dataset, field.name), np.ndarray) and field.name != "names"
    }
    folds = split_folds(
        replace(dataset, **arrays),
        protocol,
        params.seed,
        fold_count,
        validation_fraction=params.split.validation_fraction,
    )
    return [
        Split(rows[fold.fitting], rows[fold.validation], rows[fold.test], fold.test_blocks)
        for fold in folds
    ]


def _evaluate_fold(
    trainer: Trainer, job: tuple[Split, Selection, dict[str, Any]]
) -> dict[Point, dict[str, Any]]:
    fold, selection, overrides = job
    model = trainer.fit(fold.training, selection, overrides)
    results: dict[Point, dict[str, Any]] = {}
    for point, data in trainer.evaluate_rows(model, fold.test).items():
        results[point] = {"metrics": compute_all_metrics(data, trainer.options)}
        if data.binary is not None and data.binary.probability is None:
            arrays = data.binary._asdict()
            results[point] |= {key: arrays[key].tolist() for key in ("y_true", "y_pred", "y_score")}
    return results
