"""Trains one entry of `models`, and writes a record for each leaderboard row that it yields."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foldgauge.atomic_io import replace_atomically
from foldgauge.evaluation.assess import (
    calibrate_probabilities,
    compute_all_metrics,
    summarize_errors,
)
from foldgauge.evaluation.diagnostics import compute_permutation_importance
from foldgauge.evaluation.metrics import EvaluationData, get_loss
from foldgauge.models.storage import save_model
from foldgauge.models.trained import Point
from foldgauge.parallel import on_cluster
from foldgauge.records import Record
from foldgauge.staleness import get_project_root
from foldgauge.study.checkpoints import Checkpoints
from foldgauge.study.layout import MODEL_FILE, Study, read_derived_file, read_json
from foldgauge.study.params import LeaderboardRow, ModelEntry
from foldgauge.study.trainer import Selection, Trainer, draw_refit_seeds, score_refit
from foldgauge.study.trust import mark_trusted
from foldgauge.study.tuning import TrialResult
from foldgauge.study.validation import validate_entry
from foldgauge.tables.dataset import Split

logger = logging.getLogger(__name__)


def train_entry(study: Study, rows: list[LeaderboardRow]) -> None:
    """Tune, validate, fit and test the entry of `rows`; then refit on other splits or seeds."""
    group, name = rows[0].group, rows[0].entry
    model_file = study.get_model_path(group, name).with_name(MODEL_FILE)
    trainer = Trainer(study, group, name)
    split = read_derived_file(Split.load, study.get_split_path())
    seed, entry, evaluation = study.params.seed, trainer.entry, study.params.evaluation
    selection = read_json(study.selection)[rows[0].task]
    checkpoints = _open_checkpoints(study, trainer, group, name)

    with on_cluster(study.params.dask if entry.search else None):
        best_params, trials, search_metric = trainer.tune(split, selection, checkpoints.map)
        # These fits also trigger JIT compilation, which keeps it out of the timings below.
        validation = validate_entry(trainer, split, selection, checkpoints)

    start_time = time.perf_counter()
    model = trainer.fit(split.training, selection, best_params)
    fit_end_time = time.perf_counter()
    prediction = trainer.predict(model, split.test)
    seconds = {"fit": fit_end_time - start_time, "predict": time.perf_counter() - fit_end_time}
    test = trainer.evaluate_rows(model, split.test, prediction)
    save_model(model, model_file)
    mark_trusted(get_project_root(), model_file)

    is_plain_fit = not best_params and selection == _select_all_features(trainer)
    scores = {point: compute_all_metrics(data, trainer.options) for point, data in test.items()}
    with on_cluster(study.params.dask if entry.compare or evaluation.folds else None):
        compared = _compare_protocols(study, trainer, checkpoints, scores if is_plain_fit else None)
        folds = _cross_validate(study, trainer, checkpoints, rows[0].task)
    refits = [(split, selection, best_params, other) for other in draw_refit_seeds(trainer)]
    seed_scores = checkpoints.map(
        partial(score_refit, trainer), refits, "seeds", trainer.fits_in_pairs
    )

    settings = _collect_settings(study, entry, best_params, model.tolerance) | selection
    for row in rows:
        data = calibrate_probabilities(test[row.point], validation.binary.get(row.point))
        metrics, details = compute_all_metrics(data, trainer.options), summarize_errors(data)
        metrics |= _average_metrics("validation", validation.scores[row.point])
        if (fold_count := len(validation.scores[row.point])) > 1:
            details["validation_folds"] = fold_count
        if approximation := getattr(model.estimator, "approximation_", None):
            details["approximation"] = approximation
        if model.tolerance != evaluation.tolerance and not model.class_names:
            details["tolerance_asked"] = evaluation.tolerance
        if "near" in details or "top1_loss" in metrics:
            details["lower_is_better"] = trainer.options.lower_is_better
        if validation.overrides:
            details["validation_changes"] = validation.overrides
        if compared:
            overrides = _get_compare_overrides(entry)
            details["compared"] = {"changes": overrides, "protocols": compared[row.point]}
        if folds:
            details["folds"] = [fold["scores"][row.point] for fold in folds]
            metrics |= _average_metrics("cv", details["folds"])
        if seed_scores:
            details["seed_errors"] = [get_loss(scores[row.point]) for scores in seed_scores]
            if "log_loss" in metrics:
                details["seed_log_losses"] = [item[row.point]["log_loss"] for item in seed_scores]
        if trials:
            in_folds = [fold["chosen"] for fold in folds]
            details["search"] = {
                "chosen": best_params,
                "in_folds": in_folds,
                "metric": search_metric,
            }
        if entry.importance and row == rows[0]:
            X = trainer.dataset.select_columns(model.features)[split.test]
            details["importance"] = compute_permutation_importance(
                model, X, trainer.dataset.y[split.test], seed
            )
            if "log_loss" in metrics:
                details["importance_metric"] = "log_loss"
        record = Record(
            kind="model",
            name=row.name,
            params=settings | {"task": row.task, "model": row.model, "point": row.point},
            metrics=metrics,
            seconds=seconds,
            details=details,
            plots=[f"reports/figures/{row.name}.png"],
        )
        study.write_record(record, study.get_record_path(row))
        _save_predictions(data, study.get_predictions_path(row))
        if row == rows[0]:
            _write_trials(study, row, record, trials)
        logger.info("%s: %s", row.name, _format_summary(metrics, model.tolerance))
    study.write_timings_table()
    checkpoints.discard_others()


def _collect_settings(
    study: Study, entry: ModelEntry, best_params: dict[str, Any], tolerance: float
) -> dict[str, Any]:
    """Return every setting that affects the run. `evaluation.bootstrap` affects only the report."""
    params = study.params
    settings = Record.read(study.cleaning).params | entry.model_dump(exclude_none=True)
    settings["params"] = entry.params | best_params
    settings["evaluation"] = params.evaluation.model_dump(exclude={"bootstrap"})
    settings["evaluation"]["tolerance"] = tolerance
    if entry.compare is not False:
        settings["split"]["compare"] = params.split.compare
    if params.evaluation.folds:  # Each fold selects its own features.
        settings["weighting"] = params.weighting.model_dump(exclude={"compare", "noise"})
    return settings


def _open_checkpoints(study: Study, trainer: Trainer, group: str, name: str) -> Checkpoints:
    """Open the entry's checkpoints, which stay valid when trials or repeats are added."""
    entry, params = trainer.entry, study.params
    settings = [
        [params.seed, trainer.dataset.compute_digest(), trainer.tolerance, trainer.options],
        [trainer.dataset.features, trainer.dataset.classes, trainer.points],
        [entry.estimator, entry.params, entry.standardize],
    ]
    return Checkpoints(study.checkpoints / group / name, __name__, settings)


def _cross_validate(
    study: Study, trainer: Trainer, checkpoints: Checkpoints, task: str
) -> list[dict[str, Any]]:
    """Return each fold's `scores` and `chosen` values, from its own selection and search."""
    jobs = []
    for index in range(study.params.evaluation.n_splits):
        split = read_derived_file(Split.load, study.get_fold_path(index))
        selection = read_json(study.get_fold_selection_path(index))[task]
        jobs.append((split, selection, trainer.tune(split, selection, checkpoints.map).best_params))
    scores = checkpoints.map(partial(_score_split, trainer), jobs, "folds")
    return [{"scores": score, "chosen": job[2]} for score, job in zip(scores, jobs, strict=True)]


def _compare_protocols(
    study: Study,
    trainer: Trainer,
    checkpoints: Checkpoints,
    main_scores: Mapping[Point, dict[str, float]] | None,
) -> dict[str, dict[str, list[Any]]]:
    """Return metrics by point, protocol and draw, reusing `main_scores` where they apply.

    The fits use all features and no tuned values, which were selected on these splits' test rows.
    """
    draws = study.list_compared_splits() if trainer.entry.compare is not False else []
    overrides = _get_compare_overrides(trainer.entry)
    scores: dict[tuple[str, int], Any] = {}
    if main_scores and not overrides:
        scores[study.params.split.protocol, 0] = main_scores
    pending = [draw for draw in draws if draw not in scores]
    splits = (read_derived_file(Split.load, study.get_split_path(*draw)) for draw in pending)
    jobs = [(split, _select_all_features(trainer), overrides) for split in splits]
    in_pairs = trainer.fits_in_pairs and not study.params.dask
    pending_scores = checkpoints.map(partial(_score_split, trainer), jobs, "protocols", in_pairs)
    scores.update(zip(pending, pending_scores, strict=True))
    results: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for draw in draws:
        for point, metrics in scores[draw].items():
            results[point][draw[0]].append(metrics)
    return results


def _score_split(
    trainer: Trainer, job: tuple[Split, Selection, dict[str, Any]]
) -> dict[Point, dict[str, float]]:
    return trainer.score(*job)


def _select_all_features(trainer: Trainer) -> Selection:
    return {"features": trainer.dataset.features, "weights": None}


def _get_compare_overrides(entry: ModelEntry) -> dict[str, Any]:
    return entry.compare if isinstance(entry.compare, dict) else {}


def _average_metrics(prefix: str, scores: list[dict[str, float]]) -> dict[str, float]:
    """Average each metric over the `scores` that have it, and prefix its name."""
    names = dict.fromkeys(name for score in scores for name in score)
    return {
        f"{prefix}_{name}": float(np.mean([score[name] for score in scores if name in score]))
        for name in names
    }


def _save_predictions(data: EvaluationData, path: Path) -> None:
    columns: dict[str, Any] = {"predicted": data.y_pred}
    if data.interval is not None:
        columns["lower_90"], columns["upper_90"] = data.interval.T
    if data.binary is not None:
        columns["probability"] = data.binary.probability
    if data.probabilities is not None:
        columns["probabilities"] = data.probabilities
    with replace_atomically(path) as temporary_path:
        np.savez(temporary_path, **columns)


def _write_trials(
    study: Study, row: LeaderboardRow, parent: Record, trials: list[TrialResult]
) -> None:
    for path in study.get_trials_directory(row).glob("*.json"):
        path.unlink()
    for index, trial in enumerate(trials):
        record = Record(
            kind="trial",
            name=f"{row.name}.trial-{index}",
            params={"task": row.task, "trial": index, "params": trial.values},
            metrics=_average_metrics("validation", [trial.metrics]),
            seconds={"fit": trial.seconds},
            details={"parent": parent.key, "failure": trial.failure},
        )
        study.write_record(record, study.get_trials_directory(row) / f"{index:04}.json")


def _format_summary(metrics: dict[str, float], tolerance: float) -> str:
    if "rmse" not in metrics:
        formats = {
            "accuracy": "accuracy {:.1f}%",
            "auc": "AUC {:.3f}",
            "log_loss": "log loss {:.3f}",
        }
        return ", ".join(formats[name].format(metrics[name]) for name in formats if name in metrics)
    text = "RMSE {rmse:.3f}, R² {r2:.3f}, accuracy {accuracy:.1f}%".format(**metrics)
    return f"{text} within ±{tolerance:g}"
