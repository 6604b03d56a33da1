"""Measures what feature weighting is worth: all features against selected and weighted ones."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldgauge.atomic_io import write_text
from foldgauge.records import Record
from foldgauge.study.checkpoints import Checkpoints
from foldgauge.study.feature_selection.feature_sets import (
    build_feature_sets,
    compare_feature_sets,
    sample_rows,
)
from foldgauge.study.feature_selection.objectives import NeighborError
from foldgauge.study.feature_selection.selection import FeatureSelector, build_weight_metrics
from foldgauge.study.layout import Study, read_derived_file
from foldgauge.study.params import ModelEntry
from foldgauge.study.trainer import Selection, Trainer
from foldgauge.tables.dataset import Dataset, Split

_QUICK_MODELS = {
    "regression": {
        "quick_knn": {"estimator": "sklearn.neighbors.KNeighborsRegressor"},
        "quick_svm": {
            "estimator": "foldgauge.models.svm.SupportVectorRegressor",
            "params": {"max_rows": 4000},
            "standardize": "both",
        },
        "quick_forest": {
            "estimator": "foldgauge.models.forest.ForestRegressor",
            "params": {"n_estimators": 30},
        },
    },
    "classification": {
        "quick_knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier"},
        "quick_svm": {
            "estimator": "foldgauge.models.svm.SupportVectorClassifier",
            "params": {"max_rows": 4000},
        },
        "quick_forest": {
            "estimator": "foldgauge.models.forest.ForestClassifier",
            "params": {"n_estimators": 30},
        },
    },
}
_QUICK_MAX_ROWS = 40_000  # of each partition
# An evaluation of `neighbors` costs time in proportion to the features, so its budget is capped.
_MIN_EVALUATIONS, _MAX_EVALUATIONS, _MAX_FEATURE_EVALUATIONS = 200, 1000, 100_000

logger = logging.getLogger(__name__)


def main() -> None:
    """Write a record for each task, unless the comparison is turned off."""
    study = Study()
    settings = study.params.weighting
    for path in study.feature_sets.glob("*.json"):
        path.unlink()
    write_text(study.feature_sets / "models", f"{settings.models}\n")  # DVC needs an output.
    if "none" in (settings.objective, settings.models):
        return
    dataset = read_derived_file(Dataset.load, study.dataset)
    split = read_derived_file(Split.load, study.get_split_path())
    for task in study.get_tasks():
        _build_record(study, dataset, split, task).write(study.feature_sets / f"{task}.json")


def _build_record(study: Study, dataset: Dataset, split: Split, task: str) -> Record:
    settings = study.params.weighting
    absolute, neighbors = (
        _find_weights(study, dataset, split, task, name) for name in ("absolute", "neighbors")
    )
    feature_sets = build_feature_sets(absolute, neighbors)
    quick_split, results = _limit_rows(split, study.params.seed), []
    for name, entry in _QUICK_MODELS[task].items():
        trainer = Trainer(study, task, name, ModelEntry.model_validate(entry))
        results += _label_rows(
            task, name, compare_feature_sets(trainer, (task, quick_split, feature_sets))
        )
    if settings.models == "all":
        results += _compare_entries(study, task, split, feature_sets)
    options = settings.model_dump(include={"max_evaluations", "models"})
    return Record(
        kind="feature_sets",
        name=f"feature_sets.{task}",
        params=Record.read(study.cleaning).params
        | {"task": task, "weighting": options | {"method": getattr(settings, task)}},
        metrics=build_weight_metrics(neighbors)
        | {f"{row['model']}.{row['features']}": row["error"] for row in results if "error" in row},
        details={
            "metric": "brier" if dataset.classes else "rmse",
            "results": results,
            "weights": {"absolute": absolute, "neighbors": neighbors},
            "quick_models": _QUICK_MODELS[task],
        },
        plots=[f"reports/figures/feature_sets.{task}.png"],
    )


def _find_weights(
    study: Study, dataset: Dataset, split: Split, task: str, objective: str
) -> dict[str, float]:
    """Return the weights that the `weigh` stage found for `objective`, or search for them."""
    seed, settings = study.params.seed, study.params.weighting
    if objective == settings.objective:
        return dict(Record.read(study.get_weighting_path(task)).details["weights"])
    budget, feature_count = settings.max_evaluations, len(dataset.features)
    if objective == "neighbors":
        budget = min(
            budget or NeighborError.evaluations_per_feature * feature_count,
            max(_MAX_FEATURE_EVALUATIONS // feature_count, _MIN_EVALUATIONS),
            _MAX_EVALUATIONS,
        )
    settings = settings.model_copy(update={"objective": objective, "max_evaluations": budget})
    weights = FeatureSelector(dataset, split, settings, task, seed).weighting.weights
    return dict(zip(dataset.features, weights.tolist(), strict=True))


def _compare_entries(
    study: Study, task: str, split: Split, feature_sets: dict[str, Selection]
) -> list[dict[str, Any]]:
    """Compare each entry of `models` that serves `task`. Checkpoints spare the unchanged ones."""
    params, results = study.params, []
    entries = ((row.group, row.entry) for row in params.models.iterate_rows() if row.task == task)
    for group, name in dict.fromkeys(entries):
        trainer = Trainer(study, group, name)
        key: list[object] = [params.seed, trainer.dataset.compute_digest(), trainer.dataset.classes]
        key += [trainer.tolerance, params.evaluation.n_refits, trainer.entry.model_dump()]
        directory = study.checkpoints / "feature_sets" / task / name
        checkpoints = Checkpoints(directory, __name__, key)
        (rows,) = checkpoints.map(
            partial(compare_feature_sets, trainer), [(task, split, feature_sets)]
        )
        checkpoints.discard_others()
        results += _label_rows(task, name, rows)
    return results


def _label_rows(task: str, model: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Log a model's errors, and add its name to its rows."""
    errors = (f"{row['features']} {row.get('error', np.nan):.4g}" for row in rows)
    logger.info("%s.%s: %s", task, model, ", ".join(errors))
    return [{"model": model} | row for row in rows]


def _limit_rows(split: Split, seed: int) -> Split:
    indices = sample_rows(np.arange(len(split.test)), _QUICK_MAX_ROWS, seed)
    return replace(
        split,
        fitting=sample_rows(split.training, _QUICK_MAX_ROWS, seed),
        validation=split.validation[:0],
        test=split.test[indices],
        test_blocks=split.test_blocks[indices],
    )
