"""Compares the study's default model with a plain HistGradientBoosting, on the study's split.

The tables are scikit-learn's bundled data and generators. Takes about eight minutes of CPU time.
"""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from record import create_parser, report_results
from ruamel.yaml import YAML
from sklearn import datasets, metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from stages import load_default_params

from foldgauge.pipeline.runner import run_stage
from foldgauge.records import Record
from foldgauge.study.layout import Study
from foldgauge.tables.dataset import Dataset, Split

TABLES = {
    "diabetes": partial(datasets.load_diabetes, return_X_y=True),
    "friedman1": partial(datasets.make_friedman1, 1000, noise=1.0, random_state=0),
    "breast_cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "hastie_10_2": partial(datasets.make_hastie_10_2, 1000, random_state=0),
    "wine": partial(datasets.load_wine, return_X_y=True),
    "digits": partial(datasets.load_digits, return_X_y=True),
}


def run_default_study(X, y, params):
    """Train in the working directory, without the comparisons, which don't affect the selection."""
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    params["data"] |= {"source": "table.csv", "target": "y"}
    params["split"]["compare"], params["evaluation"]["seeds"] = [], None
    for group in params["models"].values():
        for entry in group.values():
            entry["importance"] = False
    YAML(typ="safe").dump(params, Path("params.yaml"))
    for stage in ("download", "describe", "prepare", "weigh", "folds"):
        run_stage("study", stage)
    study = Study()
    rows = [row for row in study.list_rows() if row.task == study.get_tasks()[0]]
    for entry in dict.fromkeys((row.group, row.entry) for row in rows):
        run_stage("study", "train", *entry)
    return study


def score_baseline(study):
    """Fit HistGradientBoosting with its defaults to all features of the study's training rows."""
    dataset, split = Dataset.load(study.dataset), Split.load(study.get_split_path())
    cls = HistGradientBoostingClassifier if dataset.classes else HistGradientBoostingRegressor
    model = cls(random_state=0).fit(dataset.X[split.training], dataset.y[split.training])
    X, y = dataset.X[split.test], dataset.y[split.test]
    if not dataset.classes:
        return {"rmse": metrics.root_mean_squared_error(y, model.predict(X))}
    return {
        "log_loss": metrics.log_loss(y, model.predict_proba(X), labels=model.classes_),
        "accuracy": 100 * model.score(X, y),
    }


def compare_with_baseline(name, study):
    """Yield a row for each metric. `excess` is the % by which the default model is worse."""
    row = study.find_best_row()
    scores = Record.read(study.get_record_path(row)).metrics
    for metric, baseline in score_baseline(study).items():
        sign = -1 if metric == "accuracy" else 1
        yield {
            "table": name,
            "rows": len(Dataset.load(study.dataset).y),
            "model": row.model,
            "metric": metric,
            "default": scores[metric],
            "baseline": baseline,
            "excess": sign * 100 * (scores[metric] / baseline - 1),
        }


def main():
    options = create_parser(__doc__).parse_args()
    rows = []
    for name, load_table in TABLES.items():
        params = load_default_params()
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            rows += compare_with_baseline(name, run_default_study(*load_table(), params))
    report_results(options, "other_tables", results=rows)


if __name__ == "__main__":
    main()
