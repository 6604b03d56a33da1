"""Weights the features for each task, and selects those that the models receive."""

import json
import logging
from dataclasses import replace
from typing import Any

import numpy as np

from foldgauge.atomic_io import write_text
from foldgauge.records import Curve, Record
from foldgauge.study.feature_selection.selection import FeatureSelector, build_weight_metrics
from foldgauge.study.layout import Study, read_derived_file
from foldgauge.tables.dataset import Dataset, Split

_CURVE_POINTS = 200

logger = logging.getLogger(__name__)


def main() -> None:
    """Write a record for each task, the selection, and any comparison of objectives."""
    study = Study()
    seed, settings, tasks = study.params.seed, study.params.weighting, study.get_tasks()
    dataset = read_derived_file(Dataset.load, study.dataset)
    split = read_derived_file(Split.load, study.get_split_path())
    selectors = {
        task: FeatureSelector(dataset, split, settings, task, seed, compute_optimum=True)
        for task in tasks
    }
    selections = {task: selector.build_selection() for task, selector in selectors.items()}
    for task, selector in selectors.items():
        selected = selections[task]["features"]
        logger.info("%s: selected %d of %d features", task, len(selected), len(dataset.features))
        record = _build_record(study, task, selector, selected)
        study.write_record(record, study.get_weighting_path(task))
    # Training depends only on this file, so other weighting settings retrain nothing.
    write_text(study.selection, json.dumps(selections, indent=1))
    study.objectives.unlink(missing_ok=True)
    if settings.compare or settings.noise or settings.objective == "forest":
        _compare_objectives(study, tasks[0], selectors[tasks[0]]).write(study.objectives)


def _build_record(
    study: Study, task: str, selector: FeatureSelector, selected: list[str]
) -> Record:
    settings, names = selector.settings, selector.dataset.names
    options = settings.model_dump(include={"objective", "max_evaluations", "keep", "scale"})
    record = Record(
        kind="weighting",
        name=f"weighting.{task}",
        params=Record.read(study.cleaning).params | {"task": task, "weighting": options},
        metrics={"features_kept": len(selected)},
        details={"kept": selected},
    )
    if settings.objective == "none":
        return record
    weighting = selector.weighting
    weights = dict(zip(names.tolist(), weighting.weights.tolist(), strict=True))
    record.params["weighting"]["method"] = selector.method
    record.metrics |= {"objective": weighting.value} | build_weight_metrics(weights)
    if weighting.optimum is not None:
        relative_gap = (weighting.value - weighting.optimum) / max(weighting.optimum, 1)
        record.metrics |= {"optimum": weighting.optimum, "relative_gap": relative_gap}
    history = weighting.history[
        np.unique(np.linspace(0, len(weighting.history) - 1, _CURVE_POINTS, dtype=int))
    ]
    errors = {count: _compute_rmse(losses) for count, losses in selector.prefix_losses.items()}
    record.curves = {
        "convergence": Curve(steps=history[:, 0].tolist(), values=history[:, 1].tolist()),
        "ablation": Curve(steps=list(errors), values=list(errors.values())),
    }
    record.seconds = {"search": selector.search_seconds}
    record.details |= {"weights": weights, "ranking": names[weighting.ranking].tolist()}
    record.plots = [f"reports/figures/weighting.{task}.png"]
    return record


def _compare_objectives(study: Study, task: str, main_selector: FeatureSelector) -> Record:
    """Record each objective's subset and its extra-trees test error, for the report only."""
    dataset, split = main_selector.dataset, main_selector.split
    seed, settings = study.params.seed, study.params.weighting
    objectives = dict.fromkeys(["absolute", settings.objective, *settings.compare])
    objectives.pop("none", None)
    real_count = len(dataset.features)
    results: list[dict[str, Any]] = []
    for noise_count in dict.fromkeys([0, settings.noise]):
        noise = np.random.default_rng(seed).normal(size=(len(dataset.y), noise_count))
        names = np.array([*dataset.features, *(f"noise {i + 1}" for i in range(noise_count))])
        augmented = replace(dataset, names=names, X=np.column_stack([dataset.X, noise]))
        subsets = {("none", "all"): np.arange(len(names))}
        for objective in objectives:
            variant = settings.model_copy(update={"objective": objective})
            selector = main_selector
            if variant != settings or noise_count:
                selector = FeatureSelector(augmented, split, variant, task, seed)
            for keep in ("nonzero", "auto"):
                subsets[objective, keep] = selector.select_indices(keep)
        on_test_rows = replace(selector.ablation, fitting=split.training, holdout=split.test)
        results += [
            {"noise": noise_count, "objective": name, "keep": keep}
            | {"error": _compute_rmse(on_test_rows.compute_tree_losses(subset))}
            | {"features": names[subset[subset < real_count]].tolist()}
            | {"noise_kept": int((subset >= real_count).sum())}
            for (name, keep), subset in subsets.items()
        ]
    return Record(
        kind="selection",
        name="objectives",
        params=Record.read(study.cleaning).params | {"weighting": settings.model_dump()},
        metrics={"{objective}_{keep}_noise_{noise}".format(**row): row["error"] for row in results},
        details={"results": results},
    )


def _compute_rmse(squared_errors: np.ndarray) -> float:
    return float(np.sqrt(squared_errors.mean()))
