"""Writes the report's CSV and JSON files. docs/results.md explains each column."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from foldgauge.atomic_io import write_text
from foldgauge.evaluation.metrics import PRIMARY_METRICS
from foldgauge.records import Record
from foldgauge.study.report import feature_sets, tables
from foldgauge.study.report.results import StudyResults
from foldgauge.study.report.scorer import read_described_test_rows
from foldgauge.tables.write import write_table


def write_tables(results: StudyResults) -> None:
    """Write every table of the report, the intervals and the timings."""
    directory = results.study.reports
    contents = {
        "leaderboard": results.board,
        "protocols": results.protocols,
        "comparisons": results.comparisons,
        "folds": tables.build_fold_table(results.models, results.folds),
        "weighting": feature_sets.build_table(results),
        "predictions": _build_predictions_table(results),
    }
    for name, table in contents.items():
        write_table(table, directory / f"{name}.csv", digits=6)
    curves = tables.build_tolerance_table(results.models).assign(data=results.source)
    write_table(curves, directory / "tolerance.csv")
    write_text(directory / "metrics.json", json.dumps(_summarize_metrics(results), indent=1) + "\n")
    _write_intervals(results)
    results.study.write_timings_table()


def _write_intervals(results: StudyResults) -> None:
    """Write the intervals under each stored record's key, for `Study.read_record`."""
    study = results.study
    entries = {
        Record.read(study.get_record_path(row)).key: {
            "bootstrap": study.params.evaluation.bootstrap,
            "metrics": results.intervals[row.name],
        }
        for row in study.list_rows()
    }
    write_text(study.intervals, json.dumps(entries, indent=1))


def _summarize_metrics(results: StudyResults) -> dict[str, Any]:
    """Select the metrics for `dvc metrics show` and `dvc exp show`."""
    requested = [*PRIMARY_METRICS, "class_window_accuracy", "auc", results.selection_metric]
    requested += results.study.params.evaluation.metrics
    names = [prefix + name for prefix in ("", "validation_", "cv_") for name in requested]
    by_task = {
        task: {
            record.params["model"]: {
                name: round(record.metrics[name], 4)
                if math.isfinite(record.metrics[name])
                else None
                for name in names
                if name in record.metrics
            }
            for record in models
        }
        for task, models in results.by_task.items()
    }
    return {"data": results.source, **by_task}


def _build_predictions_table(results: StudyResults) -> pd.DataFrame:
    dataset, rows = results.dataset, results.split.test

    def decode_classes(values: np.ndarray) -> np.ndarray:
        return np.array(results.classes)[values.astype(int)] if results.classes else values

    columns: dict[str, Any] = {}
    if results.from_structures:
        described = read_described_test_rows(results)
        columns |= {name: described[name].to_numpy() for name in ("file", "model", "scorer_rmsd")}
    elif dataset.lines is not None:
        columns["row"] = dataset.lines[rows]
    if dataset.targets is not None:
        columns["group"] = dataset.targets[rows]
    columns |= {"block": results.split.test_blocks, "true": decode_classes(dataset.y[rows])}
    for model, arrays in results.predictions.items():
        columns[model] = decode_classes(arrays["predicted"])
        columns |= {
            f"{model}.{name}": values
            for name, values in arrays.items()
            if name not in ("predicted", "probabilities")
        }
        if "probabilities" in arrays and not results.schema.is_binary:
            names = (f"{model}.probability_{name}" for name in results.classes)
            columns |= zip(names, arrays["probabilities"].T, strict=True)
    return pd.DataFrame(columns)
